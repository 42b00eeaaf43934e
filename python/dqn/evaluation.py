"""Scoring a policy, as `dqn eval` does."""

import json
import os
from dataclasses import dataclass
from typing import Any

from dqn import _core
from dqn._job import Job, as_flags
from dqn._sources import Env
from dqn.errors import Error
from dqn.policy import Policy, as_policy
from dqn.training import Run

PolicySource = Policy | Run | str | os.PathLike[str]


@dataclass
class Evaluation:
    scores: list[float]
    """One for each whole game, unclipped."""
    mean: float
    human_normalized: float | None
    """In percent, where the protocol has a human score for the game."""
    protocol: str
    details: dict[str, Any]
    """All that `dqn eval --json` prints."""


def resolve_policy(source: PolicySource) -> Policy:
    """A `Run` or a run's directory stands for its final policy."""
    return source.policy if isinstance(source, Run) else as_policy(source)


def evaluate(policy: PolicySource, env: Env | None = None, **options: object) -> Evaluation:
    """Plays whole games. `policy` may also be a `Run`, its directory, a policy file, or "random".

    `env` defaults to the one that the policy names. `options` are the flags of `dqn eval`, such as
    `episodes`, `protocol`, `epsilon` and `seed`.
    """
    with Job() as job:
        flags = as_flags({**options, "env": None if env is None else job.sources.name_of(env)})
        core = None if policy == "random" else resolve_policy(policy).core
        text = _core.evaluate(core, flags, job)
    job.finish()
    if text is None:
        raise Error("a signal stopped the evaluation")
    result = json.loads(text)
    normalized = result["human_normalized"]
    return Evaluation(result["scores"], result["mean"], normalized, result["protocol"], result)
