"""Frames, rewards and endings against Gymnasium's Atari preprocessing."""

import ale_py
import gymnasium
import numpy as np
import pytest

gymnasium.register_envs(ale_py)

# The seven games of the 2013 paper, and one for each other screen height.
GAMES = ["BeamRider", "Breakout", "Enduro", "Pong", "Qbert", "Seaquest", "SpaceInvaders"]
GAMES += ["AirRaid", "Carnival", "JourneyEscape", "Pooyan"]
# Those that are slow to learn, where a fault in the environment would pass for that.
GAMES += ["Asteroids", "Atlantis", "Gravitar", "TimePilot", "Venture", "VideoPinball"]

# A seed sets the console's timer, which some games use as their source of chance. This one sets it
# as ALE does by default, so that both sides play the same game.
SEED = 54


@pytest.mark.parametrize("game", GAMES)
def test_a_game(probe, game):
    name = f"{game}NoFrameskip-v4"
    env = gymnasium.wrappers.AtariPreprocessing(gymnasium.make(name), noop_max=0)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=500, dtype=np.int32)
    ours = probe("play", {"env": name, "noop_max_frames": 0, "seed": SEED}, actions=actions)
    frames = ours["frames"].reshape(-1, 84, 84).astype(int)
    outcomes = ours["outcomes"].reshape(-1, 3)
    assert len(outcomes) > 100

    frame, info = env.reset(seed=0)
    for step, (reward, terminated, life_lost) in enumerate(outcomes):
        assert np.abs(frames[step] - frame).max() <= 1, step
        lives = info["lives"]
        frame, *outcome, _, info = env.step(actions[step])
        assert [reward, terminated] == outcome, step
        assert life_lost == (info["lives"] < lives and not (terminated and info["lives"] == 0)), (
            step
        )
