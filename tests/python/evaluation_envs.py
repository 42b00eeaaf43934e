"""Environments for the tests of eval, watch and explain."""

import time
from pathlib import Path

import gymnasium
import numpy as np
from games import Quiz


class Rendered(Quiz):
    """Renders one constant frame."""

    def __init__(self, frame=None, render_fps=10, render_mode="rgb_array"):
        self.frame = np.zeros((8, 8, 3), np.uint8) if frame is None else frame
        self.render_mode = render_mode
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": render_fps}

    def render(self):
        return self.frame


class TinyReward(Quiz):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, 2.5e-5, *rest


class Endless(Quiz):
    def step(self, action):
        return np.zeros(3, np.float32), 1.0, False, False, {}


class Hanging(Quiz):
    """Creates the file `hanging` in its second step, which never returns."""

    def step(self, action):
        if self.steps == 1:
            Path("hanging").touch()
            time.sleep(600)
        return super().step(action)


gymnasium.register("TinyReward-v0", TinyReward)
gymnasium.register("Endless-v0", Endless, max_episode_steps=108_010)
gymnasium.register("Hanging-v0", Hanging)
