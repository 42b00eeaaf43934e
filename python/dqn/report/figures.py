"""A report's figures, drawn with Matplotlib."""

import io
import math
import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from dqn import _core
from dqn.report import published
from dqn.report.groups import Group, Variant
from dqn.report.runs import Run
from dqn.report.statistics import normalized

# Okabe and Ito's, which colour-blind readers can tell apart.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333"]
_GREY = "#8a919a"  # For published results.
_DASHES = ["solid", "dashed", "dotted"]
_PANEL = (3.3, 2.4)  # Inches.
STYLE: Any = {
    "axes.edgecolor": "#8a919a",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 8.5,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "dqn",
    "text.parse_math": False,
}


@dataclass(frozen=True)
class CurveKind:
    key: str  # In Run.curves.
    title: str
    y_label: str
    caption: str


_BANDS = "Thin lines are seeds, the thick line their mean, and the band one standard deviation."
CURVE_KINDS = [
    CurveKind(
        "steps",
        "Learning curves, by steps",
        "training score",
        f"The mean of the last 10 training games, with exploration. {_BANDS}",
    ),
    CurveKind(
        "time",
        "Learning curves, by time",
        "training score",
        "The same games, by each run's own clock.",
    ),
    CurveKind(
        "value",
        "Average max-Q on held-out states",
        "mean of max Q",
        "As in Figure 2 of Mnih et al. (2013). "
        "The states come from random play that no agent learns from.",
    ),
    CurveKind(
        "reproduction",
        "Curves beside other reproductions",
        "score",
        "The lines are these runs. The grey band spans another implementation's seeds.",
    ),
]


