"""Training from Python. The trainer is the command's; this only passes things back and forth."""

import dataclasses
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dqn import _core
from dqn._job import Callback, Job, as_flags
from dqn._sources import Env
from dqn.errors import InputError
from dqn.policy import Policy, load
from dqn.rules import Exploration, Loss, call_exploration, call_loss


@dataclass
class Run:
    """What `dqn train --json` prints."""

    out: Path
    finished: bool
    """False if a callback stopped it."""
    steps: int
    frames: int
    updates: int
    games: int
    seconds: float
    steps_per_second: float
    score: float | None
    """The mean of the last 10 training games."""
    replay_bytes: int
    weights_hash: str
    device: str
    seed: int
    policy: Policy = dataclasses.field(repr=False)


def train(
    env: Env | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    callback: Callback | Sequence[Callback] = (),
    loss: str | Loss | None = None,
    custom_loss: Loss | None = None,
    explore: Exploration | None = None,
    progress: bool = True,
    **options: object,
) -> Run:
    """Trains an agent, or continues the run in `out`.

    `env` is what `dqn train` takes, or a function that makes a Gymnasium environment. `options`
    are those of `dqn options`, such as `steps`, `seed` and `preset`. Without `out`, a call that
    gives no `seed`, or that gives a function, always starts a new run.

    A callback gets each row of the metrics. It stops the run by returning False, or by raising.
    Either way, and on Ctrl-C, the run is saved first.

    `loss` is the name of one, or your own function. To give both, where the name says which
    outputs the network has, pass the function as `custom_loss`.
    """
    with Job([callback] if callable(callback) else callback, progress) as job:
        if callable(loss):
            if custom_loss is not None:
                raise InputError(
                    "loss and custom_loss are both functions; give one function, and to loss at "
                    "most the name of a built-in loss"
                )
            loss, custom_loss = None, loss
        flags = as_flags({**options, "loss": loss})
        if env is not None:
            flags["env"] = (
                os.fspath(env) if isinstance(env, os.PathLike) else job.sources.name_of(env)
            )
        if custom_loss is not None:
            flags["custom_loss"] = _name_of(custom_loss)
            job.loss = partial(call_loss, custom_loss)
        if explore is not None:
            flags["custom_exploration"] = _name_of(explore)
            job.explore = partial(call_exploration, explore)

        has_code = callable(env) or custom_loss is not None or explore is not None
        result = json.loads(_core.train(flags, config, out or "", has_code, job))
    job.finish()
    result |= {"out": Path(result["out"]), "policy": load(result["out"])}
    return Run(**{field.name: result[field.name] for field in dataclasses.fields(Run)})


def _name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)
