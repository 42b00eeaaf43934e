"""The memory that a run announces, against the peak that it reaches."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from programs import BUILD, ON_HOST

# The kernel starts a child's peak at its parent's size, so the parent must be small.
MEASURE_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)
"""
BALLAST_ENV = """
import games, gymnasium, numpy
class BallastEnv(games.Quiz):
    def __init__(self):
        self.ballast = numpy.ones(10_000_000, numpy.uint8)
gymnasium.register("Ballast-v0", BallastEnv)
"""


def parse_megabytes(text, suffix):
    number, unit = re.search(r"([\d.]+) ([MG])B " + suffix, text).groups()
    return float(number) * (1000 if unit == "G" else 1)


@pytest.mark.skipif("DQN_BUILD" in os.environ, reason="a sanitizer adds memory of its own")
@pytest.mark.parametrize(
    "args",
    [
        "pong",
        "pong --preset rainbow",
        "pong --preset sarsa",
        "space_invaders --preset nature2015 --batch-size 1024",
        "catch --batch-size 8192",
        "catch --envs 1024",
        "CartPole-v1 --envs 1",
        "CartPole-v1 --envs 1024",
        "ballast:Ballast-v0 --envs 24",
    ],
)
def test_the_estimate_is_within_a_factor_of_two_of_the_peak(args):
    Path("ballast.py").write_text(BALLAST_ENV)
    args += " --steps 1016 --warmup-steps 1000 --seed 1 --threads 1 --out run"
    command = [sys.executable, "-S", "-c", MEASURE_PEAK, BUILD / "dqn", "train", *args.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert 0.5 < parse_megabytes(result.stderr, "of memory") / float(result.stdout) < 2


def test_a_cuda_run_is_charged_its_activations_on_the_gpu_only(dqn):
    def estimate(batch_size):
        Path("sweep.toml").write_text(
            f"games = ['catch']\n[options]\ndevice = 'cuda'\nsteps = 100\n"
            f"batch_size = {batch_size}\nconv_filters = [2, 2]\nhidden = [8]"
        )
        text = dqn.run("sweep sweep.toml --out out --dry-run").stdout
        return parse_megabytes(text, "for each run,"), parse_megabytes(text, "on its GPU")

    (small_host_mb, small_gpu_mb), (large_host_mb, large_gpu_mb) = estimate(32), estimate(2048)
    assert large_host_mb == pytest.approx(small_host_mb, abs=20)
    assert large_gpu_mb > small_gpu_mb + 2000


def test_the_gpu_estimate_covers_what_the_back_end_allocates(dqn):
    runtime_mb = 700  # The host's stand-in has no context and no cuBLAS.
    args = "train catch --device cuda --hidden 8 --batch-size 64 --replay-capacity 5k --steps 8"
    gpu_mb = parse_megabytes(dqn.run(args + " --out a", env=ON_HOST).stderr, "on the GPU")
    for factor, status in [(1.02, 0), (0.7, 2)]:
        env = {**ON_HOST, "DQN_TEST_GPU_MB": str(factor * (gpu_mb - runtime_mb))}
        dqn.run(f"{args} --out {factor}", status=status, env=env)
