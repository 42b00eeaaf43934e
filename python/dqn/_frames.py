"""States as C++ lays them out (base/batch.h), and frames as environments render them."""

import numpy as np
from numpy.typing import NDArray

from dqn import _core
from dqn.errors import InputError


class Frames:
    """A batch of states. The parts that the environment lacks are empty."""

    def __init__(self, data: NDArray[np.uint8], states: int, shape: _core.FrameShape) -> None:
        pixel_bytes = shape.planes * shape.height * shape.width
        mask_offset = pixel_bytes + 4 * shape.features
        frames = data.reshape(states, -1, mask_offset + shape.mask_bytes)
        planes = frames.shape[1] * shape.planes

        self.pixels = frames[..., :pixel_bytes].reshape(states, planes, shape.height, shape.width)
        """[state, frame and colour, y, x]"""
        features = np.ascontiguousarray(frames[..., pixel_bytes:mask_offset]).reshape(states, -1)
        self.features: NDArray[np.float32] = features.view(np.float32)
        """[state, frame and feature], before they are standardised."""
        self.mask: NDArray[np.bool_] = frames[:, -1, mask_offset:] != 0
        """[state, action]"""


def convert_to_rgb(picture: object) -> NDArray[np.uint8]:
    """Converts a rendered frame to [y, x, 3] bytes. Booleans and floats up to 1 are scaled."""
    pixels = np.atleast_3d(np.asarray(picture))
    if pixels.ndim != 3 or pixels.dtype.kind not in "biuf" or not 1 <= pixels.shape[2] <= 4:
        raise InputError(
            f"render() returned {pixels.dtype} values of shape {list(pixels.shape)}; expected "
            "numbers of shape [height, width] or [height, width, channels], with 1 to 4 channels"
        )
    pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., [0, 0, 0]]
    if pixels.dtype != np.uint8:
        is_integer = pixels.dtype.kind in "iu"
        pixels = np.nan_to_num(pixels.astype(np.float64))
        # Interpolation can overshoot 1 a little, and a 0 to 255 frame below 2 is black anyway.
        scale = 1 if is_integer or pixels.max(initial=0) >= 2 else 255
        pixels = np.rint(pixels.clip(0, 255 / scale) * scale)
    return np.ascontiguousarray(pixels, np.uint8)
