"""Which runs may be pooled: those with the same settings, scored in the same way."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dqn import _core
from dqn.report.runs import Run, is_default_mode
from dqn.report.statistics import Scores, normalized

_PROTOCOL_FACTS = (
    "epsilon",
    "noop_max_frames",
    "max_game_frames",
    "sticky_actions",
    "full_actions",
    "mode",
    "difficulty",
)


@dataclass(frozen=True)
class Protocol:
    name: str
    facts: tuple[tuple[str, str], ...]
    # Set only if it is not the training run's, which may differ between the games of one variant.
    frame_skip: str | None = None

    def __str__(self) -> str:
        facts = [*self.facts, *([("frame_skip", self.frame_skip)] if self.frame_skip else [])]
        return f"{self.name} ({', '.join(f'{name} {value}' for name, value in facts)})"

    @property
    def has_default_mode(self) -> bool:
        return is_default_mode(dict(self.facts))


@dataclass
class Variant:
    label: str
    runs: list[Run]

    def runs_with_curve(self, key: str) -> dict[str, list[Run]]:
        """By game."""
        found = defaultdict(list)
        for run in self.runs:
            if key in run.curves and len(run.curves[key][0]):
                found[run.game].append(run)
        return found


@dataclass
class Group:
    """A variant's runs that have a score under one protocol."""

    label: str
    protocol: Protocol
    runs: list[Run] = field(default_factory=list)
    scores: dict[str, list[float]] = field(default_factory=dict)  # By game.
    best_episodes: dict[str, list[float]] = field(default_factory=dict)  # Of an evaluation.

    @cached_property
    def baselines(self) -> dict[str, tuple[float, float]]:
        return _core.baselines(self.protocol.name) if self.protocol.has_default_mode else {}

    @property
    def means(self) -> dict[str, float]:
        return {game: float(np.mean(scores)) for game, scores in self.scores.items()}

    @property
    def complete_games(self) -> list[str]:
        """Those with a human score, and with as many seeds as any other."""
        counts = {game: len(s) for game, s in self.scores.items() if game in self.baselines}
        return sorted(game for game, count in counts.items() if count == max(counts.values()))

    def normalized_scores(self) -> Scores:
        return np.array(
            [normalized(np.array(self.scores[g]), self.baselines[g]) for g in self.complete_games]
        ).T


def variants_of(runs: list[Run]) -> list[Variant]:
    pooled = defaultdict(list)
    for run in runs:
        if run.started:
            pooled[run.variant, run.settings["preset"], tuple(run.changes.items())].append(run)
    variants = [Variant(name or preset, members) for (name, preset, _), members in pooled.items()]

    # Variants that share a name are told apart by the settings in which they differ.
    namesakes = defaultdict(list)
    for variant in variants:
        namesakes[variant.label].append(variant)
    for group in namesakes.values():
        settings = [variant.runs[0].settings for variant in group]
        changed = sorted(
            {"preset", *(name for variant in group for name in variant.runs[0].changes)}
        )
        differing = [name for name in changed if len({own[name] for own in settings}) > 1]
        for variant, own in zip(group, settings, strict=True):
            variant.label += "".join(f", {name} {own[name]}" for name in differing)
    return variants


def _protocol_of(run: Run, which: str) -> Protocol:
    if which == "training":
        facts = tuple((name, run.settings[name]) for name in _PROTOCOL_FACTS[1:])
        return Protocol(run.settings["eval_protocol"], (("epsilon", "as in training"), *facts))
    result = run.evaluations[which]
    facts = tuple((name, str(result[name]).lower()) for name in _PROTOCOL_FACTS)
    frame_skip = str(result["frame_skip"])
    is_overridden = result["rom_md5"] and frame_skip != run.settings["frame_skip"]
    return Protocol(result["protocol"], facts, frame_skip if is_overridden else None)


def groups_of(variants: list[Variant], which: str) -> list[Group]:
    """Unfinished runs count only in a variant that has no finished one."""
    groups = []
    for variant in variants:
        by_protocol: dict[Protocol, Group] = {}
        for run in [run for run in variant.runs if run.finished] or variant.runs:
            if (score := run.score(which)) is not None:
                protocol = _protocol_of(run, which)
                group = by_protocol.setdefault(protocol, Group(variant.label, protocol))
                group.runs.append(run)
                group.scores.setdefault(run.game, []).append(score)
                if which in run.evaluations:
                    best = float(max(run.evaluations[which]["scores"]))
                    group.best_episodes.setdefault(run.game, []).append(best)
        for group in by_protocol.values():
            if len(by_protocol) > 1:
                group.label += f", under {group.protocol}"
            groups.append(group)
    return groups


def _some(names: list[str]) -> str:
    return "; ".join(names[:12]) + (f"; and {len(names) - 12} more" if len(names) > 12 else "")


def warnings_about(
    runs: list[Run], variants: list[Variant], groups: list[Group], which: str
) -> list[str]:
    started = [run for run in runs if run.started]
    counted = {run.path for group in groups for run in group.runs}
    unfinished = [run for run in started if run.state in ("running", "stopped")]
    lists = {
        **{
            f"{state.capitalize()} runs, {usage}": [
                f"{run.name}, at step {run.steps:,} ({run.cause})"
                for run in runs
                if run.state == state and (run.path in counted) == is_counted
            ]
            for state in ("diverged", "failed")
            for is_counted, usage in [
                (False, "left out of the comparisons"),
                (True, "shown with their last scores"),
            ]
        },
        "Missing runs, which have not started": [
            run.name for run in runs if run.state == "not_started"
        ],
        "Unfinished runs, left out of the comparisons": [
            r.name for r in unfinished if r.path not in counted
        ],
        "Unfinished runs, shown with their scores so far": [
            r.name for r in unfinished if r.path in counted
        ],
        f"Runs with no {which} score": [
            r.name for r in started if r.finished and r.score(which) is None
        ],
        "Runs with no periodic evaluation, and so no best policy": [
            run.name for run in started if which == "best" and not run.has_best_policy
        ],
        "Incomplete logs": [
            f"{run.name}: {problem}"
            for run in started
            for problem in dict.fromkeys(run.log_problems)
        ],
        "Runs that did not record their environment's arguments, which may therefore differ": [
            run.name for run in started if run.signature is None and len(started) > 1
        ],
        "Scores of another Atari mode or difficulty, to which no published score applies": [
            group.label for group in groups if not group.protocol.has_default_mode
        ],
        "Games that are missing seeds, and are left out of the aggregates": [
            f"{game} in {group.label}"
            for group in groups
            for game in sorted(
                group.scores.keys() & group.baselines.keys() - set(group.complete_games)
            )
        ],
        "Seeds that appear twice, and so are not independent": [
            f"{game}, seed {seed}, in {variant.label}"
            for variant in variants
            for (game, seed), count in Counter((run.game, run.seed) for run in variant.runs).items()
            if count > 1
        ],
    }
    warnings = [f"{title}: {_some(names)}." for title, names in lists.items() if names]
    if len({group.protocol for group in groups}) > 1:
        warnings.insert(
            0,
            "Mixed protocols: these scores were not all measured in the same way. "
            "They are never pooled, and should not be compared. See Protocols below.",
        )
    if len({tuple(group.complete_games) for group in groups if group.complete_games}) > 1:
        warnings.append("The aggregates are over different games, so they should not be compared.")
    return warnings
