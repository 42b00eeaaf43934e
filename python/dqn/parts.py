"""The Atari environments and the replay, for use in your own training loop."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dqn import _core
from dqn._job import as_flags
from dqn.errors import InputError

Bytes = NDArray[np.uint8]
_TERMINAL, _TRUNCATED = 1, 2  # As EpisodeEnd.


class Step(NamedTuple):
    """What one step of each environment led to."""

    states: Bytes
    """[env, frame, y, x]. After an episode's end, the first state of the next."""
    rewards: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    final_frames: Bytes
    """[truncated env, y, x]: the frame at which each of those was cut off."""
    scores: list[float]
    """Of the whole games that ended, unclipped."""


class AtariEnvs:
    """Games that step side by side in C++, with the papers' preprocessing. They reset themselves.

    `options` are those of `dqn options` for the environment, the training games and the stack,
    and `seed` and `threads`. The defaults are the Nature paper's.
    """

    def __init__(self, game: str, envs: int = 1, **options: object) -> None:
        self._core = _core.Envs(as_flags({**options, "env": game, "envs": envs}))
        self.actions: list[str] = self._core.actions()

    @property
    def states(self) -> Bytes:
        return self._core.states()

    def step(self, actions: ArrayLike) -> Step:
        rewards, ends, final_frames, scores = self._core.step(_whole(actions).tolist())
        states = self.states
        final_frames = final_frames.reshape(-1, *states.shape[2:])
        return Step(states, rewards, ends == _TERMINAL, ends == _TRUNCATED, final_frames, scores)


class Sample(NamedTuple):
    states: Bytes
    actions: NDArray[np.int64]
    rewards: NDArray[np.float32]
    """Summed over n steps, with discounts."""
    discounts: NDArray[np.float32]
    """Multiplies the next state's value; 0 after a terminal."""
    next_states: Bytes


class Replay:
    """Stores each frame once, compressed, and builds stacks and n-step returns when sampled.

    `options` are `gamma`, `n_step`, `stack_frames`, `stack_padding` and `seed`.
    """

    def __init__(
        self,
        capacity: int,
        envs: int = 1,
        frame_shape: tuple[int, int] = (84, 84),
        **options: object,
    ) -> None:
        self._core = _core.Replay(
            as_flags({**options, "replay_capacity": capacity}), envs, *frame_shape
        )
        self._shape = (envs, *frame_shape)

    def __len__(self) -> int:
        return self._core.size()

    @property
    def nbytes(self) -> int:
        return self._core.bytes()

    def add(
        self,
        states: Bytes,
        actions: ArrayLike,
        rewards: ArrayLike,
        terminated: ArrayLike,
        truncated: ArrayLike,
        final_frames: Bytes | None = None,
    ) -> None:
        """Adds one step of each environment. `states` are the stacks that were acted in."""
        envs, *frame = self._shape
        if states.dtype != np.uint8 or states.ndim != 4 or states[:, -1].shape != self._shape:
            raise InputError(f"states must be uint8, [{envs}, frames, {frame[0]}, {frame[1]}]")
        actions, rewards = _whole(actions), np.ascontiguousarray(rewards, np.float32)
        terminated, truncated = np.ravel(terminated), np.ravel(truncated)
        if any(values.shape != (envs,) for values in (actions, rewards, terminated, truncated)):
            raise InputError(f"give {envs} actions, rewards and ends")
        if (
            actions.min() < 0
            or actions.max() >= _core.MAX_ACTIONS
            or not np.isfinite(rewards).all()
        ):
            raise InputError(
                f"actions must be from 0 to {_core.MAX_ACTIONS - 1}, and rewards finite"
            )
        ends = np.where(terminated, _TERMINAL, np.where(truncated, _TRUNCATED, 0)).astype(np.uint8)
        if final_frames is None:
            final_frames = np.zeros((0, *frame), np.uint8)
        if final_frames.dtype != np.uint8 or final_frames.shape != (
            sum(ends == _TRUNCATED),
            *frame,
        ):
            raise InputError(
                "final_frames must hold a uint8 frame for each episode that was truncated"
            )
        frames = np.ascontiguousarray(states[:, -1])
        self._core.add(frames, actions, rewards, ends, np.ascontiguousarray(final_frames))

    def sample(self, batch_size: int) -> Sample:
        """Draws uniformly, with replacement."""
        return Sample(*self._core.sample(batch_size))


def _whole(actions: ArrayLike) -> NDArray[np.int64]:
    values = np.ravel(actions)
    if values.dtype.kind not in "iu":
        raise InputError(f"actions must be whole numbers, not {values.dtype}")
    return values.astype(np.int64)
