"""An environment in a process of its own. The process is forked, so its factory need not pickle."""

import contextlib
import ctypes
import gc
import multiprocessing.util
import os
import pickle
import random
import resource
import signal
import sys
import time
import traceback
import weakref
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

import numpy as np

from dqn._players import Player
from dqn.errors import Error, InputError, describe, find_location, set_location

_PR_SET_PDEATHSIG = 1
_SPARE_DESCRIPTORS = 48  # For the run's own files.
_ABANDONED_CALL_TIMEOUT_SECONDS = 3

_libc = ctypes.CDLL(None)
_connections: weakref.WeakSet[Connection] = weakref.WeakSet()  # The parent's ends.

Generator = random.Random | np.random.BitGenerator


class WorkerTraceback(Exception):  # noqa: N818
    """The cause of an exception from a worker: its traceback, as text."""


def find_generators() -> list[Generator]:
    """All random number generators of this process. A fork copies their states."""
    kinds = (random.Random, np.random.BitGenerator)
    return [item for item in gc.get_objects() if issubclass(type(item), kinds)]


class Worker:
    """As Player. `index` numbers the job's workers, and `generators` are reseeded in the child."""

    def __init__(self, make: Callable[[], Any], index: int, generators: list[Generator]) -> None:
        self._connection, child_connection = Pipe()
        self._call_time: float | None = time.monotonic()  # None unless a reply is outstanding.
        self._exit_code: int | None = None
        with child_connection:
            _reserve_descriptors(child_connection.fileno() + _SPARE_DESCRIPTORS)
            _connections.add(self._connection)
            _flush_streams()
            parent_pid, self._pid = os.getpid(), os.fork()
            if self._pid == 0:
                _run_child(child_connection, parent_pid, make, index, generators)
        try:
            self._receive()
        except BaseException:
            self._kill()
            raise

    def set_spaces(self, spaces: dict[str, Any]) -> None:
        self._call("set_spaces", spaces)

    def reset(self, seed: int) -> Any:
        return self._call("reset", seed)

    def begin_step(self, index: int) -> None:
        self._send("step", index)

    def step(self, index: int) -> Any:
        if self._call_time is None:
            self.begin_step(index)
        return self._receive()

    def render(self) -> Any:
        return self._call("render")

    def close(self) -> None:
        try:
            if self._call_time is not None:  # A failure abandoned this call, and it may be hung.
                deadline = self._call_time + _ABANDONED_CALL_TIMEOUT_SECONDS
                if not self._connection.poll(max(deadline - time.monotonic(), 0)):
                    return
                with contextlib.suppress(Exception):
                    self._receive()
            if self._exit_code is None:
                self._call("close")
        finally:
            self._kill()

    def _call(self, method: str, *arguments: Any) -> Any:
        self._send(method, *arguments)
        return self._receive()

    def _send(self, method: str, *arguments: Any) -> None:
        self._call_time = time.monotonic()
        with contextlib.suppress(ConnectionError):  # _receive reports a dead worker.
            self._connection.send((method, arguments))

    def _receive(self) -> Any:
        try:
            succeeded, result = self._connection.recv()
        except (EOFError, ConnectionError):
            self._call_time = None
            code = self._kill()
            cause = f"was killed: {signal.strsignal(-code)}" if code < 0 else f"exited with {code}"
            raise Error(f"the environment's worker process {cause}") from None
        self._call_time = None
        if succeeded:
            return result
        error, location, traceback_text = result
        set_location(error, location)
        raise error from WorkerTraceback(traceback_text)

    def _kill(self) -> int:
        """Returns the exit code, or the negated number of the fatal signal."""
        if self._exit_code is None:
            self._exit_code = 0
            # A host program that ignores SIGCHLD has no children to wait for.
            with contextlib.suppress(ChildProcessError, ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
                self._exit_code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
            self._connection.close()
        return self._exit_code


def _reserve_descriptors(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if count > hard:
        raise InputError(
            f"env_processes needs a file descriptor for each of envs, and the hard limit is {hard} "
            "(ulimit -Hn)"
        )
    if count > soft:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(2 * count, hard), hard))


def _flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
    _libc.fflush(None)


def _run_child(
    connection: Connection,
    parent_pid: int,
    make: Callable[[], Any],
    index: int,
    generators: list[Generator],
) -> NoReturn:
    try:
        # The kernel ends a worker with its trainer, even one that is stuck in native code.
        _libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() == parent_pid:
            _ignore_stop_signals()
            for inherited in list(_connections):
                inherited.close()
            # As in a multiprocessing.Process, so that inherited queues and proxies work.
            multiprocessing.util._run_after_forkers()  # type: ignore[attr-defined]
            _separate_generators(generators, index)
            _serve(connection, make)
    finally:
        os._exit(0)


def _ignore_stop_signals() -> None:
    """A signal to the whole group is for the parent, which saves the run and then closes us."""
    for stop in (signal.SIGINT, signal.SIGUSR1, signal.SIGHUP):
        signal.signal(stop, signal.SIG_IGN)
    # A simulator's process would inherit SIG_IGN, and close() could not terminate it.
    signal.signal(signal.SIGTERM, lambda *_: None)
    signal.siginterrupt(signal.SIGTERM, False)


def _separate_generators(generators: list[Generator], index: int) -> None:
    """Gives each generator a state that follows from its inherited one and the worker's index."""
    for generator in generators:
        with contextlib.suppress(TypeError):  # A subclass may be seeded in another way.
            if isinstance(generator, random.Random):
                generator.seed(f"{generator.getrandbits(64)} {index}")
            else:
                entropy = [int(generator.random_raw()), index]
                generator.state = type(generator)(entropy).state
    _seed_global_generators(np.random.randint(1 << 31))


def _seed_global_generators(seed: int) -> None:
    # The offsets keep these apart from each other, and from one that is seeded with `seed` itself.
    random.seed(seed + (1 << 32))
    np.random.seed([seed, 2])
    _libc.srand(seed ^ 0x2AAAAAAA)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed ^ 0x55555555)


def _serve(connection: Connection, make: Callable[[], Any]) -> None:
    player = None
    method = ""
    arguments: tuple[Any, ...] = ()
    reply: tuple[bool, Any]
    while True:
        try:
            if method == "reset":  # So that an episode follows from its seed, and can be resumed.
                _seed_global_generators(*arguments)
            if player is None:
                player, reply = Player(make()), (True, None)
            else:
                reply = True, getattr(player, method)(*arguments)
        except BaseException as error:
            text = "".join(traceback.format_exception(error))
            reply = False, (_make_picklable(error), find_location(error), text)
        if method == "close":  # Flushes queues.
            multiprocessing.util._run_finalizers()  # type: ignore[attr-defined]
        if method != "step" or not reply[0]:
            _flush_streams()
        connection.send(reply)
        method, arguments = connection.recv()


def _make_picklable(error: BaseException) -> BaseException:
    with contextlib.suppress(Exception):
        if str(pickle.loads(pickle.dumps(error))) == str(error):
            return error
    return Error(describe(error))
