"""What a trainer records and says, and where its files go."""

import fcntl
import json
import os
import shlex
import signal
import time

import pytest

SMALL = "--seed 1 --warmup-steps 200 --hidden 16 --conv-filters 4,4 --log-every-steps 200"


def read_status(dqn, run):
    return json.loads((dqn.folder / run / "status.json").read_text())


def start_training(dqn, args, **options):
    process = dqn.start(args, **options)
    next(line for line in process.stderr if line.startswith("It will need"))
    return process


def test_status_records_each_way_to_end(dqn):
    process = start_training(dqn, f"train catch {SMALL} --out stopped")
    assert read_status(dqn, "stopped")["state"] == "running"
    process.send_signal(signal.SIGTERM)
    process.communicate()
    assert read_status(dqn, "stopped")["state"] == "stopped"

    slow_evaluation = "--eval-every-steps 8 --eval-episodes 1M --minutes 0.01"
    dqn.run(f"train catch {SMALL} {slow_evaluation} --out finished")
    assert read_status(dqn, "finished")["state"] == "finished"

    dqn.run(f"train catch {SMALL} --loss squared --learning-rate 1e6 --out diverged", status=1)
    status = read_status(dqn, "diverged")
    assert status["state"] == "diverged"
    assert "learning_rate" in status["cause"]


def test_a_dead_network_stops_the_run(dqn):
    args = f"train catch {SMALL} --learning-rate 1 --steps 20k --out run"
    assert "is dead" in dqn.refusal(args, status=1)
    assert read_status(dqn, "run")["state"] == "diverged"
    dqn.run(f"{args} --steps 2k --divergence-factor 0")


def test_best_policy_exists_only_after_an_evaluation(dqn):
    args = f"train catch {SMALL} --eval-every-steps 400 --out run --steps"
    dqn.run(f"{args} 200")
    assert "best.safetensors" not in dqn.files("run")
    dqn.run(f"{args} 600")
    assert read_status(dqn, "run")["best_step"] == 400
    assert dqn.json("eval run/best.safetensors --episodes 1")["policy_steps"] == 400


def test_a_moved_run_keeps_writing_to_its_own_directory(dqn):
    process = start_training(dqn, f"train catch {SMALL} --out run --json")
    while not (dqn.folder / "run/evaluations.csv").exists() or not dqn.rows("run/metrics.csv"):
        assert process.poll() is None
        time.sleep(0.01)
    os.rename(dqn.folder / "run", dqn.folder / "moved")
    dqn.run(f"train catch {SMALL} --seed 2 --steps 400 --out run")
    new_files = dqn.files("run")
    process.send_signal(signal.SIGTERM)
    stopped = json.loads(process.communicate()[0])
    assert dqn.files("run") == new_files
    assert stopped["out"] == str(dqn.folder / "moved")
    resumed = dqn.json(f"train --out moved --steps {stopped['steps']}")
    assert resumed["weights_hash"] == stopped["weights_hash"]


def test_the_lock_is_visible_to_fcntl(dqn):
    process = start_training(dqn, f"train catch {SMALL} --out run")
    try:
        with open(dqn.folder / "run/.lock", "a") as lock, pytest.raises(BlockingIOError):
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    finally:
        process.terminate()
        process.communicate()


@pytest.mark.parametrize("env", ["catch", "CartPole-v1"])
def test_closed_standard_descriptors_leave_the_files_clean(dqn, env):
    args = f"train {env} --steps 400 --eval-every-steps 200 --eval-episodes 1 --out run --json"
    dqn.run(args, stdout=None, stderr=None, preexec_fn=lambda: os.closerange(0, 3))
    files = dqn.files("run")
    assert len(dqn.rows("run/evaluations.csv")) == 2
    assert [name for name, data in files.items() if b"Evaluation at" in data] == []
    assert files[".lock"] == b""


def test_the_start_names_overrides_and_derived_defaults(dqn):
    lines = dqn.run("train catch --clip-rewards no --gamma 0.9 --batch-size 32 --steps 8").stderr
    assert "Overrides: steps = 8, clip_rewards = false, gamma = 0.9.\n" in lines
    assert 'Defaults from unclipped rewards: loss = "squared", n_step = 5' in lines
    assert 'reward_unit = "auto"' in lines


ENV_MODULE = """
import os, time, gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

class NoisyEnv(CartPoleEnv):
    def reset(self, **arguments):
        os.write(1, b"banner")
        if arguments.get("seed"):  # An episode's reset, and not the one that finds the spaces.
            time.sleep(float(os.environ.pop("RESET_SECONDS", 0)))
        return super().reset(**arguments)

gymnasium.register("Noisy-v0", NoisyEnv, max_episode_steps=20)
"""


@pytest.mark.parametrize("out", ["my run's", "random", "-r"])
def test_the_suggested_command_works_and_native_prints_stay_out_of_json(dqn, out):
    (dqn.folder / "noisy.py").write_text(ENV_MODULE)
    result = dqn.run(f"train noisy:Noisy-v0 --steps 8 --json {shlex.quote('--out=' + out)}")
    assert "banner" in result.stderr
    command = result.stderr.partition("Done. 'dqn ")[2].partition("' scores")[0]
    scored = dqn.json(command + " --episodes 1")
    assert scored["weights_hash"] == json.loads(result.stdout)["weights_hash"]


def test_restoring_is_not_part_of_a_runs_time(dqn):
    (dqn.folder / "noisy.py").write_text(ENV_MODULE)
    args = "train noisy:Noisy-v0 --out run --json --steps"
    first = json.loads(dqn.run(f"{args} 8").stdout)
    second = json.loads(dqn.run(f"{args} 16", env={**os.environ, "RESET_SECONDS": "2"}).stdout)
    assert second["seconds"] - first["seconds"] < 2  # The resume slept for that long.


@pytest.mark.in_python
def test_each_unseeded_call_is_a_new_run():
    import dqn

    def train(seed):
        return dqn.train("catch", steps=8, hidden=[8], seed=seed, progress=False)

    assert len({train(seed).weights_hash for seed in (None, None, -1)}) == 3
    assert train(5).out == train(5).out


@pytest.mark.in_python
def test_bad_keywords_are_refused():
    import dqn

    with pytest.raises(dqn.InputError, match="custom_loss are both functions"):
        dqn.train("catch", loss=abs, custom_loss=abs)
    with pytest.raises(dqn.InputError, match="head_start_steps is no longer an option"):
        dqn.train("catch", head_start_steps=0)


@pytest.mark.in_python
def test_training_on_a_gymnasium_task_does_not_depend_on_the_reward_unit():
    import gymnasium
    import numpy as np

    import dqn

    def train(scale):
        def make_env():
            env = gymnasium.make("CartPole-v1")
            return gymnasium.wrappers.TransformReward(env, lambda reward: scale * reward)

        rows = []
        options = {"warmup_steps": 200, "steps": 1000, "seed": 1, "progress": False}
        run = dqn.train(make_env, callback=rows.append, **options)
        return run.policy.q_values(np.zeros((1, 4)))[0] / scale, rows[-1]["q_mean"] / scale

    expected_q, expected_mean = train(1)
    for scale in (1e-4, 1e6):
        q, mean = train(scale)
        assert q == pytest.approx(expected_q, rel=1e-4)
        assert mean == pytest.approx(expected_mean, rel=1e-4)
