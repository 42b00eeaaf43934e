"""Seconds from process start to Pong +18 with the defaults, and how the saved policy then plays."""

import argparse
import statistics
import tempfile
import time

from common import dqn, print_heading, print_row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=range(21, 31))
    print_heading("Seed", "Seconds", "Steps", "Training score", "30 fresh games at epsilon 0.01")
    times = []
    for seed in parser.parse_args().seeds:
        with tempfile.TemporaryDirectory() as run:
            start = time.perf_counter()
            trained = dqn("train", "pong", "--stop-at-score", 18, "--seed", seed, "--out", run)
            times.append(time.perf_counter() - start)
            mean = dqn("eval", run, "--episodes", 30, "--epsilon", 0.01)["mean"]
        scores = f"{trained['score']:.1f}", f"{mean:.1f}"
        print_row(seed, f"{times[-1]:.0f}", f"{trained['steps']:,}", *scores)
    print_row("median", f"{statistics.median(times):.0f}", "", "", "")


if __name__ == "__main__":
    main()
