"""A run that starts from a policy takes its network, and keeps its skill."""

import tomllib

import pytest
from programs import ROOT

SMALL = "--warmup-steps 200 --hidden 16 --conv-filters 4,4 --conv-kernels 6,3 --conv-strides 6,2"


def read_config(dqn, run):
    return tomllib.loads((dqn.folder / run / "config.toml").read_text())


@pytest.mark.parametrize(
    "options",
    [
        SMALL,
        f"{SMALL} --preset double",
        f"{SMALL} --preset rainbow --categorical-atoms 11 --categorical-max 3",
        f"{SMALL} --loss quantile --quantiles 7 --stack-frames 2",
        "--preset sarsa --warmup-steps 200 --sarsa-features basic",
    ],
)
def test_takes_the_network_and_weights_from_the_file(dqn, options):
    source = dqn.json(f"train catch {options} --steps 400 --out source")
    copy = dqn.json("train catch --init-from source --steps 0 --out copy")
    assert (copy["weights_hash"], copy["updates"]) == (source["weights_hash"], 0)


def test_refuses_another_network(dqn):
    dqn.run(f"train catch {SMALL} --steps 8 --out source")
    assert "hidden = [16]" in dqn.refusal("train catch --init-from source --hidden 32")


def test_schedules_continue_through_a_chain_of_runs_and_outlive_the_file(dqn):
    dqn.run(f"train catch {SMALL} --warmup-steps 1M --steps 8000 --out first")
    dqn.run("train catch --init-from first --steps 2000 --seed 1 --out second")
    third = "train catch --init-from second --seed 1 --steps"
    assert "Defaults from init_from" in dqn.run(f"{third} 8").stderr
    config = read_config(dqn, "runs/catch-fast-seed1")
    assert config["gamma"] == "0.97,0.99@295000"  # 10,000 steps, less the default warm-up.
    assert config["epsilon_start"] == pytest.approx(1 - 0.99 * 5000 / 30_000)
    (dqn.folder / "second/policy.safetensors").unlink()
    assert dqn.json(f"{third} 16")["steps"] == 16


@pytest.mark.long
def test_keeps_the_skill_of_a_trained_policy(dqn):
    policy = ROOT / "policies/breakout.safetensors"
    dqn.run(f"train breakout --init-from {policy} --steps 20k --seed 1 --out run")
    before, after = (
        dqn.json(f"eval {player} --episodes 10 --max-game-frames 4000")["mean"]
        for player in (policy, "run")
    )
    assert after > 0.6 * before
