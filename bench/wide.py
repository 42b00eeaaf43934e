"""Many settings that nobody tuned for, to find the worst gap. A sample's cost should stay level."""

import time

from common import dqn, print_heading, print_row

GAME = "ms_pacman"
PRESETS = ["nips2013", "nature2015", "dueling", "prioritized", "c51", "rainbow", "der", "dopamine"]
# Flags, and the samples that are learnt from in a step.
CASES = [
    ("", 4),
    *((f"--preset={name}", {"nips2013": 32, "der": 32}.get(name, 8)) for name in PRESETS),
    *((f"--loss={name}", 4) for name in ["categorical", "quantile", "squared"]),
    ("--gamma=0.99 --n-step=1 --target=munchausen", 4),
    ("--target-tau=0.01 --target-sync-steps=8", 4),
    *((f"--batch-size={size} --learn-every-steps={size // 4}", 4) for size in [8, 128, 512]),
    *((f"--envs={count}", 4) for count in [1, 64]),
    ("--frame-size=160", 4),
]


def main() -> None:
    print_heading("Flags", "Steps/s", "us a sample", "Seconds to start and end")
    for flags, samples_per_step in CASES:
        steps = 12_800 // samples_per_step
        sizes = ["--warmup-steps=1000", "--replay-capacity=20k", f"--timed-steps={steps}"]
        start = time.perf_counter()
        rate = dqn("bench", GAME, *sizes, *flags.split())["steps_per_second"]
        rest = time.perf_counter() - start - steps / rate
        cells = f"{rate:.0f}", f"{1e6 / rate / samples_per_step:.0f}", f"{rest:.1f}"
        print_row(f"`{flags}`" if flags else "none", *cells)


if __name__ == "__main__":
    main()
