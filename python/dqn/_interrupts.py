"""Termination signals in the commands that write temporary files."""

import contextlib
import signal
import time
from collections.abc import Iterator

# `timeout` and Slurm signal both a process and its group, which must count as one request.
_DUPLICATE_WINDOW_SECONDS = 1


@contextlib.contextmanager
def unwind_on_signal() -> Iterator[None]:
    """A termination signal unwinds the block, to run its cleanup, and then ends the process."""
    received: list[tuple[int, float]] = []

    def raise_exit(number: int, _frame: object) -> None:
        if received and time.monotonic() - received[-1][1] < _DUPLICATE_WINDOW_SECONDS:
            return
        received.append((number, time.monotonic()))
        raise SystemExit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # For nohup.
            signal.signal(number, raise_exit)
    try:
        yield
    finally:
        if received:
            signal.signal(received[0][0], signal.SIG_DFL)
            signal.raise_signal(received[0][0])
