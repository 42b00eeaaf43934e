"""Gymnasium environments through the package."""

import copy
import itertools
import os
import pickle

import games
import gymnasium
import numpy as np
import pytest
from games import QUICK
from gymnasium.wrappers import TimeLimit

import dqn

pytestmark = pytest.mark.in_python


def train(env, **options):
    if isinstance(env, type) and issubclass(env, games.Colours):
        options["frame_size"] = 24
    return dqn.train(env, **{**QUICK, "progress": False, **options})


@pytest.mark.parametrize(
    "game",
    [
        games.Huge,
        games.Numbered,
        games.Dials,
        games.Switches,
        games.Colours,
        games.ChannelsFirst,
        games.SmallGrey,
        games.Mixed,
        games.Masked,
        games.MaskedByMethod,
        games.MaskedMixed,
    ],
)
def test_each_kind_of_space_is_learnt_and_played_by_an_actor(game):
    policy = train(game).policy
    assert dqn.evaluate(policy, game, episodes=10).mean == 5

    env, actor = game(), policy.actor()
    observation, _ = env.reset(seed=0)
    actor.reset()
    for _ in range(5):
        observation, reward, *_ = env.step(actor.act(observation))
        assert reward == 1


def test_defaults_follow_the_observation():
    vectors, pixels = (
        dqn.train(game, steps=8, progress=False) for game in (games.Quiz, games.Colours)
    )
    assert (vectors.out.name, pixels.out.name) == ("Quiz-classic", "Colours-fast")
    assert vectors.policy.input_shapes == {"states": (3,)}
    assert pixels.policy.input_shapes == {"states": (12, 84, 84)}
    assert "clip_rewards = false" in (pixels.out / "config.toml").read_text()


def test_an_actor_repeats_an_evaluation():
    seeds, actions = [], []

    class Recorded(games.Colours):
        def reset(self, *, seed=None, options=None):
            seeds.append(seed)
            return super().reset(seed=seed)

        def step(self, action):
            actions.append(action)
            return super().step(action)

    # Hardly trained, so that its choices hang on every detail of the preprocessing.
    policy = train(games.Colours, steps=240, screen="colour", stack_padding="zeros").policy
    dqn.evaluate(policy, Recorded, episodes=20)
    env, actor, repeated = games.Colours(), policy.actor(), []
    for seed in seeds[-20:]:
        observation, _ = env.reset(seed=seed)
        actor.reset()
        for _ in range(5):
            repeated.append(actor.act(observation))
            observation, *_ = env.step(repeated[-1])
    assert repeated == actions
    assert len(set(actions)) > 1


class Trap(gymnasium.Env):
    """From state 0, either action leads to state 1. There action 1 would pay 10, but is masked.

    State 2 looks like state 1 and allows it, so the network learns that it pays.
    """

    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.choice([0, 2])
        return min(self.state, 1), {"action_mask": [1, 1]}

    def step(self, action):
        if self.state == 0:
            self.state = 1
            return 1, 0, False, False, {"action_mask": [1, 0]}
        return 1, 10 if action else 1, True, False, {"action_mask": [0, 0]}


@pytest.mark.parametrize("target", ["max", "double", "munchausen"])
def test_targets_honour_the_mask(target):
    policy = train(Trap, target=target, gamma=0.9, epsilon_end=1, steps=5000).policy
    start, then = policy.q_values([0, 1])
    assert then[1] == pytest.approx(10, abs=0.3)
    assert start.max() == pytest.approx(0.9 * then[0], abs=0.1)
    actor = policy.actor()
    assert (actor.act(1), actor.act(1, mask=[1, 0])) == (1, 0)


def test_a_time_limit_is_not_the_end():
    class Endless(games.Quiz):
        def step(self, action):
            observation, _, over, _, info = super().step(action)
            return observation, 3, False, over, info

    q = train(Endless, gamma=0.5).policy.q_values(np.eye(3))
    assert q == pytest.approx(np.full((3, 3), 6), abs=0.1)