def look_of(index: int) -> tuple[str, Any]:
    """A variant's colour and dash."""
    return _COLOURS[index % len(_COLOURS)], _DASHES[index // len(_COLOURS) % len(_DASHES)]


def _short(value: float, digits: int = 6) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1e12:
            return f"{value / size:.{digits}g}{suffix}"
    text = f"{value:.{digits}g}"
    if 0 < abs(value) < 1e-3:
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        text = f"{float(mantissa):.{digits}g}e{int(exponent)}"
    return text


def _format_tick(axis: Axis, value: float, _position: object = None) -> str:
    """With the digits that tell the axis's ticks apart, whatever the unit of the scores."""
    span = np.ptp(axis.get_view_interval())
    if abs(value) < 1e-9 * span:  # A zero, with the rounding error of the tick's position.
        return "0"
    return _short(value, max(6, math.ceil(math.log10(abs(value) / span)) + 3))


def _runs_by_game(variants: list[Variant], kind: CurveKind) -> dict[str, dict[int, list[Run]]]:
    """Those with such a curve: by game, and then by the variant's index."""
    found: dict[str, dict[int, list[Run]]] = {}
    for index, variant in enumerate(variants):
        for game, runs in variant.runs_with_curve(kind.key).items():
            # Each preset has its own band, and so its own panel.
            preset = f", {runs[0].settings['preset']}" if kind.key == "reproduction" else ""
            found.setdefault(game + preset, {})[index] = runs
    return dict(sorted(found.items()))


def _new_panel(figure: Figure, column: int = 0, row: int = 0) -> Axes:
    """Rows count from the bottom. A fixed layout is several times faster than a fitted one."""
    width, height = figure.get_size_inches()
    left, bottom = column * _PANEL[0] + 0.62, row * _PANEL[1] + 0.45
    axes = figure.add_axes((left / width, bottom / height, 2.5 / width, 1.65 / height))
    for axis, place in ((axes.xaxis, (0.5, -0.16)), (axes.yaxis, (-0.17, 0.5))):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(FuncFormatter(partial(_format_tick, axis)))
        axis.set_label_coords(*place)
    axes.grid(axis="y", color="#e6e8eb", linewidth=0.6)
    axes.set_axisbelow(True)
    return axes


def _draw_curves(axes: Axes, game: str, kind: CurveKind, by_variant: dict[int, list[Run]]) -> None:
    everything = [run.curves[kind.key] for runs in by_variant.values() for run in runs]
    longest, shown = max(x[-1] for x, _ in everything), [y for _, y in everything]
    unit, x_label = 1, "steps"
    if kind.key == "time":
        unit, x_label = (
            (3600, "hours")
            if longest > 7200
            else (60, "minutes")
            if longest > 180
            else (1, "seconds")
        )
    first_run = next(iter(by_variant.values()))[0]
    theirs = first_run.reproduction if kind.key == "reproduction" else None
    for index, runs in by_variant.items():
        colour, dash = look_of(index)
        curves = [run.curves[kind.key] for run in runs]
        x, mean = curves[0]
        if len(curves) > 1:
            seeds = np.concatenate([np.append(curve, [[np.nan]] * 2, 1) for curve in curves], 1)
            axes.plot(seeds[0] / unit, seeds[1], color=colour, linewidth=0.5, alpha=0.45)
            # The mean is drawn only where every seed has a value.
            start, end = max(x[0] for x, _ in curves), min(x[-1] for x, _ in curves)
            x = np.linspace(start, end, 100 if end > start else 0)
            ys = np.array([np.interp(x, *curve) for curve in curves])
            mean, spread = ys.mean(0), ys.std(0, ddof=1)
            if theirs is None:
                band = mean - spread, mean + spread
                axes.fill_between(x / unit, *band, color=colour, alpha=0.16, linewidth=0)
        axes.plot(
            x / unit,
            mean,
            color=colour,
            linestyle=dash,
            linewidth=1.6,
            marker="." if len(x) < 3 else "",
        )
    if theirs:
        x = theirs.steps[theirs.steps <= longest]
        axes.fill_between(x, *theirs.at(x), color=_GREY, alpha=0.3, linewidth=0, zorder=0)
        shown.extend(theirs.at(x))
    values = np.concatenate(shown)
    low, high = values.min(), values.max()
    margin = 0.06 * (high - low) or min(abs(high), 1) or 1
    axes.set(xlim=(0, 1.02 * longest / unit or 1), ylim=(low - margin, high + margin))
    axes.set(title=game.rpartition(":")[2], xlabel=x_label, ylabel=kind.y_label)


def as_svg(figure: Figure) -> str:
    """For a page: no prologue, no fixed size, no ids that would clash, and shorter numbers."""
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    svg = text.getvalue()
    svg = re.sub(r' width="[\d.]+pt" height="[\d.]+pt"', "", svg[svg.index("<svg") :], count=1)
    svg = re.sub(r'<g id="[^"]*"', "<g", svg).replace(
        "'DejaVu Sans'", "'DejaVu Sans', Verdana, sans-serif"
    )
    return re.sub(r' d="[^"]*"', lambda path: re.sub(r"(\.\d)\d+|\s(?=\s)", r"\1", path[0]), svg)


def curve_panels(variants: list[Variant], kind: CurveKind) -> list[str]:
    """One SVG for each game, so that the page can wrap them to any width."""
    figure = Figure(_PANEL)
    axes, panels = _new_panel(figure), []
    for game, runs in _runs_by_game(variants, kind).items():
        _draw_curves(axes, game, kind, runs)
        panels.append(as_svg(figure))
        for artist in [*axes.lines, *axes.collections]:
            artist.remove()
    return panels


def curve_sheet(variants: list[Variant], kind: CurveKind) -> Figure:
    """The same panels as one figure, for a paper."""
    games = _runs_by_game(variants, kind)
    columns = min(len(games), 4 if len(games) <= 16 else 6)
    rows = math.ceil(len(games) / columns)
    legend_columns = columns if max(len(variant.label) for variant in variants) < 40 else 1
    legend_height = 0.15 + 0.19 * math.ceil(len(variants) / legend_columns)
    figure = Figure((columns * _PANEL[0], rows * _PANEL[1] + legend_height))
    for place, (game, runs) in enumerate(games.items()):
        _draw_curves(
            _new_panel(figure, place % columns, rows - 1 - place // columns), game, kind, runs
        )
    keys = [
        Line2D([], [], color=look_of(i)[0], linestyle=look_of(i)[1]) for i in range(len(variants))
    ]
    figure.legend(
        keys,
        [variant.label for variant in variants],
        loc="upper left",
        ncols=legend_columns,
        frameon=False,
    )
    return figure


def _mean_budget(runs: list[Run]) -> str:
    means = np.mean([(run.steps, run.seconds / 60) for run in runs], 0)
    steps, minutes = (_short(float(f"{mean:.2g}")) for mean in means)
    return f"{steps} steps in {minutes} min a run"


def human_normalized_bars(groups: list[Group], variants: list[Variant]) -> Figure | None:
    """Figure 3 of Mnih et al. (2015). Each variant, and the paper, has a panel of its own."""
    colours = {
        run.path: look_of(i)[0] for i, variant in enumerate(variants) for run in variant.runs
    }
    panels = []
    for group in groups:
        percents = {
            g: normalized(s, group.baselines[g])
            for g, s in group.means.items()
            if g in group.baselines
        }
        title = f"{group.label[:34]}\n{_mean_budget(group.runs)}\nprotocol {group.protocol.name}"
        if percents:
            panels.append((title, percents, colours[group.runs[0].path]))
    if not panels:
        return None
    order = {
        game: percent for _, percents, _ in reversed(panels) for game, percent in percents.items()
    }
    games = sorted(order, key=order.__getitem__)
    baselines, paper = _core.baselines("nature2015"), published.nature2015()["DQN"]
    if theirs := {
        game: normalized(paper[game], baselines[game]) for game in games if game in paper
    }:
        title = "DQN, Mnih et al. (2015)\n50M steps a run\nprotocol nature2015"
        panels.append((title, theirs, _GREY))

    width, height = 1.6 + 2.9 * len(panels), 1.3 + 0.2 * max(len(games), 2)
    figure = Figure((width, height))
    everything = [percent for _, percents, _ in panels for percent in percents.values()]
    for place, (title, percents, colour) in enumerate(panels):
        axes = figure.add_axes(
            ((1.5 + 2.9 * place) / width, 0.55 / height, 2.6 / width, 1 - 1.2 / height)
        )
        rows = [games.index(game) for game in percents]
        axes.barh(rows, list(percents.values()), 0.72, color=colour)
        for row, percent in zip(rows, percents.values(), strict=True):
            axes.annotate(
                f"{percent:,.0f}%",
                (max(percent, 0), row),
                (3, 0),
                textcoords="offset points",
                va="center",
                size=7.5,
            )
        axes.axvline(100, color="#333333", linewidth=0.6, linestyle="dotted", zorder=0)
        axes.set_xscale("symlog", linthresh=100, linscale=1.5)
        ticks = [
            tick for tick in (0, 50, 100, 1000, 10_000) if tick <= max(100, 3 * max(everything))
        ]
        axes.set_xticks(ticks, [_short(tick) for tick in ticks])
        axes.set_yticks(*((range(len(games)), games) if place == 0 else ([], [])))
        axes.minorticks_off()
        axes.set(
            xlim=(1.1 * min(0, *everything), 4 * max(40, *everything)),
            ylim=(-0.7, len(games) - 0.3),
        )
        axes.set_xlabel("% of human; logarithmic above 100")
        axes.set_title(title, size=8.5)
    return figure


def styled() -> Any:
    return matplotlib.rc_context(STYLE)
