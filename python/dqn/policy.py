"""A trained agent: its Q-values, and an actor that plays with it."""

import contextlib
import json
import os
import tomllib
import weakref
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dqn import _core
from dqn._spaces import (
    MASK_KEY,
    Field,
    Reader,
    action_of,
    array_field,
    as_array,
    get_axes,
    holds_bytes,
    name_of,
    part_of,
    split_shape,
)
from dqn.errors import InputError


class Policy:
    def __init__(self, core: _core.Policy) -> None:
        self.core = core
        self.settings: dict[str, Any] = tomllib.loads(core.settings_toml())
        """The environment's and the network's options."""
        self.spaces: dict[str, Any] = json.loads(core.spaces_json())
        self.actions: list[str] = core.actions
        """Their names, in the order of the Q-values."""
        self.steps: int = core.steps
        """Of training."""

    def __reduce__(self) -> tuple[type["Policy"], tuple[_core.Policy]]:
        return Policy, (self.core,)

    def __repr__(self) -> str:
        return f"<dqn.Policy for {self.settings['env']}, after {self.steps} steps>"

    def q_values(self, states: Any) -> NDArray[np.float32]:
        """[state, action], for a batch of states as `prepare_inputs` takes them."""
        arrays = list(self.prepare_inputs(states).values())
        count = len(arrays[0])
        arrays = [as_array(*pair) for pair in zip(arrays, self.input_fields, strict=True)]
        return self.inference.q_values(arrays, count).reshape(count, len(self.actions))

    def prepare_inputs(self, states: Any) -> dict[str, NDArray[Any]]:
        """The inputs of an exported model, for a batch of states.

        A batch is [N, ...] of observations as the environment gives them, or [N, frames, ...] if
        the policy stacks frames. It may also have the model's `input_shapes` already, as do
        Atari's uint8 stacks, [N, 4, 84, 84]. A dict observation takes a dict of such batches.
        """
        inputs: dict[str, NDArray[Any]] = {}
        for index, field in enumerate(self.input_fields):
            name = input_name(field)
            is_flat = isinstance(states, Mapping) and name in states
            inputs[name] = self._prepare_input(
                index, states[name] if is_flat else part_of(states, field)
            )
        if len(set(lengths := [len(batch) for batch in inputs.values()])) > 1:
            raise InputError(f"the batches of {list(inputs)} have different lengths: {lengths}")
        return inputs

    def _prepare_input(self, index: int, batch: Any) -> NDArray[Any]:
        field, observed = self.input_fields[index], self.spaces["observation"][index]
        shape, observed_shape = self.input_shapes[input_name(field)], self._stack_shape(observed)
        if field is not observed:
            with contextlib.suppress(ValueError):  # as_array names a ragged batch below.
                batch = np.asarray(batch)
            if getattr(batch, "shape", ())[1:] == observed_shape != shape:
                planes = self.core.encode_images(index, as_array(batch, observed))
                return planes.reshape(len(batch), *shape)
        array = as_array(batch, field)
        if array.ndim == 0 or array.shape[1:] != shape:
            message = f"a batch of {name_of(field)} is {_format_batch(shape)}, not {[*array.shape]}"
            if observed_shape != shape:
                message += f"; before preprocessing it is {_format_batch(observed_shape)}"
            raise InputError(message)
        if field["kind"] == "discrete" and np.isfinite(array).all() and not (array % 1).any():
            return array.astype(np.int64)
        return array

    def _stack_shape(self, field: Field) -> tuple[int, ...]:
        frames, shape = self.core.stack_frames, field["items"]["shape"]
        return (frames, *shape) if frames > 1 else tuple(shape)

    @cached_property
    def input_shapes(self) -> dict[str, tuple[int, ...]]:
        """One state's inputs, by their names in an exported model."""
        shapes = {}
        for field in self.input_fields:
            shape = self._stack_shape(field)
            if holds_bytes(field):
                planes, *sides = field["items"]["shape"]
                shape = (self.core.stack_frames * planes, *sides)
            shapes[input_name(field)] = shape
        return shapes

    def actor(self) -> "Actor":
        """A new actor, with a frame stack of its own.

        The exception makes `policy.actor().act(observation)` work in a loop: if the previous actor
        was dropped after one action, and never reset, the new one continues its stack.
        """
        # Taken out first, so that two threads cannot both continue it.
        state = vars(self).pop("_latest_actor_state", None)
        is_dropped = state and state.owner() is None and state.call_count == 1 and state.is_started
        actor = Actor(self, state if is_dropped else None)
        self._latest_actor_state = actor._state
        return actor

    def tensors(self) -> dict[str, NDArray[np.float32]]:
        """The weights, named and laid out as in PyTorch."""
        return self.core.tensors()

    def save(self, path: str | os.PathLike[str]) -> None:
        self.core.save(path)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes an ONNX model that takes what `q_values` takes."""
        from dqn._export import export

        export(self, Path(path))

    @cached_property
    def inference(self) -> _core.Inference:
        spaces = {**self.spaces, "observation": self.input_fields}
        return _core.Inference(self.core, json.dumps(spaces))

    @cached_property
    def input_fields(self) -> list[Field]:
        """The observation's fields as the model takes them.

        An image is planes of bytes, as in a frame, unless it only needs scaling to become those.
        """
        frame, fields = self.core.frame, []
        for field in self.spaces["observation"]:
            if field["kind"] == "image":
                before, height, width, after = split_shape(field)
                sizes = dict(zip(get_axes(field), field["items"]["shape"], strict=True))
                to_grey = sizes.get("C") == 3 and self.settings["screen"] != "colour"
                if holds_bytes(field) or to_grey or (height, width) != (frame.height, frame.width):
                    planes = before * after // (3 if to_grey else 1)
                    field = array_field("image", (planes, frame.height, frame.width), field["path"])
                    field["channels_first"] = True
            fields.append(field)
        return fields


def _format_batch(shape: tuple[int, ...]) -> str:
    return f"[{', '.join(map(str, ('N', *shape)))}]"


def input_name(field: Field) -> str:
    return "/".join(field["path"]) or "states"


class _ActorState:
    def __init__(self, policy: _core.Policy, spaces: dict[str, Any]) -> None:
        self.owner: Callable[[], Actor | None] = lambda: None
        self.call_count = 0  # By the present owner.
        self.set_spaces(policy, spaces)

    def set_spaces(self, policy: _core.Policy, spaces: dict[str, Any]) -> None:
        self.core = _core.Actor(policy, json.dumps(spaces))
        self.reader = Reader(spaces)
        self.shape = tuple(spaces["observation"][0]["items"]["shape"])
        self.is_started = False


class Actor:
    """Plays greedily from an environment's own observations. It resizes and stacks them itself."""

    def __init__(self, policy: Policy, _state: _ActorState | None = None) -> None:
        self._policy = policy
        field, *others = policy.spaces["observation"]
        self._takes_any_image = holds_bytes(field) and not (
            others or field["path"] or "axes" in field
        )
        self._state = _state or _ActorState(policy.core, policy.spaces)
        self._state.owner, self._state.call_count = weakref.ref(self), 0

    def reset(self) -> None:
        """Call before each game."""
        self._state.core.reset()
        self._state.is_started = False
        self._state.call_count += 1

    def act(self, observation: Any, mask: Any = None) -> Any:
        """Returns an action as the environment takes it. `mask` is 1 for each that is allowed."""
        policy, state = self._policy, self._state
        may_change_shape = not state.is_started or state.call_count == 0
        if self._takes_any_image and may_change_shape and np.shape(observation) != state.shape:
            field = array_field("image", np.shape(observation))
            state.set_spaces(policy.core, {**policy.spaces, "observation": [field]})
        if mask is None and isinstance(observation, Mapping):
            mask = observation.get(MASK_KEY)
        index = state.core.act(
            state.reader.fields(observation), None if mask is None else state.reader.mask(mask)
        )
        state.is_started = True
        state.call_count += 1
        return action_of(policy.core.combination(index), policy.spaces["action"]["shape"])


def load(path: str | os.PathLike[str]) -> Policy:
    """Loads a policy file, or a run's latest policy."""
    return Policy(_core.Policy.load(path))


def as_policy(policy: Policy | str | os.PathLike[str]) -> Policy:
    return policy if isinstance(policy, Policy) else load(policy)
