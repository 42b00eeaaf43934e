"""Q-values for one Atari state, from Python on one thread, beside ONNX Runtime."""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from common import ALGORITHM, print_heading, print_row

import dqn


def microseconds(call: Callable[[Any], object], inputs: list[Any]) -> float:
    start = time.perf_counter()
    for one in inputs:
        call(one)
    return 1e6 * (time.perf_counter() - start) / len(inputs)


def compare(game: str, folder: Path, **options: Any) -> tuple[float, float]:
    policy = dqn.train(game, out=folder / "run", steps=8000, progress=False, **options).policy
    policy.export(folder / "q.onnx")
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = settings.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "q.onnx", settings)
    envs = dqn.AtariEnvs(game)
    actions = np.random.default_rng(0).integers(len(envs.actions), size=(1000, 1))
    states = [envs.step(action).states for action in actions]
    feeds = [{session.get_inputs()[0].name: state} for state in states]
    turns = [
        (microseconds(policy.q_values, states), microseconds(partial(session.run, None), feeds))
        for _ in range(5)
    ]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    return ours, theirs


def main() -> None:
    print_heading("Policy", "dqn, us", "ONNX Runtime, us", "Ratio")
    networks: dict[str, dict[str, Any]] = {"Nature": {"config": ALGORITHM}, "fast": {"seed": 1}}
    for name, options in networks.items():
        for game in ["pong", "seaquest", "beam_rider"]:
            with tempfile.TemporaryDirectory() as folder:
                ours, theirs = compare(game, Path(folder), **options)
            print_row(f"{name}, {game}", f"{ours:.0f}", f"{theirs:.0f}", f"{theirs / ours:.1f}")


if __name__ == "__main__":
    main()
