"""Small Gymnasium environments, one for each kind of observation and action."""

import random

import gymnasium
import numpy as np
from gymnasium import spaces


class Quiz(gymnasium.Env):
    """Each step shows one of three questions. The right answer pays 1. A game has five steps."""

    action_space = spaces.Discrete(3)
    observation_space = spaces.Box(0, 1, (3,))

    def show(self, question):
        return np.eye(3, dtype=np.float32)[question]

    def answer(self, question):
        return question

    def info(self):
        return {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.ask(), self.info()

    def ask(self):
        self.question = int(self.np_random.integers(3))
        return self.show(self.question)

    def step(self, action):
        assert self.action_space.contains(action)
        reward = float(np.array_equal(action, self.answer(self.question)))
        self.steps += 1
        return self.ask(), reward, self.steps == 5, False, self.info()


class Huge(Quiz):
    observation_space = spaces.Box(-np.inf, np.inf, (2, 2), np.float64)

    def show(self, question):
        return np.array([[1e6 + 1e3 * question, 1e-6 * question], [7, self.np_random.normal()]])


class Numbered(Quiz):
    observation_space = spaces.Discrete(3, start=-1)
    action_space = spaces.Discrete(3, start=1)

    def show(self, question):
        return question - 1

    def answer(self, question):
        return question + 1


class Dials(Quiz):
    observation_space = spaces.Tuple([spaces.MultiDiscrete([2, 2]), spaces.MultiBinary(2)])
    action_space = spaces.MultiDiscrete([3, 2], start=[5, 0])

    def show(self, question):
        return np.array(divmod(question, 2)), np.zeros(2, np.int8)

    def answer(self, question):
        return [5 + question, question % 2]


class Switches(Quiz):
    action_space = spaces.MultiBinary(2)

    def answer(self, question):
        return divmod(question, 2)


class Colours(Quiz):
    """The three colours are the same grey. It draws into one array, again and again."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    observation_space = spaces.Box(0, 255, (50, 131, 3), np.uint8)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode
        self.picture = np.zeros((50, 131, 3), np.uint8)

    def show(self, question):
        self.picture[10:40, 30:90] = [(97, 0, 0), (0, 49, 0), (0, 0, 254)][question]
        return self.picture

    def render(self):
        return self.picture


class ChannelsFirst(Colours):
    observation_space = spaces.Box(0, 255, (3, 50, 131), np.uint8)

    def show(self, question):
        return super().show(question).transpose(2, 0, 1)


class SmallGrey(Quiz):
    observation_space = spaces.Box(0, 255, (9, 12), np.uint8)

    def show(self, question):
        picture = np.zeros((9, 12), np.uint8)
        picture[3 * question : 3 * question + 3] = 200
        return picture


class Mixed(SmallGrey):
    """The picture tells question 0 from the others, and only the vector tells those apart."""

    observation_space = spaces.Dict(
        screen=SmallGrey.observation_space,
        state=spaces.Dict(speed=spaces.Box(0, 50, (1,)), gear=spaces.Discrete(2)),
    )

    def show(self, question):
        speed = np.array([50 * (question == 2)], np.float32)
        return {"screen": super().show(min(question, 1)), "state": {"speed": speed, "gear": 1}}


class Grid(Quiz):
    observation_space = spaces.Dict(
        grid=spaces.Box(0, 1, (6, 5, 2), bool), clock=spaces.Box(0, 5, (1,))
    )

    def show(self, question):
        grid = np.zeros((6, 5, 2), bool)
        grid[2 * question, question, 1] = True
        return {"grid": grid, "clock": [self.steps]}


class Masked(Quiz):
    """The action after the right one is forbidden."""

    def mask(self):
        return (np.arange(3) != (self.question + 1) % 3).astype(np.int8)

    def info(self):
        return {"action_mask": self.mask()}

    def step(self, action):
        assert self.mask()[action]
        return super().step(action)


class MaskedByMethod(Masked):
    def info(self):
        return {}

    def action_masks(self):
        return self.mask().astype(bool).tolist()


class MaskedMixed(Masked, Mixed):
    observation_space = spaces.Dict(**Mixed.observation_space, action_mask=spaces.MultiBinary(3))

    def info(self):
        return {}

    def show(self, question):
        return {**super().show(question), "action_mask": self.mask()}


class Unrepeatable(Quiz):
    def show(self, question):
        return super().show(question) * np.float32(0.9 + random.SystemRandom().random() / 10)


class Static(Quiz):
    observation_space = spaces.Box(0, 255, (84, 84, 3), np.uint8)

    def show(self, question):
        return self.np_random.integers(256 if self.steps else 1, size=(84, 84, 3), dtype=np.uint8)


for game in (Quiz, Colours, MaskedMixed, Static):
    gymnasium.register(f"{game.__name__}-v0", game)

# Small enough to learn these in a second or two.
QUICK = {
    "seed": 1,
    "steps": 2500,
    "envs": 2,
    "warmup_steps": 200,
    "epsilon_decay_steps": 1000,
    "learn_every_steps": 4,
    "batch_size": 16,
    "n_step": 1,
    "gamma": 0.3,
    "target_sync_steps": 100,
    "learning_rate": 2e-3,
    "hidden": [32],
}
QUICK_FLAGS = " ".join(f"--{name} '{value}'" for name, value in QUICK.items())
