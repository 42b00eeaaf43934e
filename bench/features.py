"""Everything but the learning itself, on a small and a large input, to find the worst gap."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from common import DQN, print_heading, print_row
from common import dqn as command

import dqn

GAME, GAME_STEPS = "freeway", 2048  # Its games are timed, so all are as long.


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run(*args: object) -> None:
    subprocess.run([*map(str, args)], check=True, capture_output=True)


class Camera(gymnasium.Env[Any, Any]):
    """Colour pictures that cost nothing to make, and have nothing in common."""

    def __init__(self, height: int, width: int) -> None:
        self.observation_space = gymnasium.spaces.Box(0, 255, (height, width, 3), np.uint8)
        self.action_space = gymnasium.spaces.Discrete(4)
        self.pictures = np.random.default_rng(0).integers(
            256, size=(61, height, width, 3), dtype=np.uint8
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        return self.pictures[0], {}

    def step(self, action: Any) -> Any:
        return self.pictures[self.np_random.integers(len(self.pictures))], 0.0, False, False, {}


def time_commands(folder: Path) -> None:
    small, large = folder / "small", folder / "large"
    train = partial(run, DQN, "train", GAME, "--seed=1")
    rainbow = "--preset=rainbow", "--warmup-steps=50k", "--eval-every-steps=0"
    train("--steps=6k", "--out", small)
    train(*rainbow, "--steps=50_200", "--out", large)

    print_heading("Command", "Small", "Seconds", "Large", "Seconds")
    first_step = [
        seconds(partial(train, "--steps=1", f"--envs={envs}", "--out", folder / f"start{envs}"))
        for envs in (8, 64)
    ]
    print_row(
        "Start, step and save", "8 envs", f"{first_step[0]:.2f}", "64 envs", f"{first_step[1]:.2f}"
    )
    commands: dict[str, Callable[[Path], list[object]]] = {
        "Resume, step and save": lambda at: [
            "train",
            "--out",
            at,
            f"--steps={6008 if at == small else 50204}",
        ],
        "`export`": lambda at: ["export", at, "--out", folder / "a.onnx"],
        "`explain`": lambda at: ["explain", at, "--out", folder / "a.png"],
        "`report`": lambda at: ["report", at, "--out", folder / "a.html"],
        "`watch`, 20 s of MP4": lambda at: ["watch", at, "--seconds=20", "--out", folder / "a.mp4"],
        "`watch`, 20 s of GIF": lambda at: ["watch", at, "--seconds=20", "--out", folder / "a.gif"],
        "`watch --saliency`, 5 s": lambda at: [
            "watch",
            at,
            "--saliency",
            "--seconds=5",
            "--out",
            folder / "a.mp4",
        ],
    }
    for name, args in commands.items():
        took = [f"{seconds(partial(run, DQN, *args(at))):.2f}" for at in (small, large)]
        print_row(name, "`fast`", took[0], "`rainbow`", took[1])

    print()
    print_heading("`eval`, steps/s", "Random play", "`fast`", "`rainbow`")
    for episodes in (2, 10):
        rates = []
        for player in ("random", small, large):
            start = time.perf_counter()
            command("eval", player, "--env", GAME, "--episodes", episodes)
            rates.append(f"{episodes * GAME_STEPS / (time.perf_counter() - start):.0f}")
        print_row(f"{episodes} games", *rates)


def time_package(folder: Path) -> None:
    def row(name: str, count: int, work: Callable[[], object]) -> None:
        repeats = max(4, 2048 // count)
        work()
        took = sum(seconds(work) for _ in range(repeats))
        print_row(name, f"{1e6 * took / repeats / count:.0f}")

    def add_next(replay: dqn.Replay, steps: Iterator[Any]) -> None:
        step = next(steps)
        replay.add(step.states, actions, step.rewards, step.terminated, step.truncated)

    print_heading("From Python", "us for each state or step")
    for count in (1, 64):
        envs, replay = dqn.AtariEnvs(GAME, count, seed=1), dqn.Replay(100_000, envs=count)
        actions = np.zeros(count, np.int32)
        row(f"`AtariEnvs.step`, {count} envs", count, partial(envs.step, actions))
        steps = [envs.step(actions) for _ in range(4096 // count)]
        row(f"`Replay.add`, {count} envs", count, partial(add_next, replay, iter(steps)))
    policy = dqn.load(folder / "small")
    for count in (8, 512):
        row(f"`Replay.sample({count})`", count, partial(replay.sample, count))
        row(f"`q_values` of {count}", count, partial(policy.q_values, replay.sample(count).states))
    for size in ((84, 84), (480, 640)):
        train = partial(dqn.train, partial(Camera, *size), seed=1, warmup_steps=500, progress=False)
        took = seconds(partial(train, steps=2500, out=folder / f"camera{size[0]}"))
        print_row(f"`train` on colour noise, {size[0]} x {size[1]}", f"{1e6 * took / 2500:.0f}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        time_commands(Path(folder))
        print()
        time_package(Path(folder))
        print(f"\n`import dqn`: {seconds(partial(run, sys.executable, '-c', 'import dqn')):.2f} s")


if __name__ == "__main__":
    main()
