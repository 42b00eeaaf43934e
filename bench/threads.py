"""How well one run uses two cores, and how two runs share them."""

import statistics
from concurrent.futures import ThreadPoolExecutor

from common import ALGORITHM, dqn, print_heading, print_row

CASES: dict[str, list[object]] = {
    "fast, pong": ["pong", "--timed-steps=12k"],
    "SB3's algorithm, pong": ["pong", "--config", ALGORITHM, "--timed-steps=5k"],
    "SB3's algorithm, seaquest": ["seaquest", "--config", ALGORITHM, "--timed-steps=2500"],
}
REPEATS = 3


def total_rate(flags: list[object], runs: int, threads: int) -> float:
    with ThreadPoolExecutor(runs) as pool:
        results = pool.map(lambda _: dqn("bench", *flags, "--threads", threads), range(runs))
        return float(sum(result["steps_per_second"] for result in results))


def main() -> None:
    print_heading("Run", "Two of one thread", "One of two", "Two of two", "Serial share")
    for name, flags in CASES.items():
        # In turns, so that a slow spell of the machine falls on all three.
        turns = [
            [total_rate(flags, *shape) for shape in [(2, 1), (1, 2), (2, 2)]]
            for _ in range(REPEATS)
        ]
        base = statistics.median(turn[0] for turn in turns)
        alone, sharing = (statistics.median(turn[i] / turn[0] for turn in turns) for i in (1, 2))
        serial = 1 / alone - 1  # By Amdahl's law, for two.
        print_row(name, f"{base:.0f} steps/s", f"{alone:.0%}", f"{sharing:.0%}", f"{serial:.0%}")


if __name__ == "__main__":
    main()
