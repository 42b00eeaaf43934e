"""Finding runs, and reading what a report needs of each."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dqn import _core
from dqn.errors import InputError
from dqn.report import published

Curve = tuple[NDArray[np.float64], NDArray[np.float64]]
_POINTS = 100
_SCORE_GAMES = 10
_LIMITS = {"steps", "minutes", "stop_at_score"}
# Stored runs of `rainbow` lack the preset's evaluation noise, which does not affect learning.
_NEUTRAL_CHANGES = _LIMITS | {"noisy_evaluation"}
_SWEEP_FORMAT_VERSIONS = (1, 2)
_MAX_SIGNATURE_LABEL_LENGTH = 24


@dataclass
class Run:
    path: Path
    name: str
    variant: str | None = None  # Its name in a sweep that has variants.
    game: str = ""  # The environment's label, which tells apart environments of one name.
    signature: str | None = ""  # Its arguments and wrappers; None if the run did not record them.
    seed: str = ""
    started: bool = False
    state: str = "not_started"  # As in status.json.
    cause: str = ""  # Of a divergence or a failure.
    failure_path: Path | None = None  # Where a sweep records a failure that the trainer could not.
    has_best_policy: bool = False  # Whether a periodic evaluation has chosen one.
    log_problems: list[str] = field(default_factory=list)
    steps: int = 0
    seconds: float = 0
    settings: dict[str, str] = field(default_factory=dict)
    changes: dict[str, str] = field(default_factory=dict)  # The settings that are not the preset's.
    curves: dict[str, Curve] = field(default_factory=dict)
    reproduction: published.Reproduction | None = None  # Of its game and its preset.
    training: float | None = None
    evaluations: dict[str, Any] = field(default_factory=dict)  # "final" and "best", if stored.

    @property
    def finished(self) -> bool:
        return self.state == "finished"

    def score(self, which: str) -> float | None:
        if which == "training":
            return self.training
        return float(self.evaluations[which]["mean"]) if which in self.evaluations else None

    def read_evaluations(self) -> None:
        for which in ("final", "best") if self.has_best_policy else ("final",):
            if text := _core.stored_score(self.path, which):
                self.evaluations[which] = json.loads(text)


def is_default_mode(settings: Mapping[str, str]) -> bool:
    """Whether the Atari mode and difficulty are those of the published and the human scores."""
    return (settings["mode"], settings["difficulty"]) == ("-1", "0")


def _means_by(bins: NDArray[np.intp], x: NDArray[np.float64], y: NDArray[np.float64]) -> Curve:
    counts = np.bincount(bins)
    used = counts > 0
    return np.bincount(bins, x)[used] / counts[used], np.bincount(bins, y)[used] / counts[used]


def _thinned(x: NDArray[np.float64], y: NDArray[np.float64]) -> Curve:
    """The means over equal stretches of x."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    if len(x) <= _POINTS:
        return x, y
    return _means_by((x.clip(0) * (_POINTS / (x.max() * (1 + 1e-9) + 1e-9))).astype(int), x, y)


