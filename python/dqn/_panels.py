"""The parts of a video frame, drawn with Pillow."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Box = tuple[int, int, int, int]  # Left, top, right, bottom.
Colour = tuple[int, int, int]

PAPER: Colour = (255, 255, 255)
INK: Colour = (28, 32, 38)
MUTED: Colour = (104, 112, 122)
RULE: Colour = (208, 213, 219)
BAR: Colour = (158, 186, 214)
CHOSEN: Colour = (213, 94, 0)
LINE: Colour = (0, 114, 178)
GLOW: Colour = (0, 235, 255)


@cache
def _font(size: int) -> Any:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)


@lru_cache(4096)
def _lettering(text: str, size: int) -> Image.Image:
    mask = Image.new("L", (int(_font(size).getlength(text)) + 2, size + size // 3))
    ImageDraw.Draw(mask).text((0, 0), text, 255, _font(size))
    return mask


def write(
    page: Image.Image,
    at: tuple[int, int],
    text: str,
    size: int = 12,
    colour: Colour = INK,
    right: bool = False,
) -> None:
    mask = _lettering(text, size)
    page.paste(colour, (at[0] - (mask.width if right else 0), at[1]), mask)


def _number(value: float) -> str:
    if value != 0 and not 0.01 <= abs(value) < 1e5:
        return f"{value:.1e}".replace("e-0", "e-").replace("e+0", "e")
    return f"{value:.2f}" if abs(value) < 100 else f"{value:.0f}"


def action_values(
    page: Image.Image, box: Box, names: Sequence[str], q: NDArray[Any], chosen: int, reach: float
) -> None:
    """Bars from the mean, since the values are close together. `reach` is a full bar's length."""
    left, top, right, bottom = box
    write(page, (left, top), "Action values, as bars from their mean", colour=MUTED)
    top += 20
    rows = (bottom - top) // 13
    shown = (
        sorted({chosen, *np.argsort(-q)[: rows - 1].tolist()}) if len(q) > rows else range(len(q))
    )
    pitch = min(26, (bottom - top) // len(shown))
    size = min(12, pitch - 2)
    start, end = left + 112, right - 48
    middle, mean, draw = (start + end) // 2, float(q.mean()), ImageDraw.Draw(page)
    for row, action in enumerate(shown):
        y = top + row * pitch
        ink = CHOSEN if action == chosen else INK
        tip = middle + (float(q[action]) - mean) / reach * (end - middle)
        bar = (min(middle, tip), y + 2, max(middle, tip), y + size + 1)
        draw.rectangle(bar, CHOSEN if action == chosen else BAR)
        write(page, (left, y), names[action][:16], size, ink)
        write(page, (right, y), _number(q[action]), size, ink, right=True)
    draw.line((middle, top, middle, top + (len(shown) - 1) * pitch + size + 3), MUTED)


def value_trace(
    page: Image.Image, box: Box, values: Sequence[float], rewarded: Sequence[bool], span: int
) -> None:
    """The best action's value over the last `span` steps. A dot marks a reward."""
    left, top, right, bottom = box
    write(page, (left, top), "Value of the state; dots are rewards", colour=MUTED)
    left, top, bottom = left + 40, top + 24, bottom - 16
    low, high = min(values), max(values)
    high = max(high, low + (0.02 * min(abs(low), 1) or 0.02), math.nextafter(low, math.inf))
    draw = ImageDraw.Draw(page)
    for y, value in ((top, high), (bottom, low)):
        draw.line((left, y, right, y), RULE)
        write(page, (left - 4, y - 7), _number(value), 11, MUTED, right=True)
    write(page, (left, bottom + 3), f"{span} steps ago", 11, MUTED)
    write(page, (right, bottom + 3), "now", 11, MUTED, right=True)
    xs = right - np.arange(len(values))[::-1] * (right - left) / span
    ys = bottom - (np.array(values) - low) / (high - low) * (bottom - top)
    draw.line(np.stack([xs, ys], 1).ravel().tolist(), LINE, 2)
    if not all(rewarded):
        for x, y in zip(xs[list(rewarded)], ys[list(rewarded)], strict=True):
            draw.ellipse((x - 3, y - 3, x + 3, y + 3), CHOSEN)


def glow(screen: Image.Image, saliency: NDArray[Any], rows: tuple[float, float]) -> None:
    """`saliency` is from 0 to 1. `rows` is the share of the screen's height that the agent sees."""
    top, bottom = (round(edge * screen.height) for edge in rows)
    mask = Image.fromarray((190 * saliency**1.5).astype(np.uint8))
    screen.paste(
        GLOW, (0, top), mask.resize((screen.width, bottom - top), Image.Resampling.BICUBIC)
    )
