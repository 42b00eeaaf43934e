"""Reports, and the logs behind them, against TensorBoard, rliable and a browser."""

import csv
import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from dqn.report import report, statistics
from playwright.sync_api import sync_playwright
from programs import ROOT, Dqn
from rliable import library, metrics
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

BROWSER = ROOT / "build/browser/chromium"  # Or else Playwright's own.
ODD_NAME = '=HYPERLINK("x") <img src=x onerror=alert(1)> $(id) $a_1$ | \'é'
SWEEP = f"""
games = ["breakout", "qbert"]
seeds = [1, 2]
[options]
steps = 1200
warmup_steps = 1100
envs = 1
hidden = [8]
log_every_steps = 300
max_game_frames = 400
[evaluation]
episodes = 2
max_game_frames = 400
[[variant]]
name = "plain"
[[variant]]
name = {json.dumps(ODD_NAME)}
n_step = 1
"""


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    dqn = Dqn(tmp_path_factory.mktemp("sweep"))
    (dqn.folder / "sweep.toml").write_text(SWEEP)
    dqn.run("sweep sweep.toml --out out")
    return dqn.folder / "out"


def table(name):
    with open(f"report-files/{name}.csv", newline="") as file:
        return list(csv.DictReader(file))


def test_tensorboard_reads_each_row_once_across_a_kill(dqn):
    args = "train catch --seed 1 --warmup-steps 200 --log-every-steps 200"
    args += " --eval-every-steps 400 --out run"
    dqn.run(args + " --steps 400")
    shutil.copy("run/checkpoint.dqn", "early")
    dqn.run(args + " --steps 1000")
    watching = EventAccumulator("run").Reload()
    shutil.copy("early", "run/checkpoint.dqn")  # As after a kill: the logs are ahead.
    dqn.run(args + " --steps 800")

    for events in (EventAccumulator("run").Reload(), watching.Reload()):
        for tag, log in [
            ("episode/score", "episodes"),
            ("training/loss", "metrics"),
            ("evaluation/score", "evaluations"),
        ]:
            rows = [row for row in dqn.rows(f"run/{log}.csv") if row[tag.split("/")[1]]]
            assert [event.step for event in events.Scalars(tag)] == [
                int(row["step"]) for row in rows
            ]
            values = [float(row[tag.split("/")[1]]) for row in rows]
            assert [event.value for event in events.Scalars(tag)] == pytest.approx(values)


def test_the_statistics_match_rliable():
    rng = np.random.default_rng(0)
    scores = rng.lognormal(4, 1, 13) * rng.lognormal(0, 0.4, (5, 13))
    rules = (metrics.aggregate_mean, metrics.aggregate_median, metrics.aggregate_iqm)
    np.random.seed(0)
    points, intervals = library.get_interval_estimates(
        {"": scores}, lambda drawn: np.array([rule(drawn) for rule in rules]), reps=4000
    )
    ours = np.array(list(statistics.aggregate(scores).values()))
    assert ours[:, 0] == pytest.approx(points[""], rel=1e-12)
    assert pytest.approx(intervals[""], rel=0.015) == ours[:, 1:].T


def test_atari5_at_human_scores():
    human = {
        "battle_zone": 37187.5,
        "double_dunk": -16.4,
        "name_this_game": 8049,
        "phoenix": 7242.6,
    }
    assert statistics.atari5(human) is None
    assert statistics.atari5({**human, "qbert": 13455}) == pytest.approx(85.1, abs=0.05)


