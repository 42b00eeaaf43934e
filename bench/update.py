"""One update of the Nature network at batch 32, beside tuned PyTorch, torch.compile and JAX.

Ours includes sampling, and one step of play. The peers' is the update alone, and their dense
arithmetic takes the same time on any frames.
"""

import tempfile
import tomllib
from typing import Any

import gymnasium
import jax_update
import numpy as np
import torch
import torch_update
from common import ALGORITHM, GAMES_2013, print_heading, print_row
from common import dqn as command

import dqn

EACH_STEP = {"envs": 8, "learn_every_steps": 1, "target_sync_steps": 250, "max_grad_norm": 0}


class Noise(gymnasium.Env[Any, Any]):
    observation_space = gymnasium.spaces.Box(0, 255, (84, 84), np.uint8)
    action_space = gymnasium.spaces.Discrete(6)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return self.np_random.integers(256, size=(84, 84), dtype=np.uint8), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward, ending = self.np_random.random(2)
        return self.reset()[0], reward, bool(ending < 0.01), False, {}


def on_noise() -> float:
    options: dict[str, Any] = tomllib.loads(ALGORITHM.read_text()) | EACH_STEP
    with tempfile.TemporaryDirectory() as out:
        steps = options["warmup_steps"] + 300
        return dqn.train(Noise, out=out, steps=steps, progress=False, **options).steps_per_second


def main() -> None:
    torch.set_flush_denormal(True)
    peers = {
        "PyTorch": torch_update.updates_per_second("cpu", False, 100),
        "torch.compile": torch_update.updates_per_second("cpu", True, 100),
        "JAX": jax_update.updates_per_second(100),
    }
    print_heading("Update", "ms", "Times the best peer's speed")
    for name, rate in peers.items():
        print_row(name, f"{1e3 / rate:.1f}", "")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in EACH_STEP.items()]
    flags += [f"--config={ALGORITHM}", "--untimed-steps=2500", "--timed-steps=800"]
    for game in [*GAMES_2013, "noise"]:
        rate = on_noise() if game == "noise" else command("bench", game, *flags)["steps_per_second"]
        print_row(f"dqn on {game}", f"{1e3 / rate:.1f}", f"{rate / max(peers.values()):.1f}")


if __name__ == "__main__":
    main()
