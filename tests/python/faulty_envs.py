"""Environments that hang or are slow, for tests that run them in another process."""

import ctypes
import os
import time
from pathlib import Path

import games
import gymnasium


class BlockingEnv(games.Quiz):
    """Its 30th step writes its process id to the file `blocked`, and then calls `block`."""

    def __init__(self, block):
        self.block, self.step_count = block, 0

    def step(self, action):
        self.step_count += 1
        if self.step_count == 30 and not Path("blocked").exists():
            Path("pid").write_text(str(os.getpid()))
            Path("pid").rename("blocked")
            self.block()
        return super().step(action)


def sleep_in_python():
    time.sleep(600)


def sleep_in_native_code():
    """Holds the GIL, and no signal handler returns control."""
    libc = ctypes.PyDLL(None)
    mutex = ctypes.create_string_buffer(64)
    libc.pthread_mutex_lock(mutex)
    libc.pthread_mutex_lock(mutex)


def wait_for_release():
    while not Path("released").exists():
        time.sleep(0.01)


for name, block in [
    ("Hung", sleep_in_python),
    ("Deadlocked", sleep_in_native_code),
    ("Slow", wait_for_release),
]:
    gymnasium.register(f"{name}-v0", BlockingEnv, kwargs={"block": block})