def test_a_reused_array_or_another_process_gives_the_same_run():
    class Fresh(games.Colours):
        def show(self, question):
            return super().show(question).copy()

    parent = os.getpid()

    class Elsewhere(games.Colours):
        def step(self, action):
            assert os.getpid() != parent
            return super().step(action)

    runs = [
        train(games.Colours, steps=400),
        train(Fresh, steps=400),
        train(Elsewhere, steps=400, env_processes=True),
    ]
    assert len({run.weights_hash for run in runs}) == 1


def test_a_seeded_environment_resumes_exactly():
    for steps in (304, 612):
        resumed = train("CartPole-v1", steps=steps, out="run")
    assert resumed.weights_hash == train("cartpole-V1", steps=612, out="whole").weights_hash


def test_any_other_resumes_with_new_games(capsys):
    train(games.Unrepeatable, steps=304, out="run", prioritized=True, n_step=3)
    run = dqn.train(games.Unrepeatable, steps=3000, out="run")
    assert "new ones begin" in capsys.readouterr().err
    assert dqn.evaluate(run.policy, games.Unrepeatable).mean == 5


def faulty(game, spoil):
    """Spoils the result of the 301st step, counted over all instances."""
    count = itertools.count(1)

    class Faulty(game):
        def step(self, action):
            result = list(super().step(action))
            if next(count) == 301:
                spoil(result)
            return tuple(result)

    return Faulty


def put(index, value):
    return lambda result: result.__setitem__(index, value)