def _running_score(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """A run's score after each game."""
    sums = np.convolve(scores, np.ones(_SCORE_GAMES))[: len(scores)] if len(scores) else scores
    return sums / np.minimum(np.arange(1, len(scores) + 1), _SCORE_GAMES)


def _read_log(run: Run, log_name: str, columns: list[str]) -> list[NDArray[np.float64]]:
    """A missing log has no rows, and is recorded in `run.log_problems`."""
    path = run.path / log_name
    if path.exists() and path.stat().st_size > 0:
        return _core.read_log(path, columns)
    run.log_problems.append(f"{log_name} is missing or empty")
    return [np.empty(0) for _ in columns]


def _measured_like(reproduction: published.Reproduction, run: Run) -> Curve:
    """The run's scores, of the same kind and over the same steps as the published ones."""
    log_name = "episodes.csv" if reproduction.in_training else "evaluations.csv"
    x, y = _read_log(run, log_name, ["step", "score"])
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    if reproduction.in_training:
        points = np.searchsorted(reproduction.steps, x) + 1
        x, y = _means_by(points, points.astype(np.float64) * published.REPRODUCTION_EVERY_STEPS, y)
    covered = (x >= reproduction.steps[0]) & (x <= min(run.steps, reproduction.steps[-1]))
    return _thinned(x[covered], y[covered])


def _set_beside_reproductions(runs: list[Run]) -> None:
    """A run with other settings than its preset's is there only to be compared with one without."""
    unchanged = {
        (r.settings["preset"], r.game) for r in runs if r.changes.keys() <= _NEUTRAL_CHANGES
    }
    for run in runs:
        key = run.settings["preset"], run.game
        if key in unchanged and key in published.reproductions() and is_default_mode(run.settings):
            run.reproduction = published.reproductions()[key]
            run.curves["reproduction"] = _measured_like(run.reproduction, run)


def _label_environments(runs: list[Run]) -> None:
    """Extends `game` where one name stands for environments with different signatures."""
    signatures_by_name = defaultdict(set)
    for run in runs:
        signatures_by_name[run.game].add(run.signature or "")
    for run in runs:
        signatures = sorted(signatures_by_name[run.game])
        if len(signatures) == 1 or not run.signature:
            continue
        # A title omits what precedes a colon, which is a module's name.
        is_short = all(len(s) <= _MAX_SIGNATURE_LABEL_LENGTH and ":" not in s for s in signatures)
        number = signatures.index(run.signature) + 1
        run.game += f" ({run.signature})" if is_short else f" #{number}"


def _is_started_run(directory: Path) -> bool:
    evidence = ("status.json", "episodes.csv", "metrics.csv", "policy.safetensors")
    return (directory / "config.toml").is_file() and any(
        (directory / name).is_file() for name in evidence
    )


def _read_settings(run: Run) -> None:
    settings, preset = _core.run_settings(run.path)
    signature = settings.pop("env_signature")
    run.settings = settings
    run.signature = None if signature == _core.UNKNOWN_SIGNATURE else signature
    run.game, run.seed = (
        Path(settings["env"]).stem if settings["env"][:1] == "/" else settings["env"],
        settings["seed"],
    )
    own = ("env", "seed", "preset")
    run.changes = {k: v for k, v in settings.items() if v != preset[k] and k not in own}


def _read_curves(run: Run) -> None:
    steps, seconds, scores = _read_log(run, "episodes.csv", ["step", "seconds", "score"])
    is_scored = np.isfinite(scores)
    # A row with neither seconds nor a score holds only a user's note.
    if unscored_count := np.count_nonzero(~is_scored & np.isfinite(seconds)):
        run.log_problems.append(f"episodes.csv has no score in {unscored_count} of its rows")
    if untimed_count := np.count_nonzero(is_scored & ~np.isfinite(seconds)):
        run.log_problems.append(f"episodes.csv has no seconds in {untimed_count} of its rows")
    scores = scores[is_scored]
    running = _running_score(scores)
    run.training = float(scores[-_SCORE_GAMES:].mean()) if len(scores) else None

    logged = _read_log(run, "metrics.csv", ["step", "seconds", "held_out_q"])
    run.curves = {
        "steps": _thinned(steps[is_scored], running),
        "time": _thinned(seconds[is_scored], running),
        "value": _thinned(logged[0], logged[2]),
    }
    steps = np.append(steps[is_scored], logged[0][np.isfinite(logged[1])])
    seconds = np.append(seconds, logged[1])
    run.steps = int(steps.max(initial=run.steps))
    run.seconds = float(seconds[np.isfinite(seconds)].max(initial=run.seconds))


def _read_started_run(run: Run) -> None:
    run.started = True
    _read_settings(run)
    status = json.loads(_core.run_status(run.path))
    run.state, run.cause = status["state"], status["cause"]
    run.steps, run.seconds = status["step"], status["seconds"] or 0
    run.has_best_policy = status["best_step"] > 0
    _read_curves(run)
    run.read_evaluations()


def _read(run: Run) -> None:
    if _is_started_run(run.path):
        _read_started_run(run)
    if run.state in ("not_started", "stopped") and run.failure_path and run.failure_path.is_file():
        run.state, run.cause = "failed", run.failure_path.read_text(errors="replace").strip()


def _sweep_runs(folder: Path) -> list[Run]:
    manifest = folder / "sweep.json"
    try:
        listing = json.loads(manifest.read_bytes())
        if listing["format_version"] not in _SWEEP_FORMAT_VERSIONS:
            raise ValueError(f"it has format version {listing['format_version']}")
        has_variants = any(e["variant"] != "default" for e in listing["runs"])
        return [
            Run(
                folder / e["path"],
                f"{e['variant']} / {e['game']} / seed {e['seed']}",
                e["variant"] if has_variants else None,
                e["game"],
                str(e["seed"]),
                failure_path=folder / "logs" / f"{e['path'].removeprefix('runs/')}.failed",
            )
            for e in listing["runs"]
        ]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"cannot read {manifest}: {error}") from None


def _find(folder: Path, depth: int = 0) -> list[Run]:
    if (folder / "sweep.json").is_file():
        return _sweep_runs(folder)
    if _is_started_run(folder):
        return [Run(folder, folder.resolve().name)]
    inside = sorted(folder.iterdir()) if folder.is_dir() and depth < 3 else []
    return [run for child in inside for run in _find(child, depth + 1)]


def read_runs(paths: Iterable[Path]) -> list[Run]:
    """Each path is a run, a sweep, or a folder of those. A sweep's missing runs are included."""
    runs: dict[Path, Run] = {}
    for path in paths:
        if not (found := _find(path)):
            raise InputError(f"there is no run or sweep in {path}")
        for run in found:
            runs.setdefault(run.path.resolve(), run)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(_read, runs.values()))
    if not any(run.started for run in runs.values()):
        raise InputError("none of the runs has started")
    started = [run for run in runs.values() if run.started]
    _label_environments(started)
    _set_beside_reproductions(started)
    return list(runs.values())
