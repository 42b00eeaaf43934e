"""What a full replay of 1M steps costs: memory, checkpoints, stopping and resuming. Linux only."""

import argparse
import json
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from common import DQN, GAMES_2013, print_heading, print_row

# Random play: the frames are what matters, and learning would only slow the filling.
SETTINGS = ["--preset=nature2015", "--envs=8", "--warmup-steps=1e9", "--eval-every-steps=0"]


def start(game: str, run: str) -> subprocess.Popen[str]:
    """Returns once the run is about to play."""
    command = [str(DQN), "train", game, *SETTINGS, "--seed=1", "--out", run, "--json"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    if not any(line.startswith("It will need") for line in process.stderr or []):
        raise SystemExit(f"{command} failed")
    return process


def status_bytes(process: subprocess.Popen[str], field: str) -> int:
    return 1024 * int(
        re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]
    )


def last_step(run: str) -> int:
    metrics = Path(run, "metrics.csv")
    steps = re.findall(r"^(\d+),", metrics.read_text(), re.MULTILINE) if metrics.exists() else []
    return int(steps[-1]) if steps else 0


def wait_for_step(run: str, step: int) -> None:
    while last_step(run) < step:
        time.sleep(0.2)


def wait_for_checkpoint(run: str) -> None:
    """So that the share of time includes a save of the full replay, and nothing after it."""
    now = time.time()
    while Path(run, "policy.safetensors").stat().st_mtime < now:
        time.sleep(0.2)
    wait_for_step(run, last_step(run) + 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=GAMES_2013)
    print_heading(
        "Game",
        "Growth in resident memory, MB",
        "Timed checkpoints",
        "SIGTERM to exit, s",
        "Resume, s",
    )
    for game in parser.parse_args().games:
        with tempfile.TemporaryDirectory() as run:
            process = start(game, run)
            before = status_bytes(process, "VmRSS")
            wait_for_step(run, 1_020_000)
            growth = status_bytes(process, "VmHWM") - before
            wait_for_checkpoint(run)

            stopping = time.perf_counter()
            process.send_signal(signal.SIGTERM)
            result = json.loads(process.communicate()[0])
            if process.returncode != 75:
                raise SystemExit("the run was not saved")
            resuming = time.perf_counter()
            process = start(game, run)
            seconds = resuming - stopping, time.perf_counter() - resuming
            process.kill()
            process.wait()
        share = f"{result['saving_seconds'] / result['seconds']:.1%}"
        print_row(game, f"{growth / 1e6:.0f}", share, *(f"{value:.1f}" for value in seconds))


if __name__ == "__main__":
    main()
