"""Aggregates over games and seeds, as Agarwal et al. (2021) define them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dqn import _core

Scores = NDArray[np.float64]  # [..., seed, game]


class Estimate(NamedTuple):
    value: float
    low: float | None = None  # A 95% interval, if there is more than one seed.
    high: float | None = None


def mean(scores: Scores) -> Any:
    return scores.mean((-2, -1))


def median(scores: Scores) -> Any:
    """Of the games' means."""
    return np.median(scores.mean(-2), -1)


def iqm(scores: Scores) -> Any:
    """The mean of the middle half of all runs."""
    ranked = np.sort(scores.reshape(*scores.shape[:-2], -1))
    cut = ranked.shape[-1] // 4
    return ranked[..., cut : ranked.shape[-1] - cut].mean(-1)


AGGREGATES: dict[str, Callable[[Scores], Any]] = {"Mean": mean, "Median": median, "IQM": iqm}


def aggregate(scores: Scores, resamples: int = 10_000) -> dict[str, Estimate]:
    """With percentile intervals from a stratified bootstrap: each game's seeds are redrawn."""
    seeds, games = scores.shape
    if seeds == 1:
        return {name: Estimate(float(rule(scores))) for name, rule in AGGREGATES.items()}
    rng = np.random.default_rng(0)
    drawn: dict[str, list[Any]] = {name: [] for name in AGGREGATES}
    for _ in range(resamples // 100):  # In parts, to bound the memory.
        redrawn = scores[rng.integers(seeds, size=(100, seeds, games)), np.arange(games)]
        for name, rule in AGGREGATES.items():
            drawn[name].append(rule(redrawn))
    return {
        name: Estimate(float(rule(scores)), *np.percentile(drawn[name], [2.5, 97.5]).tolist())
        for name, rule in AGGREGATES.items()
    }


def normalized(score: Any, baseline: tuple[float, float]) -> Any:
    """In percent: 0 at random play, and 100 at the human's score."""
    random, human = baseline
    return 100 * (score - random) / (human - random)


_ATARI5 = {
    "battle_zone": 0.3820,
    "double_dunk": 0.0679,
    "name_this_game": 0.3108,
    "phoenix": 0.1241,
    "qbert": 0.0805,
}


def atari5(scores: Mapping[str, float]) -> float | None:
    """Aitchison et al. (2023): the median over 57 games, in percent, estimated from five."""
    if not _ATARI5.keys() <= scores.keys():
        return None
    baselines = _core.baselines("rainbow2018")
    baselines["double_dunk"] = (-18.55, baselines["double_dunk"][1])  # They fitted it unrounded.
    logs = (
        weight * np.log10(1 + max(normalized(scores[game], baselines[game]), 0))
        for game, weight in _ATARI5.items()
    )
    return float(10 ** sum(logs) - 1)