def test_tables_keep_the_scores_apart_and_names_as_text(dqn, sweep):
    dqn.run(f"report {sweep} --out report.html")
    finals = [
        json.loads(path.read_text())["scores"]
        for path in sweep.glob("runs/plain/qbert*/final.json")
    ]
    qbert, best = table("scores")[1], table("best-2013")[1]
    assert (float(qbert["plain"]), float(qbert["DQN"])) == (np.mean(finals), 10596)
    assert (float(best["plain"]), float(best["DQN Best"])) == (np.max(finals, 1).mean(), 4500)
    assert float(table("scores-2013")[0]["DQN"]) == 168
    assert table("aggregates")[1]["Variant"] == "'" + ODD_NAME
    assert "<img" not in Path("report-files/runs.md").read_text()
    assert Path("report-files/curves-value.pdf").read_bytes().startswith(b"%PDF")

    dqn.run(f"report {sweep} --score training --out report.html")
    last_ten = [
        np.mean([float(row["score"]) for row in dqn.rows(path)][-10:])
        for path in sweep.glob("runs/plain/qbert*/episodes.csv")
    ]
    assert float(table("scores")[1]["plain"]) == pytest.approx(np.mean(last_ten))
    assert not Path("report-files/best-2013.csv").exists()  # Training games explore.


def test_the_bars_stand_beside_the_papers_with_both_budgets(dqn):
    for game, steps, seconds, score in [("pong", 300_000, 60, 9.3), ("enduro", 500_000, 300, 77.4)]:
        dqn.run(f"train {game} --steps 1 --eval-protocol nature2015 --out runs/{game}")
        log = f"step,seconds,score\n{steps},{seconds},{score}\n"
        Path(f"runs/{game}/episodes.csv").write_text(log)
    dqn.run("report runs --out report.html")
    texts = re.findall(r">([^<]+)</text>", Path("report-files/human-normalised.svg").read_text())
    assert [text for text in texts if text.endswith(("%", "a run"))] == [
        *("25%", "100%", "400k steps in 3 min a run"),
        *("97%", "132%", "50M steps a run"),
    ]


def test_a_sweep_archived_without_weights_gives_the_same_scores(dqn, sweep):
    dqn.run(f"report {sweep} --out report.html")
    expected = table("scores")
    shutil.copytree(sweep, "sweep", ignore=shutil.ignore_patterns("*.safetensors", "events.*"))
    dqn.run("report sweep --out report.html")
    assert table("scores") == expected


def test_missing_runs_and_mixed_protocols_are_flagged_and_not_pooled(dqn, sweep):
    shutil.copytree(sweep, "sweep")
    shutil.rmtree("sweep/runs/plain/breakout-seed2")
    other = dqn.run("eval sweep/runs/plain/qbert-seed2 --protocol nature2015 --episodes 1 --json")
    Path("sweep/runs/plain/qbert-seed2/final.json").write_text(other.stdout)
    dqn.run("report sweep --out report.html")
    page = Path("report.html").read_text()
    assert "Mixed protocols" in page
    assert "have not started: plain / breakout / seed 2" in page
    summary = [(row["Protocol"], row["Games"], row["Seeds"]) for row in table("aggregates")]
    assert summary == [
        ("rainbow2018", "2", "1"),
        ("nature2015", "1", "1"),
        ("rainbow2018", "2", "2"),
    ]


def test_plain_runs_are_told_apart_and_scored_on_request(dqn):
    for name, flags in [("a", "--seed 1"), ("b", "--seed 2"), ("c", "--seed 1 --batch-size 8")]:
        dqn.run(f"train catch --steps 200 --eval-every-steps 200 {flags} --out runs/{name}")
    log = Path("runs/a/episodes.csv")
    log.write_text("\ufeff" + log.read_text() + "99", newline="\r\n")
    dqn.run("report runs runs/a --score best --out report.html")
    assert [row["Variant"] for row in table("runs")] == ["fast, batch_size 32"] * 2 + [
        "fast, batch_size 8"
    ]
    assert float(table("runs")[2]["Best"]) == dqn.json("eval runs/c/best.safetensors")["mean"]

    log.write_text("step,seconds,score\n1,2,three\n")
    assert "line 2: 'three' is not a number" in dqn.refusal("report runs --out report.html")
    assert "no run or sweep" in dqn.refusal("report nowhere --out report.html")


