"""The update of torch_update.py, in JAX."""

import time
from typing import Any

import jax
import numpy as np
import optax
from flax import linen


def _network() -> Any:
    layers = [lambda states: states / 255]
    for filters, side, stride in [(32, 8, 4), (64, 4, 2), (64, 3, 1)]:
        layers += [linen.Conv(filters, (side, side), stride, "VALID"), linen.relu]
    layers += [lambda x: x.reshape(len(x), -1), linen.Dense(512), linen.relu, linen.Dense(6)]
    return linen.Sequential(layers)


def updates_per_second(count: int) -> float:
    random = np.random.default_rng(0)
    states, next_states = random.integers(256, size=(2, 32, 84, 84, 4), dtype=np.uint8)
    batch = jax.device_put((states, next_states, random.integers(6, size=32), random.random(32)))
    network, adam = _network(), optax.adam(1e-4)
    online, target = (network.init(jax.random.key(0), states) for _ in range(2))
    moments = adam.init(online)

    def loss(online: Any, target: Any, batch: Any) -> Any:
        states, next_states, actions, rewards = batch
        q: Any = network.apply(online, states)
        next_q: Any = network.apply(target, next_states)
        return optax.huber_loss(q[np.arange(32), actions], rewards + 0.99 * next_q.max(1)).mean()

    def update(online: Any, moments: Any, target: Any, batch: Any) -> Any:
        step, moments = adam.update(jax.grad(loss)(online, target, batch), moments)
        return optax.apply_updates(online, step), moments

    compiled = jax.jit(update, donate_argnums=(0, 1))
    start = 0.0
    for repeats in (5, count):
        start = time.perf_counter()
        for _ in range(repeats):
            online, moments = compiled(online, moments, target, batch)
        jax.block_until_ready(online)
    return count / (time.perf_counter() - start)
