"""The policies and the runs' logs that come with the project."""

import csv
import json

import pytest
from programs import ROOT

SWEEPS = sorted(path.stem for path in (ROOT / "results").glob("*.toml"))


@pytest.mark.parametrize(("game", "least"), [("breakout", 100), ("pong", 17)])
def test_a_shipped_policy_is_the_reported_one_and_still_scores(dqn, game, least):
    (reported,) = (ROOT / "results/nips7/runs").glob(f"*/{game}-*/final.json")
    result = dqn.json(f"eval {ROOT}/policies/{game}.safetensors --protocol nips2013 --episodes 6")
    assert result["weights_hash"] == json.loads(reported.read_text())["weights_hash"]
    assert result["mean"] >= least


def test_each_kept_sweep_has_its_file():
    assert sorted(path.parent.name for path in (ROOT / "results").glob("*/sweep.json")) == SWEEPS


@pytest.mark.parametrize("name", SWEEPS)
def test_a_sweeps_file_is_valid(dqn, name):
    assert "waiting" in dqn.run(f"sweep {ROOT}/results/{name}.toml --out again --status").stdout


@pytest.mark.parametrize("name", SWEEPS)
def test_a_kept_sweeps_report_shows_its_scores(dqn, name):
    sweep = ROOT / "results" / name
    dqn.run(f"report {sweep} --out report.html")
    with open("report-files/runs.csv") as file:
        shown = [float(row["Final"]) for row in csv.DictReader(file) if row["Final"]]
    kept = [json.loads(path.read_text())["mean"] for path in sweep.rglob("final.json")]
    assert sorted(shown) == sorted(kept) != []