@pytest.mark.parametrize(
    ("game", "spoil", "message"),
    [
        (games.Quiz, put(0, [0, np.nan, 0]), r"observation\[1\] is NaN"),
        (games.Quiz, put(0, [0, 1]), r"observation has shape \(2,\), and its space \(3,\)"),
        (games.Quiz, put(1, np.nan), "the reward is NaN"),
        (games.Quiz, put(1, None), "the reward is None"),
        (games.Numbered, put(0, 2), "observation is 2, .* from -1 to 1"),
        (games.SmallGrey, put(0, np.zeros((9, 12))), "observation is float64"),
        (games.Mixed, lambda r: r[0]["state"].pop("gear"), r"\['state'\]\['gear'\] is missing"),
        (games.Masked, put(4, {"action_mask": [0, 0, 0]}), "the action mask allows no action"),
        (games.Quiz, lambda _: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_fault_is_named_and_the_run_is_saved(game, spoil, message):
    env = faulty(game, spoil)
    with pytest.raises(
        dqn.UserCodeError, match=f"Faulty failed at step 301: .*{message}"
    ) as raised:
        train(env, out="run")
    assert "Zero" not in message or isinstance(raised.value.__cause__, ZeroDivisionError)
    assert dqn.load("run").steps == 300
    assert train(env, out="run", steps=400).updates == 50


def test_what_cannot_be_learnt_is_refused():
    class Wide(games.Quiz):
        action_space = gymnasium.spaces.MultiBinary(40)

    class Talking(games.Quiz):
        observation_space = gymnasium.spaces.Text(5)

    class Briefed(games.Quiz):
        observation_space = gymnasium.spaces.Dict(
            view=games.Quiz.observation_space, mission=gymnasium.spaces.Text(5)
        )

    for env, message in [
        ("Pendulum-v1", "are continuous"),
        (Wide, "the limit is 4096"),
        (Talking, "observation is a Text space, which holds text.*ObservationWrapper"),
        (Briefed, r"observation\['mission'\] is a Text space.*FilterObservation"),
        (lambda: gymnasium.make_vec("CartPole-v1", 2), "VectorEnv.*set envs"),
        ("CartPol-v1", "nearest: CartPole-v1"),
        ("games:Quizz-v0", "nearest: games:Quiz-v0"),
        ("BrekoutNoFrameskip-v4", "nearest: BreakoutNoFrameskip-v4"),
        (games.Quiz(), "a function that makes"),
    ]:
        with pytest.raises(dqn.InputError, match=message):
            dqn.train(env)
    assert not os.listdir()


def test_a_function_is_never_taken_for_another_environment():
    def scaled():
        return gymnasium.wrappers.TransformObservation(
            gymnasium.make("CartPole-v1"), lambda x: 1000 * x, None
        )

    first, second = train(scaled, steps=8), train(scaled, steps=8)
    assert first.out != second.out
    with pytest.raises(dqn.InputError, match="your own code"):
        dqn.evaluate(first.policy)
    train(games.Quiz, steps=8, out="run")
    with pytest.raises(dqn.InputError, match="other observations"):
        train(type("Quiz", (games.Numbered,), {}), steps=16, out="run")


class ResetWithoutSeed(games.Quiz):
    def reset(self):
        return super().reset()[0]


class ResetWithoutInfo(games.Quiz):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0][:2]  # Two items, as (observation, info) has.


class StepWithDone(games.Quiz):
    def step(self, action):
        observation, reward, terminated, _, info = super().step(action)
        return observation, reward, terminated, info


@pytest.mark.parametrize("wrapper", [lambda env: env, lambda env: TimeLimit(env, 9)])
@pytest.mark.parametrize(
    ("kind", "call"),
    [(ResetWithoutSeed, "reset"), (ResetWithoutInfo, "reset"), (StepWithDone, "step")],
)
def test_old_gym_api_error_names_the_call_and_the_remedy(kind, call, wrapper):
    with pytest.raises(dqn.Error, match=rf"{call}\(\) must .*old Gym API.*shimmy"):
        train(lambda: wrapper(kind()))


@pytest.mark.parametrize(("declared", "expected"), [(150_000, 150_000), (50, 108_000)])
def test_declared_time_limit_beats_the_default_cap(declared, expected):
    def make_env():
        return gymnasium.Wrapper(TimeLimit(games.Quiz(), declared))

    assert train(make_env, steps=8).policy.settings["max_game_frames"] == expected
    assert train(make_env, steps=8, max_game_frames=3).policy.settings["max_game_frames"] == 3


@pytest.mark.parametrize(
    ("env", "option", "value"),
    [
        (games.Quiz, "noop_max_frames", 7),
        (games.Quiz, "mode", 3),
        (games.Quiz, "life_loss_terminal", False),
        (games.Quiz, "conv_filters", [8]),
        (games.Quiz, "frame_size", 24),
        (games.Quiz, "detect_images", True),
        (games.Static, "crop_top", 4),
        (games.Static, "full_actions", True),
    ],
)
def test_inapplicable_option_is_refused(env, option, value):
    with pytest.raises(dqn.InputError, match=option):
        train(env, **{option: value})
    assert not os.listdir()


def test_run_and_policy_pickle_and_deep_copy():
    run = train(games.Mixed, steps=240)
    states = {"screen": np.ones((1, 4, 9, 12), np.uint8), "state/speed": np.ones((1, 4, 1))}
    states["state/gear"] = np.ones((1, 4))
    expected = run.policy.q_values(states)  # This also fills caches that cannot be pickled.
    run.policy.actor()
    for clone in (pickle.loads(pickle.dumps(run)), copy.deepcopy(run)):
        assert (clone.out, clone.weights_hash) == (run.out, run.weights_hash)
        assert np.array_equal(clone.policy.q_values(states), expected)


def test_chained_actor_call_keeps_its_stack_and_held_actors_are_independent():
    policy = train(games.Quiz, steps=8, stack_frames=3, stack_padding="zeros").policy
    observations = 9 * np.random.default_rng(0).normal(size=(60, 3))

    def play(actor):
        return [actor.act(observation) for observation in observations]

    expected = play(policy.actor())
    assert expected != [dqn.Actor(policy).act(observation) for observation in observations]

    first = policy.actor()
    actions = [first.act(observations[0])]
    assert play(policy.actor()) == expected
    assert actions + [first.act(observation) for observation in observations[1:]] == expected
    assert [policy.actor().act(observation) for observation in observations] == expected


def test_catch_honours_max_game_frames():
    result = dqn.evaluate("random", "catch", episodes=4, max_game_frames=3)
    assert (result.scores, result.details["truncated_games"]) == ([0] * 4, 4)