def test_unchanged_presets_are_set_beside_reproductions_by_the_same_measure(dqn):
    games = [(100_000, 1), (250_000, 3), (250_001, 4), (400_000, 9), (510_000, 99)]
    logs = {
        "episodes": "".join(f"{step},1,{score}\n" for step, score in games),
        "evaluations": "250000,1,2\n500000,1,5\n",
    }
    presets = ["dopamine", "nature2015", "nature2015 --gamma 0.9", "c51 --gamma 0.9"]
    for name, flags in enumerate(presets):
        dqn.run(f"train breakout --steps 1 --preset {flags} --out runs/{name}")
        for log, rows in logs.items():
            Path(f"runs/{name}/{log}.csv").write_text("step,seconds,score\n" + rows)
    dqn.run("report runs --out report.html")
    assert [list(row.values()) for row in table("reproductions")] == [
        ["dopamine", "breakout", "500000", "6.5", "5.6", "8.1"],
        ["nature2015, gamma 0.99", "breakout", "500000", "5.0", "1.3", "5.6"],
        ["nature2015, gamma 0.9", "breakout", "500000", "5.0", "1.3", "5.6"],
    ]
    assert Path("report-files/curves-reproduction.svg").exists()


def edit_json(path, **changes):
    Path(path).write_text(json.dumps({**json.loads(Path(path).read_text()), **changes}))


def edit_config(run, name, value):
    path = Path(run, "config.toml")
    path.write_text(re.sub(rf"(?m)^{name} = .*", f"{name} = {json.dumps(value)}", path.read_text()))


def read_warnings():
    return " ".join(re.findall(r"<li>([^<]*)</li>", Path("report.html").read_text()))


def test_logs_saved_by_a_spreadsheet_give_the_same_tables(dqn, sweep):
    shutil.copytree(sweep, "sweep")
    edit_json("sweep/sweep.json", format_version=2)
    dqn.run("report sweep --score training --out report.html")
    expected = table("runs")
    for log in Path("sweep").rglob("*.csv"):
        header, *rows = log.read_text().replace(",", ";").replace(".", ",").splitlines()
        log.write_text("\r".join(["Title", header.upper(), *reversed(rows)]), "utf-16")
    dqn.run("report sweep --score training --out report.html")
    assert table("runs") == expected


def test_states_come_from_the_trainers_record(dqn, sweep):
    shutil.copytree(sweep / "runs/plain", "runs")
    edit_config("runs/breakout-seed1", "steps", 10**6)  # The record says that it is finished.
    os.remove("runs/breakout-seed1/episodes.csv")
    edit_json("runs/qbert-seed1/status.json", state="diverged", cause="the loss is NaN")
    edit_json("runs/qbert-seed2/status.json", state="failed", cause="the disk is full")
    dqn.run("report runs --out report.html")
    assert [row["State"] for row in table("runs")] == ["finished"] * 2 + ["diverged", "failed"]
    warnings = read_warnings()
    assert re.search(r"Diverged runs, left out [^.]*qbert-seed1[^.]*the loss is NaN", warnings)
    assert re.search(r"Failed runs, left out [^.]*qbert-seed2[^.]*the disk is full", warnings)
    assert "breakout-seed1: episodes.csv is missing" in warnings
    assert "Unfinished" not in warnings


def test_a_sweeps_run_that_failed_before_its_start_is_shown_as_failed(dqn, sweep):
    shutil.copytree(sweep, "sweep")
    shutil.rmtree("sweep/runs/plain/qbert-seed2")
    Path("sweep/logs/plain/qbert-seed2.failed").write_text("out of memory")
    dqn.run("report sweep --out report.html")
    assert "qbert / seed 2, at step 0 (out of memory)" in read_warnings()
    assert "have not started" not in read_warnings()


