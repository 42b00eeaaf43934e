"""Decides which arrays are images, from their spaces. docs/python.md lists the rules."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dqn import _core

MIN_BYTE_IMAGE_SIDE = 8
_MIN_GRID_SIDE = 5
_MIN_FLOAT_MATRIX_SIDE = 25  # A smaller matrix that is not square is probably a table of features.
_MAX_FINITE_BOUND = 1e5  # Anything larger stands for infinity.
_MAX_CODE = 15
_CONVENTIONAL_BOUNDS = {(0, 1), (-1, 1), (0, 255)}

Bounds = tuple[list[float], list[float]]  # The low and the high value of each plane.


@dataclass
class Image:
    axes: str
    """One letter for each axis: F for stacked frames, C for channels, H and W."""
    bounds: Bounds | None
    """The values that map to 0 and 255. None if the values are bytes already."""
    has_small_codes: bool
    """A grid of integers that use only the lowest part of their declared range."""


def is_byte_box(space: Any) -> bool:
    return bool(space.dtype == np.uint8 and space.high.size and space.high.max() == 255)


def detect_image(space: Any, sample: NDArray[Any], stack_size: int | None) -> Image | None:
    """`sample` is a first observation. `stack_size` is that of a frame-stacking wrapper."""
    if (axes := _find_axes(space.shape, stack_size)) is None:
        return None
    height, width = (space.shape[axes.index(axis)] for axis in "HW")
    if min(height, width) < _MIN_GRID_SIDE:
        return None
    if not 0 < math.prod(space.shape) <= height * width * _core.MAX_PLANES:
        return None
    is_grid = height * width <= _core.MAX_GRID_AREA
    is_integer = space.dtype.kind in "biu"
    if is_byte_box(space) and min(height, width) >= MIN_BYTE_IMAGE_SIDE:
        return Image(axes, None, is_grid and 0 < sample.max() <= _MAX_CODE)
    if not is_grid and min(height, width) < MIN_BYTE_IMAGE_SIDE:
        return None
    if (bounds := _find_plane_bounds(space, axes)) is None:
        return None

    low, high = bounds
    span = max(high) - min(low)
    if is_integer and span <= 255:  # Bytes hold these exactly.
        peak = (float(sample.max()) - min(low)) * 255 / span
        return Image(axes, bounds, is_grid and 0 < peak <= _MAX_CODE)

    # Rounding to 256 levels would harm measurements, so these must clearly be pictures.
    is_conventional = set(zip(low, high, strict=True)) <= _CONVENTIONAL_BOUNDS
    is_square = height == width and height >= MIN_BYTE_IMAGE_SIDE
    if "C" in axes:
        is_grey_or_rgb = space.shape[axes.index("C")] in (1, 3)
        is_image = is_conventional or (not is_grid and (is_square or is_grey_or_rgb))
    elif is_conventional:
        is_image = is_square or min(height, width) >= _MIN_FLOAT_MATRIX_SIDE
    else:
        is_image = is_square and not is_grid
    return Image(axes, _correct_bounds(bounds, sample), False) if is_image else None


def _find_axes(shape: tuple[int, ...], stack_size: int | None) -> str | None:
    if shape and shape[0] == stack_size:
        frame_axes = _find_axes(shape[1:], None) if len(shape) <= 4 else None
        return frame_axes and "F" + frame_axes
    if len(shape) == 2:
        return "HW"
    if len(shape) == 3:
        first, middle, last = shape
        channels_first = first != middle and (middle == last or first < last)
        return "CHW" if channels_first else "HWC"
    if len(shape) == 4:
        layouts = ("FHWC", "FCHW", "HWFC")
        return max(layouts, key=lambda axes: min(shape[axes.index(axis)] for axis in "HW"))
    return None


def _find_plane_bounds(space: Any, axes: str) -> Bounds | None:
    """None if the bounds vary within a plane, as they do in a table of features."""
    spatial = (axes.index("H"), axes.index("W"))
    for bound in (space.low, space.high):
        if (bound.min(spatial) != bound.max(spatial)).any():
            return None
    low, high = (np.ravel(bound.min(spatial)).astype(float) for bound in (space.low, space.high))
    return low.tolist(), np.where(high > low, high, low + 1).tolist()


def _correct_bounds(bounds: Bounds, sample: NDArray[Any]) -> Bounds:
    """Replaces bounds that say nothing, or that the sample belies, with conventional ones.

    A wrong guess is not silent: the encoder refuses values outside the bounds.
    """
    low, high = bounds
    if max(map(abs, low + high)) > _MAX_FINITE_BOUND:
        guess = (-1 if sample.min() < 0 else 0, 255 if sample.max() > _MAX_CODE else 1)
    elif set(high) == {255} and 0 <= sample.min() <= sample.max() <= 1 and (sample % 1).any():
        guess = (0, 1)  # A wrapper divided by 255, and left the space as it was.
    else:
        return bounds
    return [guess[0]] * len(low), [guess[1]] * len(high)
