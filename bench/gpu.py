"""Checks and times the CUDA back end on a GPU, in under 10 minutes. It needs no network.

Run `make gpu-kit` anywhere, and copy bench/ and build/gpu-kit to the machine. A step whose tool is
missing there says so. The exit status is 1 if a check fails.
"""

import argparse
import csv
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import DQN, dqn, print_heading, print_row

SWITCHES = [
    *(
        f"--preset={name}"
        for name in ("fast", "nips2013", "double", "dueling", "rainbow", "der", "dopamine")
    ),
    "--loss=quantile --target=double --target-tau=0.1",
    "--loss=hl_gauss --target=munchausen",
]
Result = tuple[str, bool | None]  # What was found, and whether it passes; None if it did not run.


class Checks:
    def __init__(self, kit: Path, scratch: Path, rehearsal: bool) -> None:
        self.program, self.scratch, self.rehearsal = kit / "dqn", scratch, rehearsal
        self.runs = 0

    def train(self, flags: str, out: str = "") -> Any:
        self.runs += 1
        folder = self.scratch / (out or str(self.runs))
        small = [
            "--batch-size=2",
            "--replay-capacity=1000",
            "--learn-every-steps=50",
        ] * self.rehearsal
        return dqn(
            "train",
            "pong",
            "--seed=1",
            "--device=cuda",
            *flags.split(),
            *small,
            "--out",
            folder,
            program=self.program,
        )

    def rate(self, flags: str, steps: int) -> float:
        small = [
            "--batch-size=1",
            "--replay-capacity=1000",
            "--warmup-steps=200",
            "--untimed-steps=0",
            "--timed-steps=1",
        ]
        timing = (
            small
            if self.rehearsal
            else ["--warmup-steps=5000", f"--untimed-steps={steps // 2}", f"--timed-steps={steps}"]
        )
        return float(
            dqn("bench", "pong", "--device=cuda", *flags.split(), *timing, program=self.program)[
                "steps_per_second"
            ]
        )

    def parity(self) -> Result:
        """Each run first holds three updates against the CPU's. Then short runs are compared."""
        worst = 0.0
        for switches in SWITCHES[:: 4 if self.rehearsal else 1]:
            losses = []
            for device in ("cuda", "cpu"):
                random_play = (
                    "--epsilon-start=1 --epsilon-end=1 --learn-every-steps=8 --replay-capacity=1000"
                )
                run = self.train(
                    f"{switches} {random_play} --warmup-steps=200 --steps=256 --device={device}"
                )
                with Path(run["out"], "metrics.csv").open() as log:
                    losses.append(float(list(csv.DictReader(log))[-1]["loss"]))
            worst = max(worst, abs(losses[0] / losses[1] - 1))
        return f"losses differ by {worst:.1e} at most", worst < 1e-2

    def repeat_and_resume(self) -> Result:
        same = []
        for preset, envs in (("fast", 8), ("der", 1), ("nature2015", 40)):
            flags = f"--preset={preset} --envs={envs} --warmup-steps=200 --replay-capacity=400"
            self.train(f"{flags} --steps=400", preset)
            runs = [
                self.train(f"{flags} --steps=800 --threads={threads}", out)
                for threads, out in ((4, preset), (1, ""), (4, ""))
            ]
            same.append(len({run["weights_hash"] for run in runs}) == 1)
        return "equal hashes" if all(same) else "different hashes", all(same)

    def sanitizer(self) -> Result:
        if not shutil.which("compute-sanitizer"):
            return "compute-sanitizer is not on the PATH", None
        flags = "bench pong --device=cuda --preset=der --warmup-steps=100 --timed-steps=5"
        done = subprocess.run(
            ["compute-sanitizer", "--error-exitcode=1", self.program, *flags.split()],
            capture_output=True,
            text=True,
            check=False,
        )
        return done.stdout.strip().rpartition("\n")[2], done.returncode == 0

    def update(self) -> Result:
        """Ours includes sampling, acting and emulating. PyTorch's is the update alone."""
        ours = self.rate(
            "--preset=nature2015 --optimizer=adam --envs=32 --learn-every-steps=1", 10_000
        )
        if not importlib.util.find_spec("torch"):
            return f"{1e6 / ours:.0f} us; PyTorch is not installed", None
        from torch_update import updates_per_second

        if self.rehearsal:
            return f"eager PyTorch {1e6 / updates_per_second('cpu', False, 2):.0f} us", None
        eager, graph = (updates_per_second("cuda", compiled, 2000) for compiled in (False, True))
        theirs = f"{1e6 / eager:.0f} us eager, {1e6 / graph:.0f} us compiled with a graph"
        return f"{1e6 / ours:.0f} us; PyTorch {theirs}", ours >= 2 * graph

    def nature(self) -> Result:
        rate = self.rate("--preset=nature2015 --envs=32 --epsilon-start=0.1", 100_000)
        return f"{rate:.0f} steps/s", rate >= 14_000

    def pong(self) -> Result:
        limit = "--steps=300 --warmup-steps=200 --n-step=1" if self.rehearsal else "--minutes=2"
        run = self.train(f"--envs=64 --stop-at-score=18 {limit}")
        rate = run["steps_per_second"]
        found = f"score {run['score']} after {run['seconds']:.0f} s, at {rate:.0f} steps/s"
        return found, (run["score"] or 0) >= 18 and rate >= 28_000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kit", type=Path, default=DQN.with_name("gpu-kit"))
    parser.add_argument(
        "--rehearsal",
        action="store_true",
        help="tiny runs and no speed goals, to try the script itself",
    )
    args = parser.parse_args()
    kit = args.kit.resolve()
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(
        filter(None, [os.environ.get("LD_LIBRARY_PATH"), str(kit)])
    )
    os.environ["ALE_ROMS_DIR"] = str(kit)

    with tempfile.TemporaryDirectory() as scratch:
        checks = Checks(kit, Path(scratch), args.rehearsal)
        correctness: dict[str, Callable[[], Result]] = {
            "Parity with the CPU": checks.parity,
            "Repeat and resume": checks.repeat_and_resume,
            "compute-sanitizer": checks.sanitizer,
        }
        speed: dict[str, Callable[[], Result]] = {
            "An update, at twice PyTorch's speed": checks.update,
            "nature2015 with 32 envs, at 14,000 steps/s": checks.nature,
            "Pong to +18 with 64 envs, at 28,000 steps/s": checks.pong,
        }
        print_heading("Check", "Found", "Verdict")
        verdicts = []
        for name, check in (correctness | speed).items():
            try:
                found, passed = check()
                passed = None if args.rehearsal and name in speed else passed
            except (SystemExit, RuntimeError) as error:
                found, passed = str(error).strip().rpartition("\n")[2], False
            print_row(name, found, {True: "pass", False: "FAIL", None: "not judged"}[passed])
            verdicts.append(passed)
    return int(False in verdicts)


if __name__ == "__main__":
    sys.exit(main())
