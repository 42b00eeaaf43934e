"""Whether the defaults solve Gymnasium's classic tasks: the final policy's mean over 100 games."""

import argparse
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import gymnasium
from common import print_heading, print_row

import dqn


def scaled_cart_pole() -> Any:
    env = gymnasium.make("CartPole-v1")
    return gymnasium.wrappers.TransformObservation(
        env, lambda observation: 1000 * observation, None
    )


def make_scaled_reward_cart_pole(scale: float) -> Any:
    env = gymnasium.make("CartPole-v1")
    return gymnasium.wrappers.TransformReward(env, lambda reward: scale * float(reward))


TASKS: dict[str, tuple[str | Callable[[], Any], float]] = {
    "CartPole-v1": ("CartPole-v1", 475),
    "CartPole-v1, observations times 1,000": (scaled_cart_pole, 475),
    **{
        f"CartPole-v1, rewards times {scale:g}": (
            partial(make_scaled_reward_cart_pole, scale),
            475 * scale,
        )
        for scale in (1e-4, 100, 1e6)
    },
    "Acrobot-v1": ("Acrobot-v1", -100),
    "LunarLander-v3": ("LunarLander-v3", 200),
    "FrozenLake-v1": ("FrozenLake-v1", 0.7),
    "Taxi-v4": ("Taxi-v4", 7),
}


def solve(task: str, seed: int) -> float:
    env = TASKS[task][0]
    with tempfile.TemporaryDirectory() as out:
        run = dqn.train(env, seed=seed, out=out, threads=1, progress=False)
    return dqn.evaluate(run.policy, env, episodes=100).mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--seeds", nargs="*", type=int, default=[1, 2, 3, 4, 5])
    args = parser.parse_args()
    print_heading("Task", "Solved at", "Scores")
    with ProcessPoolExecutor() as pool:
        for task in args.tasks:
            scores = pool.map(partial(solve, task), args.seeds)
            print_row(task, f"{TASKS[task][1]:g}", ", ".join(f"{score:.3g}" for score in scores))


if __name__ == "__main__":
    main()
