"""Text that tells apart environments of one name: their arguments and wrappers.

One environment must have one signature in every process, so it holds no addresses, and nothing
that differs between two instances from one factory. It is stored, so it holds no secrets.
"""

import contextlib
import enum
import functools
import hashlib
import inspect
import logging
import os
import random
import re
import sys
import types
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from typing import Any

import numpy as np

from dqn._players import iterate_layers

# The class name and the formatted arguments of each layer, from the environment outwards.
Layers = list[tuple[str, dict[str, str]]]

_MAX_TEXT_LENGTH = 32
_MAX_VALUE_LENGTH = 60
_MAX_SIGNATURE_LENGTH = 240
_MAX_DEPTH = 8
_SCALARS = (bool, int, float, complex, types.NoneType)
_OPAQUE = (types.ModuleType, logging.Logger, random.Random, Iterator)
# These say how or where an instance runs, not what the task is.
_IGNORED_NAME = re.compile(
    r"(env_|random_|rng_)?seed|rng|rank|(env|worker|instance)_(id|idx|index)|(\w+_)?port|pid|"
    r"render(_\w+)?|headless|gui|verbose|device|(log|out|output|save|tmp|temp|video)_(dir|folder)"
)
_SECRET_NAME = re.compile(r"key|token|secret|passw|pwd|credential|auth|cookie", re.IGNORECASE)
_SECRET_TEXT = re.compile(r"[@=?]|(?=[a-z]*\d)[a-z\d]{16}", re.IGNORECASE)
_NEUTRAL_WRAPPERS = {
    "HumanRendering",
    "Monitor",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
}


class Construction:
    """Calls a factory, and records the arguments that its constructors get."""

    def __init__(self, factory: Callable[[], Any]) -> None:
        self._factory = factory
        self._env: Any = None
        # By object id: the object (so that the id stays its own), its frame's id, its arguments.
        self._calls: dict[int, tuple[Any, int, dict[str, Any]]] = {}
        self._initial_attributes: dict[int, dict[str, Any]] = {}
        self._assigned: dict[int, dict[str, Any]] = {}
        self._has_played = False

    def make_env(self) -> Any:
        # Python cannot reinstall a native profiler, so the debuggers' hook is used if one is on.
        is_profiled = sys.getprofile() is not None
        set_hook: Callable[[Any], None] = sys.settrace if is_profiled else sys.setprofile
        previous = sys.gettrace() if is_profiled else None
        set_hook(self._on_event)
        try:
            self._env = self._factory()
        finally:
            set_hook(previous)
        for layer in iterate_layers(self._env):
            initial = self._initial_attributes.get(id(layer))
            if initial is not None and not self._has_played:
                self._assigned[id(layer)] = {
                    name: value
                    for name, value in _get_scalar_attributes(layer).items()
                    if name not in initial or initial[name] != value
                }
        return self._env

    def list_layers(self) -> Layers:
        *wrappers, base = list(iterate_layers(self._env)) or [self._env]
        registered = _find_registered_spec(base)
        layers = [(type(base).__name__, self._get_arguments(base, registered))]
        for wrapper in reversed(wrappers):
            name = type(wrapper).__name__
            is_registered_limit = (
                name == "TimeLimit"
                and registered is not None
                and wrapper._max_episode_steps == registered.max_episode_steps
            )
            if name not in _NEUTRAL_WRAPPERS and not is_registered_limit:
                layers.append((name, self._get_arguments(wrapper, None)))
        return layers

    def _get_arguments(self, layer: Any, registered: Any) -> dict[str, str]:
        # An entry point need not pass its keywords on to the constructor.
        arguments = dict(layer.spec.kwargs) if registered else {}
        call = self._calls.get(id(layer))  # None if the layer is older than the factory's call.
        arguments |= call[2] if call else getattr(layer, "_saved_kwargs", {})
        defaults = _get_defaults(type(layer)) | (registered.kwargs if registered else {})
        formatted = _format_arguments({**arguments, **self._assigned.get(id(layer), {})})
        formatted_defaults = _format_arguments(defaults)
        return {
            name: text
            for name, text in formatted.items()
            if formatted_defaults.get(name) != text
            and not any(arguments.get(name) is inner for inner in iterate_layers(self._env))
        }

    def _on_event(self, frame: types.FrameType, event: str, _argument: Any) -> Any:
        code = frame.f_code
        if code.co_name not in ("__init__", "reset") or event not in ("call", "return"):
            return None
        instance = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
        if not hasattr(type(instance), "step"):
            return None
        call = self._calls.get(id(instance))
        if code.co_name == "reset":
            # A reset assigns attributes too. One inside a constructor does so before the snapshot.
            self._has_played |= id(instance) in self._initial_attributes
        elif event == "call" and call is None:  # The outermost __init__, not a base class's.
            self._calls[id(instance)] = instance, id(frame), _read_arguments(frame)
        elif event == "return" and call is not None and call[1] == id(frame):
            self._initial_attributes.setdefault(id(instance), _get_scalar_attributes(instance))
        return self._on_event


