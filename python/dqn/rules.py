"""What your own loss and exploration rule are given. docs/extending.md has examples."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dqn import _core
from dqn._frames import Frames
from dqn.errors import Error, InputError

Floats = NDArray[np.float32]


class Batch:
    """One update's transitions, and the networks' outputs for them. Valid only during the call.

    Outputs are [transition, action], or [transition, action, atom] if the run's `loss` option
    gives an action several. All but the first four attributes are worked out when first read.
    """

    def __init__(
        self,
        columns: Floats,
        actions: int,
        frame: _core.FrameShape,
        atoms: Callable[[bool, bool], Floats],
        states: Callable[[bool], NDArray[np.uint8]],
    ) -> None:
        action, reward, discount, weight = columns.reshape(-1, 4).T.copy()
        self.actions: NDArray[np.int64] = action.astype(np.int64)
        self.rewards: Floats = reward
        """Summed over n steps, with discounts."""
        self.discounts: Floats = discount
        """Multiplies the next state's value: gamma to the n, or 0 after a terminal."""
        self.weights: Floats = weight
        """Prioritised replay's importance weights, or 1."""
        self._action_count = actions
        self._frame = frame
        self._atoms = atoms
        self._states = states

    @cached_property
    def q(self) -> Floats:
        """The online network on the states. The gradient is taken with respect to this."""
        return self._outputs(next_states=False, target=False)

    @cached_property
    def target_q(self) -> Floats:
        return self._outputs(next_states=False, target=True)

    @cached_property
    def next_q(self) -> Floats:
        return self._outputs(next_states=True, target=False)

    @cached_property
    def next_target_q(self) -> Floats:
        return self._outputs(next_states=True, target=True)

    @cached_property
    def states(self) -> Frames:
        return self._read_frames(next_states=False)

    @cached_property
    def next_states(self) -> Frames:
        return self._read_frames(next_states=True)

    def _read_frames(self, next_states: bool) -> Frames:
        """Read-only, since the networks have already seen them and would miss a change."""
        frames = Frames(self._states(next_states), len(self.actions), self._frame)
        for array in (frames.pixels, frames.features, frames.mask):
            array.flags.writeable = False
        return frames

    def _outputs(self, next_states: bool, target: bool) -> Floats:
        values = self._atoms(next_states, target).reshape(len(self.actions), self._action_count, -1)
        return values[..., 0] if values.shape[2] == 1 else values

    def _expire(self) -> None:
        """The functions from C++ point into its stack."""

        def too_late(*_args: bool) -> Any:
            raise Error("a batch can be read only while the loss is being called")

        self._atoms = self._states = too_late


@dataclass
class Choice:
    """One step's decision, for all environments."""

    q: Floats
    """[environment, action]"""
    mask: NDArray[np.bool_]
    """The same shape: whether each action is allowed."""
    step: int
    epsilon: float
    """What the run's schedule says for this step."""
    seed: int

    @cached_property
    def rng(self) -> np.random.Generator:
        """Follows from the run's seed and the step, so a rule that uses it resumes exactly."""
        return np.random.default_rng(self.seed)


Loss = Callable[[Batch], ArrayLike | tuple[ArrayLike, ArrayLike]]
Exploration = Callable[[Choice], ArrayLike]


def call_loss(loss: Loss, *parts: Any) -> tuple[Floats, Floats]:
    batch = Batch(*parts)
    try:
        result = loss(batch)
        shape = batch.q.shape
    finally:
        batch._expire()
    gradient, losses = result if isinstance(result, tuple) else (result, ())
    gradient = np.ascontiguousarray(gradient, np.float32)
    if gradient.shape != shape:
        raise InputError(f"its gradient has shape {gradient.shape}, and batch.q {shape}")
    return gradient, np.ascontiguousarray(losses, np.float32)


def call_exploration(
    explore: Exploration, q: Floats, mask: NDArray[np.uint8], envs: int, *rest: Any
) -> list[int]:
    actions = np.asarray(explore(Choice(q.reshape(envs, -1), mask.reshape(envs, -1) != 0, *rest)))
    if actions.dtype.kind not in "iu":
        raise InputError(f"it gave {actions.dtype} values, and actions are whole numbers")
    return [int(action) for action in actions.flat]
