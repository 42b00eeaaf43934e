"""What a release stored opens whole and goes on, and each preset still computes the same bits."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from programs import ROOT, simd_targets

FIXTURES = ROOT / "tests/fixtures/released"
RUNS = json.loads((FIXTURES / "expected.json").read_text())

# A commit that changes one of these says why: it changes every seed's run.
WEIGHTS_HASHES = {
    "c51": "c001e5457a4b8b92",
    "classic": "a1a8f1c55f41111f",
    "der": "4b2455e541896ee4",
    "dopamine": "18f5fbce914acd54",
    "double": "c3f9aa3a6016a1e0",
    "dueling": "f7e7355493f51fba",
    "fast": "c2d57d0ca9f0abaf",
    "nature2015": "e0d80109ae75ea94",
    "nips2013": "7bdd37641f8853a3",
    "prioritized": "bdba9049ed404c71",
    "rainbow": "e493231fc39c966f",
    "sarsa": "c1847f31ce6bedcf",
    "scalar": "93473bfa2057d595",
}


@pytest.fixture(scope="module", autouse=True)
def _require_fused_multiply_add():
    if simd_targets()[0] in ("sse4", "portable"):
        pytest.skip("this processor has no fused multiply-add, and so rounds differently")


def extract_fixture(name):
    with tarfile.open(FIXTURES / f"{name}.tar.xz") as archive:
        archive.extractall(filter="data")


def test_every_preset_has_a_pinned_hash(dqn):
    presets = [line.split()[0] for line in dqn.run("presets").stdout.splitlines()]
    assert presets == list(WEIGHTS_HASHES)


@pytest.mark.parametrize("preset", WEIGHTS_HASHES)
def test_preset_keeps_its_weights_hash(dqn, preset):
    env = "CartPole-v1" if preset == "classic" else "pong"
    replay = "" if preset == "sarsa" else "--replay-capacity 1000 --target-sync-steps 40"
    result = dqn.json(
        f"bench {env} --preset {preset} --warmup-steps 200 --timed-steps 100 {replay}"
    )
    assert result["weights_hash"] == WEIGHTS_HASHES[preset]


@pytest.mark.parametrize("name", RUNS)
def test_released_run_continues_as_the_release_would(dqn, name):
    extract_fixture(name)
    run = RUNS[name]
    logs = {log: dqn.rows(f"{run['out']}/{log}") for log in ("episodes.csv", "metrics.csv")}
    # In two invocations, so that the second reads what the migration wrote.
    dqn.run(f"train --out {run['out']} --steps {run['steps'] + 40}")
    result = dqn.json(f"train --out {run['out']} --steps {run['options']['steps']}")
    assert result["weights_hash"] == run["final_weights_hash"]
    for log, rows in logs.items():
        continued = dqn.rows(f"{run['out']}/{log}")[: len(rows)]
        assert [{key: row[key] for key in rows[0]} for row in continued] == rows


@pytest.mark.parametrize("name", ["fast-in-head-start", "rainbow", "prioritized", "classic"])
def test_released_run_continues_with_its_original_command(dqn, name):
    extract_fixture(name)
    run = RUNS[name]
    flags = " ".join(f"--{key} '{value}'" for key, value in run["options"].items())
    dqn.run(f"train {run['env']} {flags} --steps {run['steps'] + 40}")
    result = dqn.json(f"train {run['env']} {flags}")
    assert (result["out"], result["weights_hash"]) == (run["out"], run["final_weights_hash"])


@pytest.mark.in_python
@pytest.mark.parametrize("name", RUNS)
def test_released_policy_acts_as_before(name):
    import dqn

    extract_fixture(name)
    run = RUNS[name]
    policy = dqn.load(run["out"])
    shape = policy.input_shapes["states"]
    states = (np.arange(np.prod(shape)) % 251).astype(np.uint8).reshape(1, *shape)
    assert policy.q_values(states)[0].tolist() == run["q_values"]
    assert dqn.evaluate(policy, episodes=2, max_game_frames=1000).scores == run["scores"]


def test_released_sweep_stays_finished_and_takes_more_seeds(dqn):
    extract_fixture("sweep")
    stored = dqn.files("sweep/runs")
    assert dqn.run("sweep sweep.toml --out sweep --status").stdout.endswith("\n6 finished\n")
    sweep_file = Path("sweep.toml")
    sweep_file.write_text(sweep_file.read_text().replace("[1, 2]", "[1, 2, 3]"))
    assert dqn.run("sweep sweep.toml --out sweep").stdout.endswith("\n9 finished\n")
    assert stored.items() <= dqn.files("sweep/runs").items()
    dqn.run("report sweep --out report.html")
    assert "Unfinished" not in Path("report.html").read_text()
