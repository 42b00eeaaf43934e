"""A report's tables, and their forms as CSV and Markdown."""

import csv
import io
import re
from dataclasses import dataclass

import numpy as np

from dqn.report import published
from dqn.report.groups import Group, Variant
from dqn.report.statistics import AGGREGATES, Estimate, aggregate, atari5

Cell = str | int | float | Estimate | None


class _Minutes(float):
    """Unlike a score, a small one needs no more than two decimals."""


def _format_number(value: float) -> str:
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    if abs(value) >= 1 or value == 0:
        return f"{value:.1f}"
    return f"{value:.2f}" if abs(value) >= 0.1 or isinstance(value, _Minutes) else f"{value:.3g}"


def shown(cell: Cell) -> str:
    if isinstance(cell, Estimate):
        interval = "" if cell.low is None else f" [{shown(cell.low)}, {shown(cell.high)}]"
        return shown(cell.value) + interval
    if isinstance(cell, float):
        return _format_number(cell)
    return "" if cell is None else f"{cell:,}" if isinstance(cell, int) else cell


@dataclass
class Table:
    name: str  # Of its files.
    title: str
    caption: str
    heading: list[str]
    rows: list[list[Cell]]
    first_published: int | None = None  # The columns from here on are a paper's.

    def as_csv(self) -> str:
        """An estimate takes three columns."""
        columns: list[list[object]] = []
        for index, name in enumerate(self.heading):
            cells = [row[index] for row in self.rows]
            columns.append([name, *(c.value if isinstance(c, Estimate) else c for c in cells)])
            if any(isinstance(cell, Estimate) for cell in cells):
                for end in ("low", "high"):
                    columns.append([f"{name} {end}", *(getattr(c, end, None) for c in cells)])
        text = io.StringIO()
        csv.writer(text).writerows(map(_inert, row) for row in zip(*columns, strict=True))
        return text.getvalue()

    def as_markdown(self) -> str:
        def line(cells: list[Cell] | list[str]) -> str:
            return (
                "| "
                + " | ".join(
                    _escaped(cell) if isinstance(cell, str) else shown(cell) for cell in cells
                )
                + " |\n"
            )

        rule = "|" + "---|" * len(self.heading) + "\n"
        return line(self.heading) + rule + "".join(map(line, self.rows)) + f"\n{self.caption}\n"


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    formula = isinstance(value, str) and re.match(r"\s*[=+@-]|[\t\r]", value)
    return f"'{value}" if formula and not re.fullmatch(r"-[\d.e]+", str(value)) else value


def _escaped(text: str) -> str:
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*\[\]|$~]|(?<!\w)_|_(?!\w))", r"\\\1", text)


def _range(scores: list[float] | None) -> Cell:
    if not scores:
        return None
    return (
        Estimate(float(np.mean(scores)), min(scores), max(scores)) if len(scores) > 1 else scores[0]
    )


def _beside(
    name: str,
    title: str,
    source: str,
    games: list[str],
    ours: list[tuple[str, dict[str, list[float]]]],
    paper: published.Columns,
) -> Table:
    paper = {method: scores for method, scores in paper.items() if scores.keys() & set(games)}
    rows: list[list[Cell]] = [
        [
            game,
            *(_range(scores.get(game)) for _, scores in ours),
            *(scores.get(game) for scores in paper.values()),
        ]
        for game in games
    ]
    caption = "Ours are means over seeds, with the lowest and the highest seed in brackets."
    if paper:
        caption += f" The published columns are from {source}"
    heading = ["Game", *(label for label, _ in ours), *paper]
    return Table(name, title, caption, heading, rows, 1 + len(ours))


def score_tables(groups: list[Group]) -> list[Table]:
    games = sorted({game for group in groups for game in group.scores})
    means = [(group.label, group.scores) for group in groups]
    comparable = [group for group in groups if group.protocol.has_default_mode]
    nature = published.nature2015() if comparable else {}
    tables = [_beside("scores", "Scores", published.NATURE_SOURCE, games, means, nature)]
    means = [(group.label, group.scores) for group in comparable]
    bests = [(group.label, group.best_episodes) for group in comparable if group.best_episodes]
    for name, title, ours, paper in [
        ("scores-2013", "Beside the 2013 paper", means, published.nips2013("mean")),
        ("best-2013", "Each run's best single game", bests, published.nips2013("best episode")),
    ]:
        seven = [game for game in games if any(game in scores for scores in paper.values())]
        if seven and ours:
            tables.append(_beside(name, title, published.NIPS_SOURCE, seven, ours, paper))
    return tables


