"""The instances of one environment that a job uses.

They stay open until the job ends, since close() may shut down something that they all need, such
as pygame. If no second instance can be made, evaluation borrows the one that trains.
"""

import contextlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dqn import _core
from dqn._players import Player, Seen, Stepped, iterate_layers
from dqn._worker import Generator, Worker, find_generators
from dqn.errors import ForcedStop, describe


@dataclass(eq=False)
class _Slot:
    instance: Player | Worker
    lease_count: int = 0
    owner: "Lease | None" = None  # Whose episode the instance is in.


class InstancePool:
    def __init__(self, make: Callable[[], Any], keep_open: bool) -> None:
        """Without `keep_open`, the instances are closed whenever none is in use."""
        self._make = make
        self._keep_open = keep_open
        self._slots: list[_Slot] = []
        self._limit_reason = ""  # Why there can be no more instances.
        self._generators: list[Generator] = []

    def add_probe(self, make: Callable[[], Any]) -> Any:
        """Makes an idle instance in this process, and returns its environment, or None."""
        slot = self._add_slot(lambda: Player(make()))
        return slot.instance.env if slot and isinstance(slot.instance, Player) else None

    def acquire(self, spaces: dict[str, Any], in_worker: bool) -> "Lease":
        kind = Worker if in_worker else Player
        if not all(isinstance(slot.instance, kind) for slot in self._slots):
            self._close_if_unused()  # A worker would inherit whatever a probe holds.
        idle = [s for s in self._slots if s.lease_count == 0 and isinstance(s.instance, kind)]
        create = self._start_worker if in_worker else lambda: Player(self._make())
        slot = idle[-1] if idle else self._add_slot(create)
        if slot is None:
            return Lease(self, self._slots[0], self._limit_reason)
        slot.instance.set_spaces(spaces)
        return Lease(self, slot, "")

    def trim(self) -> None:
        """Call when an instance has become idle."""
        if _core.get_forced_stop_signal():  # Now, while a close() that hangs is still interrupted.
            with contextlib.suppress(ForcedStop):
                self._close_if_unused()
        elif not self._keep_open:
            self._close_if_unused()

    def close(self) -> None:
        slots, self._slots, self._limit_reason = self._slots, [], ""
        with contextlib.ExitStack() as stack:  # Closes them all, even if one raises.
            for slot in slots:
                stack.callback(_close_instance, slot.instance)

    def _close_if_unused(self) -> None:
        if not any(slot.lease_count for slot in self._slots):
            self.close()

    def _start_worker(self) -> Worker:
        self._generators = self._generators or find_generators()
        return Worker(self._make, len(self._slots), self._generators)

    def _add_slot(self, create: Callable[[], Player | Worker]) -> _Slot | None:
        """None if there is an instance already, and no independent one can be made."""
        if self._limit_reason:
            return None
        try:
            instance = create()
        except Exception as error:
            if not self._slots:
                raise
            number = len(self._slots) + 1
            self._limit_reason = f"making instance {number} failed: {describe(error)}"
            return None
        used = {id(layer) for slot in self._slots for layer in _list_layers(slot.instance)}
        if shared := [layer for layer in _list_layers(instance) if id(layer) in used]:
            self._limit_reason = (
                f"the function returns the same {type(shared[-1]).__name__} object on every call, "
                "where it should construct a new one"
            )
            return None
        self._slots.append(_Slot(instance))
        return self._slots[-1]


def _list_layers(instance: Player | Worker) -> list[Any]:
    if isinstance(instance, Worker):
        return []
    return [*iterate_layers(instance.env), getattr(instance.env, "unwrapped", instance.env)]


def _close_instance(instance: Player | Worker) -> None:
    try:
        instance.close()
    except Exception as error:  # The job's result, or its own error, matters more.
        warnings.warn(f"close() failed: {describe(error)}", RuntimeWarning, stacklevel=1)


class Lease:
    """One user of an instance, as C++ sees it (bindings/python_game.cc).

    If another lease has used the instance in between, the episode is replayed from its seed.
    """

    def __init__(self, pool: InstancePool, slot: _Slot, sharing_reason: str) -> None:
        self.sharing_reason = sharing_reason
        """Why it has no instance of its own. Empty if it has."""
        self._pool, self._slot = pool, slot
        self._seed = 0
        self._actions: list[int] = []
        self._latest: Seen | Stepped = [], None
        self._is_lost = False
        slot.lease_count += 1

    def reset(self, seed: int) -> Seen:
        self._take_instance()
        self._seed, self._actions, self._is_lost = seed, [], False
        self._latest = result = self._slot.instance.reset(seed)
        return result

    def begin_step(self, index: int) -> None:
        if self._restore_episode():
            self._slot.instance.begin_step(index)

    def step(self, index: int) -> Stepped | None:
        """None if the episode could not be restored."""
        if not self._restore_episode():
            return None
        self._actions.append(index)
        self._latest = result = self._slot.instance.step(index)
        return result

    def render(self) -> Any:
        return self._slot.instance.render() if self._restore_episode() else None

    def close(self) -> None:
        self._slot.lease_count -= 1
        if self._slot.owner is self:
            self._slot.owner = None
        self._pool.trim()

    def _take_instance(self) -> None:
        owner, self._slot.owner = self._slot.owner, self
        if owner is not None and owner is not self:
            # An environment may write each observation into the same array.
            owner._latest = [field.copy() for field in owner._latest[0]], owner._latest[1]

    def _restore_episode(self) -> bool:
        if self._slot.owner is not self and not self._is_lost:
            self._take_instance()
            self._is_lost = not self._replay_episode()
        return not self._is_lost

    def _replay_episode(self) -> bool:
        """Returns whether the episode came out as before."""
        instance = self._slot.instance
        fields, mask = instance.reset(self._seed)
        for index in self._actions:
            if mask is not None and not mask[index]:
                return False
            fields, mask, _, terminated, truncated = instance.step(index)
            if terminated or truncated:
                return False
        actual: list[Any] = [*fields, mask]
        expected: list[Any] = [*self._latest[0], self._latest[1]]
        return all(map(np.array_equal, actual, expected))