def test_a_copy_of_the_final_policy_is_not_the_best(dqn, sweep):
    shutil.copytree(sweep / "runs/plain/qbert-seed1", "runs/unevaluated")
    os.remove("runs/unevaluated/status.json")  # As in a run of version 0.1.0.
    shutil.copy("runs/unevaluated/policy.safetensors", "runs/unevaluated/best.safetensors")
    shutil.copy("runs/unevaluated/final.json", "runs/unevaluated/best.json")
    assert "periodic evaluation" in dqn.refusal("report runs --score best --out new/report.html")
    assert not Path("new").exists()

    dqn.run("train catch --steps 80 --eval-every-steps 80 --out runs/evaluated")
    dqn.run("report runs --score best --out report.html")
    assert [bool(row["Best"]) for row in table("runs")] == [True, False]
    assert "no best policy: unevaluated" in read_warnings()


def test_environments_with_different_signatures_are_not_pooled(dqn):
    for seed, signature in enumerate(["size=4", "size=4", "size=8"]):
        dqn.run(f"train catch --steps 80 --seed {seed} --out runs/{seed}")
        edit_config(f"runs/{seed}", "env_signature", signature)
        Path(f"runs/{seed}/episodes.csv").write_text(f"step,seconds,score\n8,1,{seed + 1}.25e-10\n")
    dqn.run("report runs --out report.html")
    scores = Path("report-files/scores.md").read_text()
    assert "| catch (size=4) | 1.75e-10 [1.25e-10, 2.25e-10] |" in scores
    assert "| catch (size=8) | 3.25e-10 |" in scores
    assert ">2e-10</text>" in Path("report-files/curves-steps.svg").read_text()


def test_protocols_give_the_settings_of_the_evaluation(dqn, sweep):
    shutil.copytree(sweep / "runs/plain", "runs", ignore=shutil.ignore_patterns("breakout*"))
    edit_json("runs/qbert-seed1/final.json", emulator_version="1.0")
    edit_json("runs/qbert-seed2/final.json", emulator_version="2.0", frame_skip=6)
    dqn.run("report runs --out report.html")
    protocols = {name: values for name, *values in map(dict.values, table("protocols"))}
    assert (protocols["frame_skip"], protocols["emulator_version"]) == (["4", "6"], ["1.0", "2.0"])


@pytest.mark.parametrize(("score", "name"), [("training", "mode"), ("final", "difficulty")])
def test_another_mode_or_difficulty_has_no_human_normalized_score(dqn, sweep, score, name):
    shutil.copytree(sweep / "runs/plain/breakout-seed1", "run")
    edit_config("run", name, 1)
    edit_json("run/final.json", **{name: 1})
    dqn.run(f"report run --score {score} --out report.html")
    assert list(table("scores")[0]) == ["Game", "fast"]
    assert not Path("report-files/aggregates.csv").exists()
    assert not Path("report-files/human-normalised.svg").exists()


@pytest.mark.in_python
def test_a_read_only_run_is_scored_and_left_unchanged(command, monkeypatch):
    command.run("train catch --steps 80 --out run")
    expected = command.files("run")
    # File modes would not stop root.
    monkeypatch.setattr(os, "access", lambda path, _mode, **_options: Path(path).name != "run")
    report(["run"], "report.html", "final")
    assert float(table("runs")[0]["Final"]) == command.json("eval run")["mean"]
    assert command.files("run") == expected


@pytest.mark.parametrize("width", [1400, 360])
def test_the_page_in_a_browser(dqn, sweep, width):
    dqn.run(f"report {sweep} --out report.html")
    shutil.rmtree("report-files")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER if BROWSER.exists() else None)
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        noticed = []
        for event in ("console", "pageerror", "dialog", "requestfailed"):
            page.on(event, lambda what: noticed.append(what))
        page.goto((dqn.folder / "report.html").as_uri())
        assert not noticed
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("img, script").count() == 0
        assert page.locator("#aggregates tbody td").nth(8).inner_text() == ODD_NAME
        assert page.locator(".panels svg").count() == 6
        assert page.locator("#curves-steps svg").first.bounding_box()["width"] > 250
        browser.close()
