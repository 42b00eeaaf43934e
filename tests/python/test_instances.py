"""The instances of a user's environment: their independence, lifetime and worker processes."""

import contextlib
import itertools
import multiprocessing
import os
import random
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import games
import gymnasium
import numpy as np
import pytest

import dqn

pytestmark = pytest.mark.in_python

BRIEF = {**games.QUICK, "steps": 400, "envs": 1, "progress": False}
EVALUATED = {**BRIEF, "eval_every_steps": 103, "eval_episodes": 2}
MODULE_GENERATOR = np.random.default_rng(0)


class SingleInstanceEnv(games.Quiz):
    is_open = False

    def __init__(self):
        if SingleInstanceEnv.is_open:
            raise RuntimeError("the licence allows one instance")
        SingleInstanceEnv.is_open = True

    def close(self):
        SingleInstanceEnv.is_open = False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("wrapper", [lambda env: env, gymnasium.Wrapper])
def test_shared_object_is_refused_for_several_envs(wrapper):
    env = games.Quiz()
    with pytest.raises(dqn.InputError, match=r"same Quiz object on every call.*envs = 1"):
        dqn.train(lambda: wrapper(env), **{**BRIEF, "envs": 2})


def test_single_instance_is_refused_for_several_envs_and_closed():
    with pytest.raises(dqn.InputError, match=r"instance 2 failed: .*licence"):
        dqn.train(SingleInstanceEnv, **{**BRIEF, "envs": 2})
    assert not SingleInstanceEnv.is_open


def test_evaluation_borrows_the_only_instance_and_changes_nothing():
    class ExclusiveEnv(games.Quiz):
        def __init__(self):
            os.mkdir("in-use")

        def close(self):
            os.rmdir("in-use")

    env = games.Quiz()
    runs = [
        dqn.train(games.Quiz, **EVALUATED),
        dqn.train(SingleInstanceEnv, **EVALUATED),
        dqn.train(lambda: env, **EVALUATED),
        dqn.train(ExclusiveEnv, env_processes=True, **EVALUATED),
    ]
    assert len({run.weights_hash for run in runs}) == 1
    assert all(len((run.out / "evaluations.csv").read_text().splitlines()) == 4 for run in runs)


def test_episode_that_cannot_be_restored_leaves_only_valid_transitions():
    starts = itertools.count(step=1000)

    class CounterEnv(SingleInstanceEnv):
        observation_space = gymnasium.spaces.Box(0, np.inf, (1,))

        def reset(self, *, seed=None, options=None):
            self.value = next(starts)
            return [self.value], {}

        def step(self, action):
            self.value += 1
            return [self.value], 0, False, self.value % 1000 == 40, {}

    increments = set()

    def record_increments(batch):
        increments.update((batch.next_states.features - batch.states.features).ravel())
        return np.zeros_like(batch.q)

    options = {**EVALUATED, "batch_size": 256, "prioritized": True}
    run = dqn.train(CounterEnv, loss=record_increments, **options)
    assert increments == {1}
    assert run.games == 8  # Two after each of the three evaluations, and two before them.


def test_no_instance_is_closed_before_the_call_ends():
    events = []

    class LoggedEnv(games.Quiz):
        def __init__(self):
            events.append("open")

        def step(self, action):
            assert "close" not in events
            return super().step(action)

        def close(self):
            events.append("close")

    dqn.train(LoggedEnv, **{**EVALUATED, "envs": 2})
    assert events == ["open"] * 3 + ["close"] * 3


def test_workers_draw_different_random_numbers_and_repeat_a_run():
    class GlobalRandomEnv(games.Quiz):
        def reset(self, *, seed=None, options=None):
            draws = np.random.random(), random.random(), MODULE_GENERATOR.random()
            with open(f"draws-{os.getpid()}", "a") as file:
                print(*draws, file=file)
            return super().reset(seed=seed)

        def show(self, question):
            return np.random.random(3)

    options = {**BRIEF, "envs": 3, "env_processes": True}
    first = dqn.train(GlobalRandomEnv, **options)
    draws = [word for path in Path().glob("draws-*") for word in path.read_text().split()]
    assert len(set(draws)) == len(draws) > 200
    assert dqn.train(GlobalRandomEnv, **options).weights_hash == first.weights_hash