def aggregate_table(groups: list[Group]) -> Table | None:
    rows: list[list[Cell]] = []
    for group in groups:
        if group.complete_games:
            scores = group.normalized_scores()
            seeds, games = scores.shape
            rows.append(
                [
                    group.label,
                    group.protocol.name,
                    games,
                    seeds,
                    *aggregate(scores).values(),
                    atari5(group.means),
                ]
            )
    caption = (
        "Human-normalised, in percent, by each protocol's own random and human scores. IQM is the "
        "mean of the middle half of all runs. Brackets are 95% intervals from a bootstrap over "
        "each game's seeds (Agarwal et al. 2021). Atari-5 estimates the median over 57 games from "
        "battle_zone, double_dunk, name_this_game, phoenix and qbert (Aitchison et al. 2023)."
    )
    heading = ["Variant", "Protocol", "Games", "Seeds", *AGGREGATES, "Atari-5"]
    return Table("aggregates", "Across games", caption, heading, rows) if rows else None


def reproduction_table(variants: list[Variant]) -> Table | None:
    rows: list[list[Cell]] = []
    for variant in variants:
        for game, runs in sorted(variant.runs_with_curve("reproduction").items()):
            curves = [run.curves["reproduction"] for run in runs]
            steps = min(x[-1] for x, _ in curves)
            ours = _range([float(np.interp(steps, *curve)) for curve in curves])
            if theirs := runs[0].reproduction:
                rows.append([variant.label, game, int(steps), ours, *map(float, theirs.at(steps))])
    caption = (
        "Runs of an unchanged preset and of its variants, at the last step that every seed has a "
        "score for. For dopamine, that is the mean of the training games of the last 250,000 "
        "steps. For the others it is a periodic evaluation, under the run's protocol; nnabla-rl "
        "plays 125,000 steps with no five-minute limit, and rainbow at epsilon 0. "
        + published.REPRODUCTION_SOURCES
    )
    heading = ["Variant", "Game", "Steps", "Score", "Lowest seed", "Highest seed"]
    title = "Beside other reproductions"
    return Table("reproductions", title, caption, heading, rows, 4) if rows else None


def run_table(variants: list[Variant]) -> Table:
    rows: list[list[Cell]] = [
        [
            run.name,
            variant.label,
            run.game,
            run.seed,
            run.steps,
            _Minutes(run.seconds / 60),
            *map(run.score, ("training", "final", "best")),
        ]
        for variant in variants
        for run in variant.runs
    ]
    caption = (
        "Training is the mean of a run's last 10 training games. Final is its last policy, and "
        "best the one that did best in a periodic evaluation; both are scored on fresh games."
    )
    heading = ["Run", "Variant", "Game", "Seed", "Steps", "Minutes", "Training", "Final", "Best"]
    states = [run.state for variant in variants for run in variant.runs]
    if {"diverged", "failed"} & set(states):
        heading.append("State")
        for row, state in zip(rows, states, strict=True):
            row.append(state)
    return Table("runs", "Runs", caption, heading, rows)


def environment_table(variants: list[Variant]) -> Table | None:
    signatures = {run.game: run.signature for v in variants for run in v.runs if run.signature}
    rows: list[list[Cell]] = [list(row) for row in sorted(signatures.items())]
    caption = "Environments of one name whose arguments or wrappers differ are never pooled."
    heading = ["Game", "Arguments and wrappers"]
    return Table("environments", "Environments", caption, heading, rows) if rows else None


def protocol_table(groups: list[Group], which: str) -> Table:
    def each(values: set[object]) -> str:
        return ", ".join(sorted(map(str, values)))

    def list_recorded(group: Group, name: str) -> str:
        """The values at which the group's scores were measured."""
        records = (r.settings if which == "training" else r.evaluations[which] for r in group.runs)
        return each({record[name] for record in records if record.get(name)})

    rows: list[list[Cell]] = [
        [
            group.label,
            group.protocol.name,
            "10"
            if which == "training"
            else each({len(r.evaluations[which]["scores"]) for r in group.runs}),
            list_recorded(group, "frame_skip"),
            *(value for _, value in group.protocol.facts),
        ]
        for group in groups
    ]
    names = sorted({group.protocol.name for group in groups} & published.BASELINE_SOURCES.keys())
    caption = " ".join(
        f"The random and human scores of {name} are from {published.BASELINE_SOURCES[name]}."
        for name in names
    )
    facts = [name for name, _ in groups[0].protocol.facts] if groups else []
    emulator_versions = [list_recorded(group, "emulator_version") for group in groups]
    if any(emulator_versions):
        facts.append("emulator_version")
        for row, version in zip(rows, emulator_versions, strict=True):
            row.append(version or None)
    heading, *by_fact = zip(
        ["Variant", "Protocol", "Games a run", "frame_skip", *facts], *rows, strict=True
    )
    return Table(
        "protocols", "Protocols", caption, list(map(str, heading)), list(map(list, by_fact))
    )


def settings_table(variants: list[Variant]) -> Table:
    names = [name for name in variants[0].runs[0].settings if name not in ("env", "seed")]
    rows: list[list[Cell]] = [
        [name, *(" / ".join(sorted({run.settings[name] for run in v.runs})) for v in variants)]
        for name in names
    ]
    rows.sort(key=lambda row: len(set(row[1:])) == 1)
    caption = "Every setting that affects learning. Those that differ between variants come first."
    return Table("settings", "Settings", caption, ["Setting", *(v.label for v in variants)], rows)
