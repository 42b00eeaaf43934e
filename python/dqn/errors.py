"""The exceptions that dqn raises."""

import signal
import sysconfig
import traceback
from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parent
_LOCATION_ATTRIBUTE = "_dqn_location"


class Error(RuntimeError):
    """Any failure that dqn reports."""


class InputError(Error, ValueError):
    """A wrong name, value or file."""


class UserCodeError(Error):
    """An environment, loss or exploration rule failed. A run that had started is saved."""


class ForcedStop(KeyboardInterrupt):
    """Raised inside a call that has not returned after a repeated stop signal."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(f"the call was interrupted by {signal.Signals(signal_number).name}")
        self.signal_number = signal_number


def find_location(error: BaseException) -> str:
    """The innermost line of the user's own code, or else of any library but dqn. May be empty."""
    if (location := getattr(error, _LOCATION_ATTRIBUTE, None)) is not None:
        return str(location)
    libraries = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]

    def is_library(path: Path) -> bool:
        is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        return is_installed or any(map(path.is_relative_to, libraries))

    lines = [
        (Path(frame.filename), frame.lineno)
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).parent != _PACKAGE_DIRECTORY
    ]
    # Cython's frames have relative paths that end in .pyx.
    own = [line for line in lines if not is_library(line[0]) and line[0].suffix != ".pyx"]
    if not lines:
        return ""
    path, number = (own or lines)[-1]
    return f"{path.name}, line {number}"


def set_location(error: BaseException, location: str) -> None:
    """For an error whose traceback is in another process."""
    vars(error)[_LOCATION_ATTRIBUTE] = location


def describe(error: BaseException) -> str:
    """One line, for a message from C++."""
    if isinstance(error, Error):
        return str(error)
    text = str(error) if isinstance(error, ForcedStop) else f"{type(error).__name__}: {error}"
    if location := find_location(error):
        text += f" ({location})"
    return text.encode(errors="replace").decode()


def restate(kind: str, message: bytes, cause: BaseException | None) -> BaseException:
    """What to raise for an error from C++. KeyboardInterrupt and SystemExit stay themselves."""
    if isinstance(cause, ForcedStop) and cause.signal_number != signal.SIGINT:
        try:  # The run is saved, so the signal now takes its usual course.
            signal.raise_signal(cause.signal_number)
        except BaseException as from_handler:
            return from_handler
    if cause is not None and not isinstance(cause, Exception):
        return cause
    kinds = {"InputError": InputError, "UserCodeError": UserCodeError, "Error": Error}
    error = kinds[kind](message.decode(errors="replace"))
    error.__cause__ = cause
    return error
