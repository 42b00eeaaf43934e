"""What the benchmarks share."""

import json
import subprocess
from pathlib import Path
from typing import Any

DQN = Path(__file__).parents[1] / "build/dqn"
ALGORITHM = Path(__file__).with_name("sb3_algorithm.toml")
GAMES_2013 = ["beam_rider", "breakout", "enduro", "pong", "qbert", "seaquest", "space_invaders"]


def dqn(*args: object, program: Path = DQN) -> Any:
    """Runs the command, and returns its JSON."""
    done = subprocess.run([program, *map(str, args), "--json"], capture_output=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr.decode())
    return json.loads(done.stdout)


def gymnasium_id(game: str) -> str:
    return game.title().replace("_", "") + "NoFrameskip-v4"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(*cells: str) -> None:
    print_row(*cells)
    print("|" + "---|" * len(cells))
