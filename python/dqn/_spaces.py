"""Gymnasium's spaces as the library describes them (env/spaces.h), and data as it takes them."""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dqn._images import MIN_BYTE_IMAGE_SIDE, Image, is_byte_box
from dqn.errors import InputError

Field = dict[str, Any]
MASK_KEY = "action_mask"


def _choices(space: Any) -> dict[str, list[int]] | None:
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        sizes, starts = np.asarray(space.n), np.asarray(space.start)
    elif isinstance(space, spaces.MultiDiscrete):
        sizes, starts = space.nvec, space.start
    elif isinstance(space, spaces.MultiBinary):
        sizes, starts = np.full(space.shape, 2), np.zeros(space.shape, int)
    else:
        return None
    flat = {"sizes": sizes.ravel().tolist(), "starts": starts.ravel().tolist()}
    return {"shape": list(sizes.shape), **flat}


def describe_action(space: Any) -> dict[str, list[int]]:
    if choices := _choices(space):
        return choices
    reason = "are continuous" if hasattr(space, "low") else "are of a kind that dqn does not take"
    raise InputError(
        f"the actions, {space}, {reason}. Q-learning compares the values of all actions, so it "
        "needs Discrete, MultiDiscrete or MultiBinary; a wrapper can offer a few chosen ones"
    )


def array_field(kind: str, shape: tuple[int, ...], path: tuple[str, ...] = ()) -> Field:
    items = {"shape": list(shape), "sizes": [], "starts": []}
    channels_first = kind == "image" and len(shape) == 3 and shape[0] < shape[2]
    return {"path": list(path), "kind": kind, "items": items, "channels_first": channels_first}


def flatten_space(space: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yields the path and the space of each field."""
    from gymnasium import spaces

    if not isinstance(space, spaces.Dict | spaces.Tuple):
        yield path, space
        return
    named: Any = space.spaces if isinstance(space, spaces.Dict) else dict(enumerate(space.spaces))
    for key in sorted(named, key=str):  # The order in which they were listed must not matter.
        if (*path, key) != (MASK_KEY,):
            yield from flatten_space(named[key], (*path, str(key)))


def describe_field(space: Any, path: tuple[str, ...]) -> Field:
    """The field as it is without `detect_images`: only a single frame of bytes is an image."""
    from gymnasium import spaces

    if isinstance(space, spaces.Box):
        is_image = (
            is_byte_box(space)
            and len(space.shape) in (2, 3)
            and sorted(space.shape)[-2] >= MIN_BYTE_IMAGE_SIDE
        )
        return array_field("image" if is_image else "vector", space.shape, path)
    if isinstance(space, spaces.MultiBinary):
        return array_field("vector", space.shape, path)
    if choices := _choices(space):
        return {**array_field("discrete", (), path), "items": choices}
    is_text = isinstance(space, spaces.Text) or np.dtype(space.dtype).kind == "U"
    raise InputError(
        f"{name_of({'path': path})} is a {type(space).__name__} space"
        f"{', which holds text' if is_text else ''}; dqn takes Box, Discrete, MultiDiscrete and "
        "MultiBinary. Encode it as one of those with an ObservationWrapper"
        + (", or drop it with gymnasium.wrappers.FilterObservation" if path else "")
    )


def describe_image(image: Image, shape: tuple[int, ...], path: tuple[str, ...]) -> Field:
    field = array_field("image", shape, path)
    field["channels_first"] = image.axes in ("CHW", "FHW")
    # Checkpoints compare descriptions as text, so `axes` is given only where it adds something.
    if len(shape) == 4 or (image.axes == "FHW" and shape[0] == 3):
        field["axes"] = image.axes
    if image.bounds:
        field["low"], field["high"] = image.bounds
    return field


def get_axes(image: Field) -> str:
    if len(image["items"]["shape"]) == 2:
        return "HW"
    return str(image.get("axes", "CHW" if image["channels_first"] else "HWC"))


def split_shape(image: Field) -> tuple[int, int, int, int]:
    """The number of planes before the spatial axes, the height, the width, and the planes after."""
    shape, index = image["items"]["shape"], get_axes(image).index("H")
    return math.prod(shape[:index]), shape[index], shape[index + 1], math.prod(shape[index + 2 :])


def holds_bytes(field: Field) -> bool:
    return field["kind"] == "image" and "low" not in field


def name_of(field: Field) -> str:
    return "observation" + "".join(f"[{key!r}]" for key in field["path"])


def part_of(observation: Any, field: Field) -> Any:
    try:
        for key in field["path"]:
            by_name = isinstance(observation, Mapping) and key in observation
            observation = observation[key if by_name else int(key)]
    except (LookupError, TypeError, ValueError):
        raise InputError(f"{name_of(field)} is missing") from None
    return observation


def as_array(value: Any, field: Field) -> NDArray[Any]:
    """Bytes for an image without bounds, and floats for the rest."""
    try:
        if not holds_bytes(field):
            return np.asarray(value, np.float32, order="C")
        pixels = np.asarray(value, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name_of(field)} is not an array of numbers") from None
    if pixels.dtype != np.uint8:
        raise InputError(f"{name_of(field)} is {pixels.dtype}, and its space is uint8")
    return pixels


class Reader:
    """Turns observations into lists of arrays. C++ checks the values."""

    def __init__(self, spaces: dict[str, Any]) -> None:
        self._fields = [(field, tuple(field["items"]["shape"])) for field in spaces["observation"]]
        self._action_sizes: list[int] = spaces["action"]["sizes"]

    def fields(self, observation: Any) -> list[NDArray[Any]]:
        arrays = []
        for field, shape in self._fields:
            array = as_array(part_of(observation, field) if field["path"] else observation, field)
            if array.shape != shape:
                raise InputError(f"{name_of(field)} has shape {array.shape}, and its space {shape}")
            arrays.append(array)
        return arrays

    def mask(self, mask: Any) -> NDArray[np.uint8]:
        """Takes one item for each value of each part of an action, or else one for each action."""
        sizes = self._action_sizes
        in_parts = isinstance(mask, tuple | list) and len(mask) == len(sizes) and np.ndim(mask[0])
        flat = np.concatenate(mask) if in_parts else np.ravel(mask)
        if flat.dtype.kind not in "biuf" or not ((flat == 0) | (flat == 1)).all():
            raise InputError("the action mask must hold only 0 and 1")
        if len(flat) == sum(sizes) and len(sizes) > 1 and (in_parts or np.ndim(mask) == 1):
            if not in_parts and len(flat) == np.prod(sizes):
                raise InputError(
                    "this action mask could be by part or by combination; give a tuple with a "
                    f"mask for each part, or an array of shape {tuple(sizes)}"
                )
            parts = np.split(flat, np.cumsum(sizes[:-1], dtype=int))
            flat = functools.reduce(np.multiply.outer, parts).ravel()
        return flat.astype(np.uint8)


def action_of(values: list[int], shape: list[int]) -> int | NDArray[np.int64]:
    """An action as its environment takes it."""
    return np.array(values, np.int64).reshape(shape) if shape else values[0]
