"""The CUDA back end as a whole. test_against_pytorch.py has its arithmetic."""

import os
import shutil
import subprocess
import sys

import pytest
from games import QUICK_FLAGS
from programs import BUILD, ON_HOST, ROOT, WITH_CUDA

SMALL = (
    "train catch --seed 1 --conv-filters 8 --conv-kernels 12 --conv-strides 12 --hidden 32 "
    "--stack-frames 2 --n-step 1 --warmup-steps 400 --epsilon-decay-steps 3k --batch-size 16 "
    "--learning-rate 2e-3 --target-sync-steps 200 --replay-capacity 1500"
)
RAINBOW = "--noisy --prioritized --target double --loss categorical --dueling-streams --n-step 3"


def test_learns_catch(dqn):
    args = "--stack-frames 1 --hidden 64 --learning-rate 1e-3 --learn-every-steps 4 --steps 12k"
    assert (
        dqn.json(f"{SMALL} {args} --replay-capacity 12k --device cuda --out run")["device"]
        == "cuda"
    )
    assert dqn.json("eval run --episodes 100")["mean"] >= 0.9


@pytest.mark.parametrize("switches", ["--envs 1 --stack-padding zeros", RAINBOW])
def test_resumes_exactly_on_any_number_of_threads(dqn, switches):
    args = f"{SMALL} {switches} --replay-capacity 240 --device cuda"
    dqn.run(args + " --steps 600 --threads 1 --out run")
    resumed = dqn.json(args + " --steps 800 --threads 3 --out run")
    assert resumed["weights_hash"] == dqn.json(args + " --steps 800 --out whole")["weights_hash"]


@pytest.mark.parametrize(
    "args",
    [
        f"{SMALL} --replay-capacity 100 --stack-padding zeros --envs 3 --target-tau 0.5",
        f"{SMALL} {RAINBOW} --max-grad-norm 0.1",
        f"{SMALL} --preset scalar --dueling false --shared-bias --max-grad-norm 0.1"
        " --epsilon-start 0.3",
        *(
            pytest.param(f"train {env} {QUICK_FLAGS}", marks=pytest.mark.in_python)
            for env in [
                "games:MaskedMixed-v0 --target munchausen --conv-padding same",
                "CartPole-v1 --noisy",
            ]
        ),
    ],
)
def test_a_run_moves_between_devices_and_follows_the_cpus(dqn, args):
    args += " --log-every-steps 40"
    for steps, device in [(480, "cuda"), (520, "cpu"), (600, "cuda")]:
        dqn.run(f"{args} --steps {steps} --device {device} --out moved")
    dqn.run(f"{args} --steps 600 --out cpu")
    rows = list(zip(dqn.rows("moved/metrics.csv"), dqn.rows("cpu/metrics.csv"), strict=True))
    for ours, cpus in rows[-4:]:
        for column in ("loss", "q_mean", "grad_norm"):
            assert float(ours[column]) == pytest.approx(float(cpus[column]), rel=2e-3, abs=1e-5)


@pytest.mark.in_python
def test_a_python_loss_runs_on_it():
    code = (
        "import dqn, games, test_package as t\n"
        "options = {**games.QUICK, 'steps': 300, 'loss': t.restated, 'progress': False}\n"
        "runs = (dqn.train(games.Quiz, device=d, **options) for d in ('cpu', 'cuda'))\n"
        "a, b = (run.policy.tensors() for run in runs)\n"
        "assert all(abs(a[name] - b[name]).max() < 1e-5 for name in a)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, env=WITH_CUDA)


def test_a_run_whose_updates_queue_up_follows_the_cpus(dqn):
    """A round has 20 updates in flight, with products deep enough to be cut into parts."""
    args = f"{SMALL} --envs 20 --learn-every-steps 1 --batch-size 12 --hidden 256,8 --steps 440"
    for device in ("cuda", "cpu"):
        dqn.run(f"{args} --epsilon-start 0.3 --device {device} --out {device}")
    ours, cpus = (dqn.rows(f"{device}/metrics.csv")[-1] for device in ("cuda", "cpu"))
    for column in ("loss", "q_mean", "grad_norm", "held_out_q"):
        assert float(ours[column]) == pytest.approx(float(cpus[column]), rel=2e-3)


def test_wrong_arithmetic_or_too_little_memory_is_refused_at_the_start(dqn):
    args = "train pong --device cuda --hidden 8"
    faulty = {**ON_HOST, "DQN_TEST_GPU_FAULT": "1e-3"}
    assert "disagree" in dqn.refusal(args, status=1, env=faulty)
    assert "lower replay_capacity" in dqn.refusal(args, env={**ON_HOST, "DQN_TEST_GPU_MB": "300"})
    assert not os.listdir()


def test_without_a_gpu_cuda_is_refused_with_the_cause(dqn):
    message = dqn.refusal(
        "train pong --device cuda", env={**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    )
    built = (BUILD / "libdqn_cuda.so").exists()
    assert ("no GPU that CUDA can use" if built else "where nvcc is on the PATH") in message


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no CUDA compiler")
def test_the_module_is_built_where_there_is_a_compiler():
    assert (ROOT / "build/libdqn_cuda.so").exists()
