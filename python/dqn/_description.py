"""What C++ needs to know about a Gymnasium environment before it plays it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dqn._images import Image, detect_image
from dqn._players import PORTING_HINT, find_mask, iterate_layers, reset_env
from dqn._spaces import (
    Field,
    array_field,
    describe_action,
    describe_field,
    describe_image,
    flatten_space,
    part_of,
)
from dqn.errors import InputError

_PIXEL_MAX_FOR_CODES = 8


@dataclass
class Description:
    spaces: dict[bool, dict[str, Any]]
    """As in env/spaces.h, for each value of `detect_images`."""
    is_stacked: bool
    """A wrapper stacks its frames."""
    pixel_max: int | None
    max_episode_steps: int | None
    render_fps: float | None


def check_env(env: Any) -> None:
    """Raises an InputError unless `env` is a single environment with Gymnasium's spaces."""
    import gymnasium

    if not hasattr(env, "observation_space"):
        raise InputError(f"the function gave {env!r}, which is not a Gymnasium environment")
    is_sb3_vector = hasattr(env, "num_envs") and hasattr(env, "step_async")
    if isinstance(env, gymnasium.vector.VectorEnv) or is_sb3_vector:
        raise InputError(
            f"{type(env).__name__} is a vector environment (VectorEnv), whose batch would be "
            "taken for one observation. Give a function that makes a single environment, and "
            "set envs to the number of instances"
        )
    for name in ("observation_space", "action_space"):
        kind = type(getattr(env, name, None))
        if not issubclass(kind, gymnasium.Space):
            raise InputError(
                f"{name} is a {kind.__module__}.{kind.__name__}, not a gymnasium.spaces.Space. "
                + PORTING_HINT
            )


def describe_env(env: Any) -> Description:
    """Resets `env`, since only an observation shows whether it has masks."""
    parts = list(flatten_space(env.observation_space))
    plain_fields = [describe_field(space, path) for path, space in parts]
    action = describe_action(env.action_space)
    observation, info = reset_env(env, 0)
    common = {"action": action, "masked": find_mask(env, observation, info) is not None}

    stackers = [layer for layer in iterate_layers(env) if "FrameStack" in type(layer).__name__]
    stack_size = getattr(stackers[0], "stack_size", None) if stackers else None
    fields, images = [], []
    for (path, space), field in zip(parts, plain_fields, strict=True):
        if field["kind"] == "discrete":
            fields.append(field)
        elif image := _detect_image(space, field, observation, stack_size):
            fields.append(describe_image(image, space.shape, path))
            images.append(image)
        else:
            fields.append(array_field("vector", space.shape, path))

    has_codes = bool(images) and all(image.has_small_codes for image in images)
    render_fps = (getattr(env, "metadata", None) or {}).get("render_fps")
    return Description(
        {False: {"observation": plain_fields, **common}, True: {"observation": fields, **common}},
        bool(stackers),
        _PIXEL_MAX_FOR_CODES if has_codes else None,
        _find_time_limit(env),
        float(render_fps) if isinstance(render_fps, int | float | np.number) else None,
    )


def _detect_image(
    space: Any, field: Field, observation: Any, stack_size: int | None
) -> Image | None:
    from gymnasium import spaces

    if isinstance(space, spaces.MultiBinary):
        space = spaces.Box(0, 1, space.shape, np.int8)
    try:
        sample = np.asarray(part_of(observation, field), np.float32).reshape(space.shape)
    except (TypeError, ValueError):  # The run's first reset reports what is wrong with it.
        sample = np.zeros(space.shape, np.float32)
    return detect_image(space, sample, stack_size)


def _find_time_limit(env: Any) -> int | None:
    """The largest declared one: the environment enforces the smaller ones itself."""
    layers = list(iterate_layers(env)) or [env]
    limits = [getattr(layer, "_max_episode_steps", None) for layer in layers]
    limits.append(getattr(getattr(layers[-1], "spec", None), "max_episode_steps", None))
    finite = [n for n in limits if isinstance(n, int | float | np.number) and np.isfinite(float(n))]
    return int(max(finite)) if finite else None