def format_signature(samples: list[Layers]) -> str:
    """Keeps only the wrappers and arguments on which all samples agree."""
    parts = []
    for index, versions in enumerate(zip(*samples, strict=False)):
        name, arguments = versions[0]
        if any(other_name != name for other_name, _ in versions):
            break
        stable = ", ".join(
            f"{key}={text}"
            for key, text in sorted(arguments.items())
            if all(others.get(key) == text for _, others in versions)
        )
        parts.append(stable if index == 0 else f"{name}({stable})" if stable else name)
    signature = " | ".join(filter(None, parts)).encode("ascii", "backslashreplace").decode()
    if len(signature) <= _MAX_SIGNATURE_LENGTH:
        return signature
    return f"{signature[: _MAX_SIGNATURE_LENGTH - 20]}... {_hash(signature)}"


def _find_registered_spec(env: Any) -> Any:
    import gymnasium

    return gymnasium.registry.get(getattr(getattr(env, "spec", None), "id", ""))


def _read_arguments(frame: types.FrameType) -> dict[str, Any]:
    names, variadic, keywords, values = inspect.getargvalues(frame)
    arguments = {name: values[name] for name in names[1:]}
    if variadic and values[variadic]:
        arguments[variadic] = values[variadic]
    return arguments | (values[keywords] if keywords else {})


def _get_defaults(kind: Any) -> dict[str, Any]:
    parameters = inspect.signature(kind.__init__).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def _get_scalar_attributes(instance: object) -> dict[str, Any]:
    return {
        name: value
        for name, value in getattr(instance, "__dict__", {}).items()
        if isinstance(value, (*_SCALARS, str, np.generic))
        and name != "spec"
        and (not name.startswith("_") or name == "_max_episode_steps")
    }


def _hash(data: str | bytes) -> str:
    encoded = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    return "#" + hashlib.sha256(encoded).hexdigest()[:12]


def _format_arguments(
    arguments: Mapping[Any, Any], ancestors: Collection[int] = ()
) -> dict[str, str]:
    formatted = {}
    for key, value in arguments.items():
        name = key if isinstance(key, str) and key.isidentifier() else _format_value(key, ancestors)
        if not _IGNORED_NAME.fullmatch(name):
            text = _format_value(value, ancestors)
            is_secret = _SECRET_NAME.search(name) and not isinstance(value, bool | types.NoneType)
            formatted[name] = _hash(text) if is_secret else text
    return formatted


def _format_value(value: Any, ancestors: Collection[int]) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    if isinstance(value, (*_SCALARS, range)):
        return repr(value)
    if isinstance(value, str):
        is_readable = len(value) <= _MAX_TEXT_LENGTH and not _SECRET_TEXT.search(value)
        return repr(str(value)) if is_readable else _hash(value)
    if isinstance(value, bytes | bytearray):
        return _hash(bytes(value))
    if isinstance(value, _OPAQUE) or id(value) in ancestors or len(ancestors) == _MAX_DEPTH:
        return type(value).__name__
    text = _format_compound(value, {*ancestors, id(value)})
    return text if len(text) <= _MAX_VALUE_LENGTH else _hash(text)


def _format_compound(value: Any, ancestors: Collection[int]) -> str:
    if isinstance(value, type | types.BuiltinFunctionType | np.ufunc):
        return value.__name__
    if isinstance(value, Mapping):
        items = sorted(_format_arguments(value, ancestors).items())
        return "{" + ", ".join(f"{name}: {text}" for name, text in items) + "}"
    if isinstance(value, list | tuple | Set):
        texts = [_format_value(item, ancestors) for item in value]
        return f"[{', '.join(sorted(texts) if isinstance(value, Set) else texts)}]"
    if isinstance(value, functools.partial):
        return _format_value([value.func, value.args, value.keywords], ancestors)
    if isinstance(value, types.MethodType):
        return _format_value([value.__func__, value.__self__], ancestors)
    if isinstance(value, types.CodeType):
        return _format_value([value.co_code, value.co_consts, value.co_names], ancestors)
    if isinstance(value, types.FunctionType):
        return _hash(_format_value(_list_function_parts(value), ancestors))
    if hasattr(type(value), "__array__"):
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
        if array.size <= _MAX_VALUE_LENGTH or array.dtype.hasobject:
            return _format_value(array.tolist(), ancestors)
        return _hash(f"{array.shape} {array.dtype}".encode() + array.tobytes())
    names = [*getattr(value, "__dict__", ()), *getattr(value, "__dataclass_fields__", ())]
    public = {name: getattr(value, name, None) for name in names if not name.startswith("_")}
    if not public or hasattr(value, "step"):  # A simulator's attributes are its state.
        return type(value).__name__
    return type(value).__name__ + _format_compound(public, ancestors)


def _list_function_parts(function: types.FunctionType) -> list[Any]:
    """Its code, and the values that the code reads. Mutable globals are likely to be state."""
    code = function.__code__
    variables = {
        name: function.__globals__[name]
        for name in code.co_names
        if isinstance(function.__globals__.get(name), int | float | str | tuple)
    }
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The cell is empty.
            variables[name] = cell.cell_contents
    return [code, function.__defaults__, function.__kwdefaults__, variables]
