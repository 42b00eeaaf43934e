"""Environments that share a name are told apart by their arguments and wrappers."""

import dataclasses
import itertools
import json
import os
import subprocess
import sys
from functools import partial

import games
import gymnasium
import numpy as np
import pytest
from dqn._sources import Sources
from gymnasium import wrappers

import dqn

pytestmark = pytest.mark.in_python


class ConfigurableEnv(games.Quiz):
    def __init__(self, size=5, *, seed=None, render_mode=None, **extras):
        pass


@dataclasses.dataclass
class Physics:
    gravity: float


def get_signature(env):
    with Sources() as sources:
        return json.loads(sources.describe(sources.name_of(env)))["signature"]


def make_heavy_cart_pole():
    env = gymnasium.make("CartPole-v1")
    env.unwrapped.gravity = 20.5
    return env


def make_scaled(factor):
    return lambda: wrappers.TransformReward(games.Quiz(), lambda reward: factor * reward)


def list_distinct_factories():
    return [
        ConfigurableEnv,
        partial(ConfigurableEnv, 6),
        *(
            partial(ConfigurableEnv, value=value)
            for value in [
                {"a", "b", "c"},
                np.zeros(999),
                np.eye(1, 999, 500)[0],
                Physics(1.5),
                Physics(2.5),
                "x" * 99,
                "x" * 98,
                object(),
            ]
        ),
        make_scaled(2),
        make_scaled(3),
        lambda: wrappers.TransformReward(games.Quiz(), lambda reward: reward + 2),
    ]


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ("CartPole-v1", ""),
        (lambda: gymnasium.make("CartPole-v1", render_mode="rgb_array"), ""),
        (lambda: wrappers.RecordEpisodeStatistics(ConfigurableEnv(5, seed=3)), ""),
        (lambda: gymnasium.make("FrozenLake-v1", is_slippery=False), "is_slippery=False"),
        (lambda: gymnasium.make("CartPole-v1", 99), "TimeLimit(max_episode_steps=99)"),
        (make_heavy_cart_pole, "gravity=20.5"),
        (partial(ConfigurableEnv, 7, mode="hard"), "mode='hard', size=7"),
        (lambda: wrappers.ClipReward(ConfigurableEnv(6), 0), "size=6 | ClipReward(min_reward=0)"),
    ],
)
def test_signature_is_readable(env, expected):
    assert get_signature(env) == expected


def test_signatures_differ_and_are_the_same_in_another_process():
    signatures = [get_signature(env) for env in list_distinct_factories()]
    assert len(set(signatures)) == len(signatures)
    code = (
        "import json, test_signatures as t\n"
        "print(json.dumps([t.get_signature(env) for env in t.list_distinct_factories()]))"
    )
    variables = {**os.environ, "PYTHONHASHSEED": "7"}
    output = subprocess.check_output([sys.executable, "-c", code], env=variables)
    assert json.loads(output) == signatures


def test_values_that_a_factory_varies_are_left_out():
    counter = itertools.count()
    assert get_signature(lambda: ConfigurableEnv(6, slot=next(counter))) == "size=6"


def test_secrets_are_hashed():
    secrets = {"password": "hunter2", "url": "me:hunter2@db", "login": {"token": "hunter2"}}
    signature = get_signature(lambda: ConfigurableEnv(**secrets))
    assert "hunter2" not in signature
    assert all(name in signature for name in secrets)


def test_resume_with_other_arguments_is_refused():
    dqn.train(lambda: ConfigurableEnv(6), out="run", steps=8, progress=False)
    with pytest.raises(dqn.InputError, match=r"size=6.*size=7"):
        dqn.train(lambda: ConfigurableEnv(7), out="run", steps=16, progress=False)
    assert dqn.train(partial(ConfigurableEnv, size=6), out="run", steps=16).steps == 16
    continued = dqn.train(lambda: ConfigurableEnv(7), out="run", steps=24, env_signature="size=6")
    assert continued.steps == 24
