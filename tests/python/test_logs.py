"""Resuming runs whose logs were saved again, edited, damaged or deleted."""

import csv
import os
import shutil
from pathlib import Path

import pytest
from programs import Dqn
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

TRAIN = (
    "train catch --seed 1 --threads 1 --warmup-steps 100 --hidden 8 --conv-filters 2,2 "
    "--log-every-steps 80 --eval-every-steps 80 --eval-episodes 2"
)
RESUME = "train --out run --steps 320 --threads 1"
LOGS = ["episodes.csv", "metrics.csv", "evaluations.csv"]
TAGS = ["episode/score", "training/loss", "training/epsilon", "evaluation/score"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """`short` ends between two rows of the metrics, and `unbroken` is what it must grow into."""
    dqn = Dqn(tmp_path_factory.mktemp("logs"))
    dqn.run(f"{TRAIN} --steps 200 --out short")
    dqn.run(f"{TRAIN} --steps 320 --out unbroken")
    return dqn.folder


@pytest.fixture(autouse=True)
def _copy_short_run(runs, tmp_path):
    shutil.copytree(runs / "short", tmp_path / "run")


def read_table(path):
    return list(csv.reader(Path(path).read_text().splitlines()))


def write_table(path, rows, encoding="utf-8", **dialect):
    with open(path, "w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)


def read_scalars(run):
    events = EventAccumulator(str(run)).Reload()
    return {tag: [(event.step, event.value) for event in events.Scalars(tag)] for tag in TAGS}


def test_logs_saved_by_a_spreadsheet_resume_like_clean_ones(dqn, runs):
    for log in LOGS:
        header, *rows = read_table(f"run/{log}")
        rows = [[cell.replace(".", ",") for cell in row] for row in reversed(rows)]
        write_table(f"run/{log}", (row[::-1] for row in [header, *rows]), "utf-16", delimiter=";")
    original = Path("run/metrics.csv").read_bytes()

    assert "kept as run/metrics.csv.1.bak" in dqn.run(RESUME).stderr
    assert Path("run/metrics.csv.1.bak").read_bytes() == original
    for log in LOGS:
        actual = sorted(dqn.rows(f"run/{log}"), key=lambda row: int(row["step"]))
        assert actual == dqn.rows(runs / "unbroken" / log)
    assert read_scalars("run") == read_scalars(runs / "unbroken")


def test_metrics_that_are_added_or_dropped_shift_nothing(dqn, runs):
    header, *rows = read_table("run/metrics.csv")
    header[header.index("epsilon")] = "retired_metric"
    write_table("run/metrics.csv", [header, *rows])
    earlier = dqn.rows("run/metrics.csv")

    assert "empty in its earlier rows: epsilon" in dqn.run(RESUME).stderr
    later = dqn.rows(runs / "unbroken/metrics.csv")[-2:]
    assert dqn.rows("run/metrics.csv") == [
        *({**row, "epsilon": ""} for row in earlier),
        *({**row, "retired_metric": ""} for row in later),
    ]


def test_a_row_added_after_the_last_step_is_backed_up(dqn):
    with open("run/episodes.csv", "a") as file:
        file.write("5000,9,1,6,0\n")
    dqn.run(RESUME)
    assert read_table("run/episodes.csv.1.bak")[-1][0] == "5000"


def test_a_refused_resume_changes_nothing(dqn):
    write_table("run/episodes.csv", read_table("run/episodes.csv"), delimiter=";")
    with open("run/evaluations.csv", "a") as file:
        file.write("160,1,high,0,2,\n")
    expected = dqn.files("run")
    message = dqn.refusal(RESUME)
    assert "evaluations.csv, line 4: 'high' is not a number" in message
    assert "episodes.csv" not in message
    assert dqn.files("run") == expected


def test_a_missing_log_is_reported_and_tensorboard_keeps_its_rows(dqn, runs):
    os.remove("run/episodes.csv")
    assert "episodes.csv is missing" in dqn.run(RESUME).stderr
    assert read_scalars("run") == read_scalars(runs / "unbroken")


@pytest.mark.parametrize("kept_bytes", [0, 1001])
def test_the_logs_complete_a_damaged_event_file(dqn, runs, kept_bytes):
    (events,) = Path("run").glob("events.*")
    users_copy = shutil.copy(events, events.with_suffix(".copy.dqn"))
    os.truncate(events, kept_bytes)
    dqn.run(RESUME)
    assert users_copy.stat().st_size > 1001
    users_copy.unlink()
    assert read_scalars("run") == read_scalars(runs / "unbroken")


def test_a_resumes_memory_does_not_grow_with_the_logs(dqn, runs):
    def measure_peak_mb():
        sanitizer_options = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"
        environment = {**os.environ, "ASAN_OPTIONS": sanitizer_options}
        with dqn.start(RESUME.replace("320", "100000000"), env=environment) as process:
            status = Path(f"/proc/{process.pid}/status")
            # This message follows the rewrite of the logs, and the run then trains until killed.
            assert any("Evaluation at" in line for line in process.stderr)
            peak_kb = int(status.read_text().partition("VmHWM:")[2].split()[0])
            process.kill()
        return peak_kb / 1000

    baseline_mb = measure_peak_mb()
    shutil.copytree(runs / "short", "run", dirs_exist_ok=True)
    with open("run/episodes.csv", "a") as file:
        file.write("200,0.5,1,6,0\n" * 500_000)  # 20 MB as doubles.
    assert measure_peak_mb() < baseline_mb + 10
