"""Stepping and preprocessing, from Python: beside bare ALE frames, EnvPool and ALE's vector env."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import ale_py
import envpool
import numpy as np
from ale_py import roms
from ale_py.vector_env import AtariVectorEnv
from common import print_heading, print_row

import dqn

ENVS, THREADS, ROUNDS, REPEATS = 8, 2, 250, 5
Step = Callable[[Any], object]


def bare_ale(game: str) -> Step:
    """Four frames, and no screen is read."""
    consoles = [ale_py.ALEInterface() for _ in range(ENVS)]
    for ale in consoles:
        ale.setFloat("repeat_action_probability", 0)
        ale.loadROM(str(roms.get_rom_path(game)))
    codes = consoles[0].getMinimalActionSet()

    def step(actions: Any) -> None:
        for ale, action in zip(consoles, actions.tolist(), strict=True):
            for _ in range(4):
                ale.act(codes[action])
            if ale.game_over():
                ale.reset_game()

    return step


def contestants(game: str) -> dict[str, Step]:
    pool = envpool.make_gymnasium(
        game.title().replace("_", "") + "-v5", num_envs=ENVS, num_threads=THREADS
    )
    vector = AtariVectorEnv(game, ENVS, num_threads=THREADS, repeat_action_probability=0)
    pool.reset()
    vector.reset()
    return {
        "Bare ALE, one thread": bare_ale(game),
        "dqn, one thread": dqn.AtariEnvs(game, ENVS, threads=1).step,
        "dqn": dqn.AtariEnvs(game, ENVS, threads=THREADS).step,
        "EnvPool": pool.step,
        "ALE's vector env": vector.step,
    }


def steps_per_second(step: Step, actions: Any) -> float:
    start = time.perf_counter()
    for row in actions:
        step(row)
    return float(actions.size / (time.perf_counter() - start))


def main() -> None:
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    random = np.random.default_rng(0)
    for game in ["pong", "enduro", "space_invaders"]:
        steps = contestants(game)
        count = len(dqn.AtariEnvs(game).actions)
        turns = [
            [steps_per_second(step, actions) for step in steps.values()]
            for actions in random.integers(count, size=(REPEATS, ROUNDS, ENVS), dtype=np.int32)
        ]
        if game == "pong":
            print_heading("Steps/s", *steps)
        print_row(game, *(f"{statistics.median(rates):.0f}" for rates in zip(*turns, strict=True)))


if __name__ == "__main__":
    main()
