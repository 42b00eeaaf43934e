"""Where C++ gets Gymnasium's environments from: by id, or from a user's function."""

import contextlib
import difflib
import importlib
import json
import re
import signal
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from dqn import _core
from dqn._description import Description, check_env, describe_env
from dqn._instances import InstancePool, Lease
from dqn._players import iterate_layers
from dqn._signature import Construction, format_signature
from dqn.errors import ForcedStop, InputError

Env = str | Callable[[], Any]
_FUNCTION = "function:"


@dataclass
class _Source:
    pool: InstancePool
    description: Description
    signature: str


class Sources:
    """A context manager, which closes the instances that it has made.

    Without `keep_open`, it closes them whenever none is in use, for a job that only inspects them.
    """

    def __init__(self, render: bool = False, keep_open: bool = True) -> None:
        self._render = render
        self._keep_open = keep_open
        self._known: dict[str, _Source] = {}
        self._pools = contextlib.ExitStack()
        weakref.finalize(self, self._pools.close)
        if threading.current_thread() is threading.main_thread():
            signal.signal(_core.INTERRUPT_SIGNAL, _raise_forced_stop)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._pools.close()

    def name_of(self, env: Env) -> str:
        """The name under which C++ will ask for it."""
        if isinstance(env, str):
            return env
        if not callable(env) or (hasattr(env, "step") and not isinstance(env, type)):
            raise InputError(
                "give an id, or a function that makes the environment, such as "
                "lambda: gymnasium.make('CartPole-v1'). A run needs more than one instance"
            )
        pool = self._create_pool(env)
        first, second = Construction(env), Construction(env)
        made = pool.add_probe(first.make_env)
        check_env(made)
        # What differs in a second instance, or after a reset, is not part of the task.
        samples = [first.list_layers()]
        if format_signature(samples) and (other := pool.add_probe(second.make_env)) is not None:
            made = other
            samples.append(second.list_layers())
        description = describe_env(made)
        samples.append(first.list_layers())

        *_, base = made, *iterate_layers(made)
        base = getattr(made, "unwrapped", base)
        name = getattr(getattr(base, "spec", None), "id", None) or type(base).__name__
        # Wrappers may have changed it, so its id alone must never stand for it.
        name = _FUNCTION + re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[:100]
        self._known[name] = _Source(pool, description, format_signature(samples))
        return name

    def describe(self, name: str) -> str:
        """JSON for bindings/python_game.cc. Its `name` is spelt as it is registered."""
        if name not in self._known:
            name, make = self._find(name)
            if name not in self._known:
                pool = self._create_pool(make)
                made = pool.add_probe(make)
                check_env(made)
                self._known[name] = _Source(pool, describe_env(made), "")
                pool.trim()
        source = self._known[name]
        description = source.description
        return json.dumps(
            {
                "name": name,
                "signature": source.signature,
                "spaces": json.dumps(description.spaces[True]),
                "plain_spaces": json.dumps(description.spaces[False]),
                "is_stacked": description.is_stacked,
                "pixel_max": description.pixel_max or 0,
                "max_episode_steps": min(description.max_episode_steps or 0, 1 << 62),
            }
        )

    def get_render_fps(self, name: str) -> float | None:
        return self._known[name].description.render_fps if name in self._known else None

    def acquire(self, name: str, detect_images: bool, in_worker: bool) -> Lease:
        source = self._known[name]
        return source.pool.acquire(source.description.spaces[detect_images], in_worker)

    def _create_pool(self, make: Callable[[], Any]) -> InstancePool:
        pool = InstancePool(make, self._keep_open)
        self._pools.callback(pool.close)
        return pool

    def _find(self, typed: str) -> tuple[str, Callable[[], Any]]:
        import gymnasium

        if typed.startswith(_FUNCTION):
            raise InputError(f"{typed} was made by a function; give that function again, in Python")
        module, colon, env_id = typed.rpartition(":")
        try:
            if module:
                importlib.import_module(module)
        except ModuleNotFoundError as error:
            raise InputError(f"cannot find the environment {typed!r}: {error}") from None
        if env_id not in gymnasium.registry:
            spellings = {known.casefold(): known for known in gymnasium.registry}
            if env_id.casefold() not in spellings:
                nearest = ", ".join(module + colon + match for match in _find_nearest_ids(env_id))
                raise InputError(
                    f"cannot find the environment {typed!r}{nearest and f'; nearest: {nearest}'}. "
                    "If a module registers it, give it as MODULE:ID"
                )
            env_id = spellings[env_id.casefold()]
        return module + colon + env_id, partial(_make_registered, env_id, self._render)


def _find_nearest_ids(env_id: str) -> list[str]:
    import gymnasium

    importlib.import_module("ale_py")  # Registers Atari's ids.
    spellings = {
        known.casefold(): known
        for known, spec in gymnasium.registry.items()
        if not isinstance(spec.kwargs.get("frameskip"), tuple)  # dqn has no random frame skip.
    }
    return [spellings[match] for match in difflib.get_close_matches(env_id.casefold(), spellings)]


def _make_registered(env_id: str, render: bool) -> Any:
    import gymnasium

    try:
        env = gymnasium.make(env_id, disable_env_checker=True)
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        raise InputError(f"cannot make {env_id}: {error}") from None
    if not (render and "rgb_array" in env.metadata.get("render_modes", ())):
        return env
    env.close()
    return gymnasium.make(env_id, disable_env_checker=True, render_mode="rgb_array")


def _raise_forced_stop(*_: object) -> None:
    """Handles the signal with which base/stop_signals.cc interrupts a hung call."""
    if signal_number := _core.get_forced_stop_signal():
        raise ForcedStop(signal_number)
