"""`dqn explain`: one picture of what a network has learnt, after Zeiler and Fergus (2014)."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import NDArray

from dqn import _core
from dqn._files import staged
from dqn._frames import Frames
from dqn._job import as_flags
from dqn._sources import Env, Sources
from dqn.errors import InputError
from dqn.evaluation import PolicySource, resolve_policy
from dqn.policy import Policy

Array = NDArray[Any]
_STATES, _STEPS_PER_STATE = 400, 3
_MOST_UNITS = 64


@dataclass
class _Section:
    title: str
    note: str
    picture: Array  # RGB, from 0 to 1.


def _mosaic(tiles: Array, columns: int, gap: int = 1) -> Array:
    """[tile, y, x, colour] to one picture, with white between the tiles."""
    count, height, width, _ = tiles.shape
    rows = math.ceil(count / columns)
    padded = np.pad(
        tiles, [(0, rows * columns - count), (0, gap), (0, gap), (0, 0)], constant_values=1
    )
    grid = padded.reshape(rows, columns, height + gap, width + gap, 3).transpose(0, 2, 1, 3, 4)
    return grid.reshape(rows * (height + gap), -1, 3)[:-gap, :-gap]


def _signed(values: Array) -> Array:
    return np.asarray(colormaps["RdBu_r"](0.5 + values / (2 * abs(values).max() + 1e-30)))[..., :3]


def _strength(values: Array) -> Array:
    return np.asarray(colormaps["magma"](values / (values.max() + 1e-30)))[..., :3]


def _play(policy: Policy, flags: dict[str, str], sources: Sources) -> Array:
    states: list[Array] = []
    game = _core.Playback(policy.core, {"episodes": str(_STATES), **flags}, sources)
    for index in range(game.episode_count):
        game.start_episode(index)
        while not game.over and len(states) < _STATES:
            states.append(game.state())
            for _ in range(_STEPS_PER_STATE):
                if not game.over:
                    game.step()
        if len(states) == _STATES:
            break
    return np.stack(states)


def _activations(policy: Policy, states: Array, index: int) -> Array:
    """[state, y, x, unit]"""
    height, width = policy.core.layers()[index].output
    parts = [
        policy.inference.activations(states[i : i + 32], index) for i in range(0, len(states), 32)
    ]
    return np.concatenate(parts).reshape(len(states), height, width, -1)


def _as_pictures(pixels: Array, planes: int) -> Array:
    """A colour state shows its newest frame. A grey one shows time as colour, tinting motion."""
    last = pixels.shape[1] - 1
    channels = [last - 2, last - 1, last] if planes == 3 else [last, last // 2, 0]
    return pixels[:, channels].transpose(0, 2, 3, 1) / 255


def _filters(weights: Array) -> _Section:
    shown = weights[:_MOST_UNITS, -12:]
    filters = np.stack([_mosaic(_signed(planes), len(planes)) for planes in shown])
    note = "Each group is one filter, oldest frame first. Red excites, and blue inhibits."
    return _Section("First-layer filters", note, _mosaic(filters, max(2, 16 // shown.shape[1]), 3))


def _best_patches(activations: Array, pictures: Array, first: int, stride: int, side: int) -> Array:
    """For each unit, four patches that excite it most, no two of them alike."""
    margin = side + abs(first)
    padded = np.pad(pictures, [(0, 0), (margin, margin), (margin, margin), (0, 0)])
    units = []
    for unit in range(min(activations.shape[3], _MOST_UNITS)):
        maps = activations[..., unit].reshape(len(pictures), -1)
        patches: list[Array] = []
        for state in np.argsort(-maps.max(1), kind="stable"):
            if len(patches) == 4 or maps[state].max() == 0:
                break
            y, x = (
                margin + first + stride * i
                for i in divmod(maps[state].argmax(), activations.shape[2])
            )
            patch = padded[state, y : y + side, x : x + side]
            if not any(np.array_equal(patch, other) for other in patches):
                patches.append(patch)
        patches += [np.full((side, side, 3), 0.93)] * (4 - len(patches))
        units.append(_mosaic(np.stack(patches), 2))
    return _mosaic(np.stack(units), 8 if len(units) <= 32 else 11, max(3, side // 5))


def _convolutional(policy: Policy, states: Array) -> list[_Section]:
    tensors, frame = policy.tensors(), policy.core.frame
    pictures = _as_pictures(Frames(states, len(states), frame).pixels, frame.planes).astype(
        np.float32
    )
    hidden = [_activations(policy, states, i) for i in range(len(policy.core.layers()) - 1)]
    # The state to which the last hidden layer answers most strongly.
    shown = int(hidden[-1].reshape(len(states), -1).std(1).argmax())
    maps, patches = [], []
    first, stride, side = 0, 1, 1  # An output's window on the frame: its start, step and size.
    for index, (layer, activations) in enumerate(zip(policy.core.layers(), hidden, strict=False)):
        if layer.dense:
            units = activations.reshape(len(states), -1)
            liveliest = np.argsort(-units.std(0), kind="stable")[:20]
            note = "For the 20 units that vary most, the state that excites each most."
            best = _mosaic(pictures[units[:, liveliest].argmax(0)], 10, 4)
            patches.append(_Section(f"What excites {layer.name}", note, best))
            break
        first -= layer.padding[0] // 2 * stride
        side += (tensors[f"{layer.name}.weight"].shape[-1] - 1) * stride
        stride *= layer.stride
        tiles = np.stack(
            [_strength(unit) for unit in activations[shown].transpose(2, 0, 1)[:_MOST_UNITS]]
        )
        note = "One tile for each unit, on the state above; each has its own scale."
        maps.append(
            _Section(
                f"Feature maps of {layer.name}",
                note,
                _mosaic(tiles, 16),
            )
        )
        if index > 0:
            note = "Each unit's four best patches. What moves goes from blue to red."
            patches.append(
                _Section(
                    f"What excites {layer.name}",
                    note,
                    _best_patches(activations, pictures, first, stride, side),
                )
            )

    stack = Frames(states[shown], 1, frame).pixels[0, -12:] / 255
    frames = (
        stack.reshape(-1, 3, *stack.shape[1:]).transpose(0, 2, 3, 1)
        if frame.planes == 3
        else np.stack([stack] * 3, -1)
    )
    state = _Section(
        "One state", "Its frames, oldest first.", _mosaic(frames, max(len(frames), 7), 4)
    )
    return [_filters(tensors["conv1.weight"]), state, *maps, *patches]


def _dense(policy: Policy, states: Array) -> list[_Section]:
    layers = policy.core.layers()
    weights = policy.tensors()[f"{layers[0].name}.weight"][:512, :512]
    note = "A column for each unit, and a row for each input. Red excites, and blue inhibits."
    sections = [_Section("First-layer weights", note, _signed(weights.T))]
    for index, layer in enumerate(layers[:-1]):
        units = _activations(policy, states, index).reshape(len(states), -1)[:, :128]
        note = "A row for each unit, over the states that were played; each has its own scale."
        sections.append(
            _Section(
                f"Activity of {layer.name}", note, np.stack([_strength(unit) for unit in units.T])
            )
        )
    return sections


def _figure(title: str, sections: list[_Section]) -> Figure:
    width, margin, heading = 11.0, 0.3, 0.62  # Inches.
    inner = width - 2 * margin
    sizes = [(inner, inner * s.picture.shape[0] / s.picture.shape[1]) for s in sections]
    sizes = [(w * min(1, 5 / h), min(h, 5)) for w, h in sizes]
    height = 0.75 + sum(heading + h for _, h in sizes)
    figure = Figure((width, height), dpi=160)

    def text(y: float, words: str, **style: Any) -> None:
        figure.text(margin / width, y / height, words, parse_math=False, **style)

    top = height - 0.45
    text(top + 0.05, title, size=15, weight="bold")
    for section, (w, h) in zip(sections, sizes, strict=True):
        text(top - 0.33, section.title, size=11.5, weight="bold")
        text(top - 0.53, section.note, size=9, color="#555c66")
        top -= heading + h
        axes = figure.add_axes((margin / width, top / height, w / width, h / height))
        axes.imshow(section.picture, interpolation="nearest", aspect="auto")
        axes.set_axis_off()
    return figure


def explain(
    policy: PolicySource,
    out: str | os.PathLike[str],
    env: Env | None = None,
    **options: object,
) -> None:
    """The states are from the games of `dqn.evaluate`, with the same `env` and `options`."""
    policy = resolve_policy(policy)
    if policy.core.linear:
        raise InputError("a sarsa policy has no network to explain")
    with Sources() as sources, staged(Path(out), ".png", ".pdf", ".svg") as path:
        flags = as_flags({**options, "env": None if env is None else sources.name_of(env)})
        states = _play(policy, flags, sources)
        sections = (_dense if policy.core.layers()[0].dense else _convolutional)(policy, states)
        name = policy.settings["env"].rpartition(":")[2]
        _figure(f"What the network learnt of {name} in {policy.steps:,} steps", sections).savefig(
            path
        )
