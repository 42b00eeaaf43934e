"""What a long call into C++ calls back (bindings/runs.cc)."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from dqn._sources import Sources

Callback = Callable[[dict[str, float]], object]
_LINES, _TERMINAL, _NOTEBOOK = range(3)  # As ProgressDisplay::Style.


def as_flags(options: Mapping[str, object]) -> dict[str, str]:
    """Keywords as the command line would give them. None leaves one out."""

    def text(value: object) -> str:
        if isinstance(value, list | tuple | np.ndarray):
            return f"[{', '.join(map(str, value))}]"
        return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)

    return {name: text(value) for name, value in options.items() if value is not None}


class Job:
    def __init__(self, callbacks: Sequence[Callback] = (), progress: bool = True) -> None:
        self.sources = Sources()
        self.on_main_thread = threading.current_thread() is threading.main_thread()
        in_notebook = "ipykernel" in sys.modules
        in_terminal = sys.stderr is not None and sys.stderr.isatty()
        self.style = _NOTEBOOK if in_notebook else _TERMINAL if in_terminal else _LINES
        self.signal = 0
        self.loss: Any = None
        self.explore: Any = None
        self._callbacks = callbacks
        self._progress = progress
        self._stopped = False
        self._raised: BaseException | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.sources.close()

    def write(self, text: bytes) -> None:
        try:
            if self._progress:
                print(text.decode(errors="replace"), end="", file=sys.stderr, flush=True)
        except KeyboardInterrupt as error:
            self._raised = error

    def report(self, metrics: list[tuple[str, float]]) -> None:
        try:
            for callback in self._callbacks:
                answer = callback({**dict(metrics), "step": int(metrics[0][1])})
                self._stopped |= isinstance(answer, bool | np.bool_) and not answer
        except BaseException as error:
            self.interrupt(error)

    def interrupt(self, error: BaseException) -> None:
        """Stops the job. The error is raised once the run is saved."""
        self._raised = self._raised or error

    def goes_on(self) -> bool:
        return not self._stopped and self._raised is None

    def finish(self) -> None:
        """Lets what stopped the job take its course."""
        if self._raised is not None:
            raise self._raised
        if self.signal:
            signal.raise_signal(self.signal)
