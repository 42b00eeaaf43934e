"""The package's speed: CartPole beside Stable-Baselines3 and SBX, and Pong beside the command."""

import statistics
import tempfile
import time
from typing import Any

import numpy as np
import sbx
import stable_baselines3
import torch
from common import dqn as command
from common import print_heading, print_row

import dqn

# Stable-Baselines3's defaults, for 20,000 steps.
SB3_DEFAULTS = {
    "hidden": [64, 64],
    "dueling": False,
    "n_step": 1,
    "target": "max",
    "loss": "huber",
    "huber_delta": 1,
    "batch_size": 32,
    "learn_every_steps": 4,
    "learning_rate": 1e-4,
    "learning_rate_decay_steps": 0,
    "max_grad_norm": 10,
    "warmup_steps": 100,
    "replay_capacity": 1_000_000,
    "target_sync_steps": 10_000,
    "epsilon_end": 0.05,
    "epsilon_decay_steps": 2000,
}
CART_POLE_STEPS, REPEATS = 20_000, 5
PONG = {"preset": "scalar", "steps": 15_000}  # A loss in Python gets this preset's settings.


def ours(env: str, **options: Any) -> float:
    with tempfile.TemporaryDirectory() as out:
        return dqn.train(env, out=out, seed=1, progress=False, **options).steps_per_second


def theirs(library: Any) -> float:
    model = library.DQN("MlpPolicy", "CartPole-v1", policy_kwargs={"net_arch": [64, 64]}, seed=1)
    model.learn(500)  # JAX compiles meanwhile.
    start = time.perf_counter()
    model.learn(CART_POLE_STEPS, reset_num_timesteps=False)
    return CART_POLE_STEPS / (time.perf_counter() - start)


def squared_error(batch: dqn.Batch) -> Any:
    rows = np.arange(len(batch.q))
    target = batch.rewards + batch.discounts * batch.next_target_q.max(1)
    gradient = np.zeros_like(batch.q)
    gradient[rows, batch.actions] = (batch.q[rows, batch.actions] - target) / len(rows)
    return gradient


def by_command() -> float:
    with tempfile.TemporaryDirectory() as out:
        flags = [f"--{name}={value}" for name, value in PONG.items()]
        return float(command("train", "pong", "--seed=1", *flags, "--out", out)["steps_per_second"])


def main() -> None:
    rate = statistics.median(
        ours("CartPole-v1", steps=CART_POLE_STEPS, **SB3_DEFAULTS) for _ in range(REPEATS)
    )
    print_heading("CartPole-v1", "Steps/s", "dqn's ratio")
    print_row("dqn", f"{rate:.0f}", "")
    sb3_rates = []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        sb3_rates.append(theirs(stable_baselines3))
    for library, peer in [(stable_baselines3, max(sb3_rates)), (sbx, theirs(sbx))]:
        print_row(f"{library.__name__} {library.__version__}", f"{peer:.0f}", f"{rate / peer:.1f}")

    # In turns, so that a slow spell of the machine falls on all three.
    turns = [
        (by_command(), ours("pong", **PONG), ours("pong", loss=squared_error, **PONG))
        for _ in range(REPEATS)
    ]
    rates = np.median(turns, 0)
    print()
    print_heading("Pong", "Steps/s", "Of the command's")
    for name, pong in zip(
        ["The command", "Python", "Python, with a NumPy loss"], rates, strict=True
    ):
        print_row(name, f"{pong:.0f}", f"{pong / rates[0]:.0%}")


if __name__ == "__main__":
    main()
