"""`dqn report`: runs and sweeps as one HTML page, with its tables and figures also as files."""

import json
import os
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from dqn import _core
from dqn._files import staged
from dqn._job import Job
from dqn.errors import Error, InputError
from dqn.policy import as_policy
from dqn.report import figures, published, tables
from dqn.report.groups import groups_of, variants_of, warnings_about
from dqn.report.runs import Run, read_runs

_SCORES = {
    "training": "the mean of each run's last 10 training games, with exploration",
    "final": "each run's last policy, on fresh games",
    "best": "each run's best policy in its periodic evaluations, on fresh games",
}
_MARK = ".dqn-report"


def _evaluate_policy(run: Run, which: str) -> None:
    """Stores the score in the run's directory, unless that is read-only."""
    with Job() as job:
        try:
            if os.access(run.path, os.W_OK):
                _core.store_score(run.path, which, job)
                run.read_evaluations()
            else:
                policy = as_policy(run.path / "best.safetensors" if which == "best" else run.path)
                if text := _core.evaluate(policy.core, {}, job):
                    run.evaluations[which] = json.loads(text)
        except Error as error:  # The page says which runs have no score.
            print(error, file=sys.stderr)
        job.finish()


def _evaluate_missing(runs: list[Run], which: str) -> None:
    for run in runs:
        has_policy = run.has_best_policy if which == "best" else run.started
        if has_policy and which not in run.evaluations:
            print(f"Evaluating the {which} policy of {run.path}", file=sys.stderr)
            _evaluate_policy(run, which)


def _get_files_directory(out: Path) -> Path:
    directory = out.parent / f"{out.stem}-files"
    is_free = not directory.exists() or (directory.is_dir() and not any(directory.iterdir()))
    if not is_free and not (directory / _MARK).is_file():
        raise InputError(
            f"{directory} is not a report's, and its files would go there; give another --out"
        )
    return directory


def _remove_earlier_files(directory: Path) -> None:
    """So that no file of an earlier report is taken for part of this one."""
    mark = directory / _MARK
    if mark.is_file():
        for name in mark.read_text().split():
            (directory / Path(name).name).unlink(missing_ok=True)
    directory.mkdir(exist_ok=True)
    mark.write_text("")


def _claim(folder: Path, name: str) -> Path:
    with (folder / _MARK).open("a") as mark:
        print(name, file=mark)
    return folder / name


def _save_figure(figure: Figure, folder: Path, name: str) -> None:
    for suffix in ("svg", "pdf"):
        figure.savefig(_claim(folder, f"{name}.{suffix}"))


def _page(runs: list[Run], which: str, folder: Path) -> dict[str, Any]:
    """Writes the files, and returns what the template shows."""
    variants = variants_of(runs)
    groups = groups_of(variants, which)
    wanted = [
        tables.aggregate_table(groups),
        *tables.score_tables(groups),
        tables.reproduction_table(variants),
    ]
    results = [table for table in wanted if table]
    environments = tables.environment_table(variants)
    details = [
        tables.protocol_table(groups, which),
        *([environments] if environments else []),
        tables.run_table(variants),
        tables.settings_table(variants),
    ]
    for table in results + details:
        _claim(folder, f"{table.name}.csv").write_text(
            table.as_csv(), "utf-8", "replace", newline=""
        )
        _claim(folder, f"{table.name}.md").write_text(table.as_markdown(), "utf-8", "replace")

    curves = []
    for kind in figures.CURVE_KINDS:
        if panels := figures.curve_panels(variants, kind):
            curves.append((kind, panels))
            _save_figure(figures.curve_sheet(variants, kind), folder, f"curves-{kind.key}")
    if bars := figures.human_normalized_bars(groups, variants):
        _save_figure(bars, folder, "human-normalised")

    return {
        "games": sorted({run.game.rpartition(":")[2] for run in runs}),
        "run_count": sum(run.started for run in runs),
        "legend": [(variant.label, *figures.look_of(i)) for i, variant in enumerate(variants)],
        "which": which,
        "meaning": _SCORES[which],
        "warnings": warnings_about(runs, variants, groups, which),
        "results": results,
        "details": details,
        "curves": curves,
        "bars": bars and (figures.as_svg(bars), round(bars.get_figwidth() * 96)),
        "nature_source": published.NATURE_SOURCE,
        "files": folder.name,
        "version": _core.__version__,
    }


def report(
    paths: Iterable[str | os.PathLike[str]], out: str | os.PathLike[str], score: str = "auto"
) -> None:
    """`score` is what the tables compare: "training", "final" or "best".

    The last two evaluate the runs that lack such a score, and keep it in their directories if
    those are writable. "auto" is
    "final" if no finished run lacks it, and otherwise "training".
    """
    if score not in (*_SCORES, "auto"):
        raise InputError(f"score must be auto, training, final or best, not {score!r}")
    runs = read_runs(map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths))
    if score == "best" and not any(run.has_best_policy for run in runs):
        raise InputError(
            "no run has had a periodic evaluation, so none has a best policy. Use --score final, "
            "or train with an eval_every_steps below steps"
        )
    files_directory = _get_files_directory(Path(out))
    with staged(Path(out), ".html", ".htm") as path, figures.styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The page uses the reader's fonts.
        if score == "auto":
            finished = [run for run in runs if run.finished]
            score = (
                "final"
                if finished and all("final" in run.evaluations for run in finished)
                else "training"
            )
        elif score != "training":
            _evaluate_missing(runs, score)
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("dqn.report", "."),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters["shown"] = tables.shown
        _remove_earlier_files(files_directory)
        page = templates.get_template("page.html").render(_page(runs, score, files_directory))
        path.write_text(page, "utf-8", "replace")
