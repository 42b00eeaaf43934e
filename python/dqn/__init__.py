"""Deep Q-learning from pixels, and its successors. docs/python.md is the manual."""

import importlib as _importlib
import typing as _typing
from importlib.util import find_spec as _find_spec
from pathlib import Path as _Path

from dqn import _core
from dqn.errors import Error, InputError, UserCodeError
from dqn.evaluation import Evaluation, evaluate
from dqn.parts import AtariEnvs, Replay, Sample, Step
from dqn.policy import Actor, Policy, load
from dqn.rules import Batch, Choice
from dqn.training import Run, train

__version__: str = _core.__version__
__all__ = [
    "Actor",
    "AtariEnvs",
    "Batch",
    "Choice",
    "Error",
    "Evaluation",
    "InputError",
    "Policy",
    "Replay",
    "Run",
    "Sample",
    "Step",
    "UserCodeError",
    "evaluate",
    "load",
    "train",
]

# These load matplotlib and ffmpeg, so they are imported on first use.
_LAZY_MODULES = ("explain", "report", "watch")
if _typing.TYPE_CHECKING:
    from dqn import explain as explain
    from dqn import report as report
    from dqn import watch as watch
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY_MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return _importlib.import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY_MODULES})


# The ROMs are ale-py's. Finding the package does not import it.
if (_ale := _find_spec("ale_py")) and _ale.origin:
    _core.set_rom_folder(_Path(_ale.origin).with_name("roms"))
