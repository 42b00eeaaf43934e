"""A Gymnasium environment as C++ plays it (bindings/python_game.cc)."""

import itertools
import re
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dqn._frames import convert_to_rgb
from dqn._spaces import MASK_KEY, Reader, action_of
from dqn.errors import InputError

Seen = tuple[list[NDArray[Any]], NDArray[np.uint8] | None]  # The fields, and the mask.
Stepped = tuple[list[NDArray[Any]], NDArray[np.uint8] | None, float, bool, bool]

PORTING_HINT = "Port the environment to Gymnasium's API, or wrap it in shimmy.GymV21CompatibilityV0"
_RESET_API = (
    "reset() must take the keywords seed and options, and return (observation, info), unlike in "
    f"the old Gym API. {PORTING_HINT}"
)
_STEP_API = (
    "step() must return (observation, reward, terminated, truncated, info), not the old Gym API's "
    f"(observation, reward, done, info). {PORTING_HINT}"
)


def iterate_layers(env: Any) -> Iterator[Any]:
    """Yields the wrappers from the outermost in, and then the environment itself."""
    seen = set()
    while hasattr(env, "step") and id(env) not in seen:
        seen.add(id(env))
        yield env
        env = getattr(env, "env", None)


def reset_env(env: Any, seed: int) -> tuple[Any, Mapping[str, Any]]:
    try:
        result = env.reset(seed=seed)
    except (TypeError, ValueError) as error:
        lacks_keyword = re.search(r"reset\(\) got an unexpected .* '(seed|options)'", str(error))
        if lacks_keyword or _failed_to_unpack_in_wrapper(error):
            raise InputError(f"{error}: {_RESET_API}") from error
        raise
    if not (isinstance(result, tuple | list) and len(result) == 2 and hasattr(result[1], "keys")):
        raise InputError(f"reset() returned {_describe_result(result)}: {_RESET_API}")
    return result[0], result[1]


def _step_env(env: Any, action: Any) -> Any:
    try:
        result = env.step(action)
    except ValueError as error:
        if _failed_to_unpack_in_wrapper(error):
            raise InputError(f"{error}: {_STEP_API}") from error
        raise
    if not (isinstance(result, tuple | list) and len(result) == 5):
        raise InputError(f"step() returned {_describe_result(result)}: {_STEP_API}")
    return result


def _failed_to_unpack_in_wrapper(error: Exception) -> bool:
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return "unpack" in str(error) and frame.f_globals.get("__name__", "").startswith(
        ("gymnasium.core", "gymnasium.wrappers")
    )


def _describe_result(result: object) -> str:
    if isinstance(result, tuple):
        return f"({', '.join(type(item).__name__ for item in result[:8])})"
    return f"one {type(result).__name__}"


def find_mask(env: Any, observation: Any, info: Mapping[str, Any]) -> Any:
    """Where PettingZoo, Gymnasium and Stable-Baselines3 keep it. None if there is none."""
    if isinstance(observation, Mapping) and MASK_KEY in observation:
        return observation[MASK_KEY]
    if MASK_KEY in info:
        return info[MASK_KEY]
    for layer in iterate_layers(env):
        if hasattr(layer, "action_masks"):
            return layer.action_masks()
    return None


class Player:
    """An instance in this process."""

    def __init__(self, env: Any) -> None:
        self.env = env

    def set_spaces(self, spaces: dict[str, Any]) -> None:
        """Must precede the first reset."""
        self._reader = Reader(spaces)
        self._masked = spaces["masked"]
        action = spaces["action"]
        ranges = [range(s, s + n) for s, n in zip(action["starts"], action["sizes"], strict=True)]
        self._actions = [action_of(list(c), action["shape"]) for c in itertools.product(*ranges)]
        self._array_type = self.env.action_space.dtype if action["shape"] else None

    def reset(self, seed: int) -> Seen:
        observation, info = reset_env(self.env, seed)
        return self._reader.fields(observation), self._mask(observation, info)

    def begin_step(self, index: int) -> None:
        """Only a worker process can start a step early."""

    def step(self, index: int) -> Stepped:
        action: Any = self._actions[index]
        if self._array_type is not None:
            action = action.astype(self._array_type)
        observation, reward, terminated, truncated, info = _step_env(self.env, action)
        fields = self._reader.fields(observation)
        mask = self._mask(observation, info, over=terminated) if self._masked else None
        try:
            reward = float(reward.item() if isinstance(reward, np.ndarray) else reward)
        except (TypeError, ValueError):
            raise InputError(f"the reward is {reward!r}, and not a number") from None
        return fields, mask, reward, bool(terminated), bool(truncated)

    def _mask(self, observation: Any, info: Mapping[str, Any], over: bool = False) -> Any:
        if not self._masked or over:
            return None
        if (mask := find_mask(self.env, observation, info)) is None:
            raise InputError("the action mask is missing")
        return self._reader.mask(mask)

    def render(self) -> NDArray[np.uint8] | None:
        mode = getattr(self.env, "render_mode", None)
        picture = self.env.render() if mode in ("rgb_array", "rgb_array_list") else None
        if mode == "rgb_array_list":
            picture = picture[-1] if picture else None
        return None if picture is None else convert_to_rgb(picture)

    def close(self) -> None:
        if hasattr(self.env, "close"):
            self.env.close()
