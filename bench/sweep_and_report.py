"""A report over 57 games x 5 seeds of made-up 50M-step logs, and a sweep beside separate runs."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from common import DQN, dqn

from dqn import _core

STEPS, STEPS_PER_GAME, STEPS_PER_ROW = 50_000_000, 1000, 10_000


def make_up_runs(folder: Path) -> None:
    """Each is a real run's folder, with logs of noise. They share files, to spare the disk."""
    model = folder / "model"
    dqn("train", "seaquest", "--preset=nature2015", "--steps=8", "--seed=0", "--out", model)
    (model / "final.json").write_text(json.dumps(dqn("eval", model, "--episodes=1")))
    config = (model / "config.toml").read_text().replace("\nsteps = 8\n", f"\nsteps = {STEPS}\n")
    columns = (model / "metrics.csv").read_text().splitlines()[0]
    rng = np.random.default_rng(0)
    for seed in range(5):
        logs = folder / f"logs{seed}"
        logs.mkdir()
        for name, heading, every in [
            ("episodes", "step,seconds,score,length_steps,truncated", STEPS_PER_GAME),
            ("metrics", columns, STEPS_PER_ROW),
        ]:
            steps = np.arange(every, STEPS + 1, every)
            noise = np.sqrt(steps)[:, None] * rng.lognormal(
                seed / 20, 1, (len(steps), heading.count(",") - 1)
            )
            rows = np.column_stack([steps, steps / 500, noise])
            np.savetxt(logs / f"{name}.csv", rows, "%.8g", ",", header=heading, comments="")
        for game in _core.baselines("rainbow2018"):
            run = folder / "runs" / f"{game}-{seed}"
            shutil.copytree(logs, run, copy_function=os.link)
            for name in ("policy.safetensors", "final.json"):
                os.link(model / name, run / name)
            own = config.replace('"seaquest"', f'"{game}"').replace(
                "\nseed = 0\n", f"\nseed = {seed}\n"
            )
            (run / "config.toml").write_text(own)


def seconds_for(*commands: list[object], at_once: int = 1) -> float:
    def run(words: list[object]) -> None:
        subprocess.run([DQN, *map(str, words)], check=True, capture_output=True)

    start = time.perf_counter()
    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(run, commands))
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        make_up_runs(folder)
        seconds = seconds_for(["report", folder / "runs", "--out", folder / "report.html"])
        print(
            f"Report: {seconds:.1f} s, {(folder / 'report.html').stat().st_size / 1e6:.1f} MB",
            flush=True,
        )

        cores = len(os.sched_getaffinity(0))
        seeds = list(range(2 * cores))
        sweep = f"games = ['pong']\nseeds = {seeds}\n"
        sweep += "[options]\nsteps = 20_000\n[evaluation]\nepisodes = 1"
        (folder / "sweep.toml").write_text(sweep)
        together = seconds_for(["sweep", folder / "sweep.toml", "--out", folder / "sweep"])
        train = ["train", "pong", "--steps=20_000", "--threads=1"]
        apart = seconds_for(
            *([*train, "--seed", s, "--out", folder / str(s)] for s in seeds), at_once=cores
        )
        print(f"Sweep, with its evaluations: {apart / together:.0%} as fast as separate runs")


if __name__ == "__main__":
    main()