def test_worker_can_use_an_inherited_queue():
    queue = multiprocessing.Queue()

    class ReportingEnv(games.Quiz):
        def close(self):
            queue.put(os.getpid())

    dqn.train(ReportingEnv, env_processes=True, **{**BRIEF, "steps": 8})
    probe_pid, worker_pid = queue.get(timeout=60), queue.get(timeout=60)
    assert probe_pid != worker_pid


class UnpicklableError(Exception):
    def __init__(self, code, text):
        super().__init__(f"{text} {code}")


def raise_unpicklable():
    raise UnpicklableError(7, "fault")


@pytest.mark.parametrize("env_processes", [False, True])
@pytest.mark.parametrize(
    ("fail", "message"),
    [(lambda: random.choice([]), "IndexError"), (raise_unpicklable, "UnpicklableError: fault 7")],
)
def test_error_points_at_the_users_line(fail, message, env_processes):
    class FailingEnv(games.Quiz):
        def step(self, action):
            fail()

    line = fail.__code__.co_firstlineno + (fail is raise_unpicklable)
    with pytest.raises(dqn.UserCodeError, match=rf"{message}.* \(test_instances.py, line {line}\)"):
        dqn.train(FailingEnv, env_processes=env_processes, **{**BRIEF, "envs": 2})


def test_dead_worker_is_named_and_the_run_is_saved():
    class ExitingEnv(games.Quiz):
        def step(self, action):
            os._exit(3)

    with pytest.raises(dqn.UserCodeError, match="worker process exited with 3"):
        dqn.train(ExitingEnv, out="run", env_processes=True, **BRIEF)
    assert dqn.load("run").steps == 0


@pytest.mark.parametrize(("hard_limit", "status"), [(256, 0), (72, 2)])
def test_descriptor_limit_is_raised_or_named(command, hard_limit, status):
    result = command.run(
        "train games:Quiz-v0 --env-processes --envs 32 --steps 64",
        status,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, hard_limit)),
    )
    assert status == 0 or ("set envs = " in result.stderr and "ulimit" in result.stderr)


@contextlib.contextmanager
def start_blocked_run(command, name, flags=""):
    with command.start(f"train faulty_envs:{name}-v0 --out run {flags}") as process:
        try:
            wait_until(Path("blocked").exists)
            yield process
        finally:
            process.kill()


def signal_twice(process, stop):
    process.send_signal(stop)
    time.sleep(0.5)  # Signals that come together are one request.
    process.send_signal(stop)
    return process.communicate(timeout=120)[1]


@pytest.mark.parametrize(
    ("name", "flags", "stop"),
    [("Hung", "", signal.SIGINT), ("Deadlocked", "--env-processes", signal.SIGTERM)],
)
def test_second_signal_interrupts_a_hung_step_and_saves(command, name, flags, stop):
    with start_blocked_run(command, name, flags) as process:
        assert f"interrupted by {stop.name}" in signal_twice(process, stop)
    assert dqn.load("run").steps == 28


def test_second_signal_ends_a_native_deadlock(command):
    with start_blocked_run(command, "Deadlocked") as process:
        assert "last checkpoint" in signal_twice(process, signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    command.run("train faulty_envs:Deadlocked-v0 --out run --steps 40")


def test_second_sigterm_saves_and_then_ends_a_python_program():
    code = "import dqn; dqn.train('faulty_envs:Hung-v0', out='run')"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        wait_until(Path("blocked").exists)
        signal_twice(process, signal.SIGTERM)
    assert (process.returncode, dqn.load("run").steps) == (-signal.SIGTERM, 28)


def test_one_request_by_several_routes_lets_a_slow_step_finish(command):
    with start_blocked_run(command, "Slow") as process:
        process.send_signal(signal.SIGUSR1)
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGTERM)
        time.sleep(1.5)  # Longer than a forced stop would wait.
        Path("released").touch()
        process.communicate(timeout=120)
    assert process.returncode == 75


def test_deadlocked_worker_ends_with_its_trainer(command):
    with start_blocked_run(command, "Deadlocked", "--env-processes") as process:
        process.kill()
        process.communicate(timeout=120)  # The worker holds these pipes for as long as it lives.
    command.run("train faulty_envs:Deadlocked-v0 --out run --steps 40")
