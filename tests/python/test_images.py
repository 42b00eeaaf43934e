"""Image observations of every layout and type, from the environment to an exported model."""

import tarfile

import games
import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium.spaces import Box, MultiBinary
from gymnasium.wrappers import FrameStackObservation
from programs import ROOT

import dqn

pytestmark = pytest.mark.in_python

BRIEF = {**games.QUICK, "steps": 24, "warmup_steps": 16, "batch_size": 4, "progress": False}


class NoiseEnv(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, space, values=None):
        """Observations are drawn from `values`, if that differs from the declared `space`."""
        self.observation_space, self.values = space, values or space

    def reset(self, *, seed=None, options=None):
        self.values.seed(seed)
        return self.values.sample(), {}

    def step(self, action):
        return self.values.sample(), 0, False, False, {}


def create_byte_box(*shape):
    return Box(0, 255, shape, np.uint8)


def train_on_noise(space, values=None, **options):
    return dqn.train(lambda: NoiseEnv(space, values), **{**BRIEF, **options}).policy


def assert_inference_agrees(policy, env):
    """The actor, q_values and the ONNX model, on a rolling stack of observations."""
    frame_count = policy.settings["stack_frames"]
    observations = [env.reset(seed=1)[0], *(env.step(0)[0] for _ in range(12))]
    states = np.array([observations[i - frame_count + 1 : i + 1] for i in range(4, 13)])
    states = states if frame_count > 1 else states[:, 0]
    q_values = policy.q_values(states)
    actor = policy.actor()
    assert [actor.act(observation) for observation in observations][4:] == [*q_values.argmax(1)]

    policy.export("model.onnx")
    inputs = policy.prepare_inputs(states)
    assert np.array_equal(policy.q_values(inputs), q_values)
    exported = onnxruntime.InferenceSession("model.onnx").run(None, inputs)[0]
    assert exported == pytest.approx(q_values, abs=1e-5)


@pytest.mark.parametrize(
    ("space", "options", "channels"),
    [
        (create_byte_box(4, 30, 40, 3), {}, 12),
        (create_byte_box(4, 30, 40, 3), {"screen": "grey"}, 4),
        (create_byte_box(4, 3, 30, 40), {"screen": "grey"}, 4),
        (create_byte_box(30, 40, 4), {}, 4),
        (create_byte_box(4, 30, 40, 1), {}, 4),
        (Box(0, 1, (30, 40, 3)), {}, 12),
        (Box(-1, 1, (3, 28, 28)), {}, 12),
        (Box(0, 10, (32, 32)), {}, 4),
    ],
)
def test_pictures_get_convolutions_and_are_stacked_once(space, options, channels):
    policy = train_on_noise(space, frame_size=28, **options)
    assert policy.tensors()["conv1.weight"].shape == (16, channels, 8, 8)
    assert_inference_agrees(policy, NoiseEnv(space))


@pytest.mark.parametrize(("frame_shape", "channels"), [((30, 40), 3), ((30, 40, 3), 3)])
def test_stack_of_three_is_not_taken_for_rgb(frame_shape, channels):
    def make_env():
        return FrameStackObservation(NoiseEnv(create_byte_box(*frame_shape)), 3)

    policy = dqn.train(make_env, frame_size=28, screen="grey", **BRIEF).policy
    assert policy.tensors()["conv1.weight"].shape[1] == channels
    assert_inference_agrees(policy, make_env())


@pytest.mark.parametrize(
    ("space", "values", "frame", "pixel_max"),
    [
        (Box(0, 1, (10, 10, 4), bool), None, (4, 10, 10), 255),
        (Box(0, 1, (10, 10, 12), np.float32), None, (12, 10, 10), 255),
        (create_byte_box(7, 7, 3), Box(0, 10, (7, 7, 3), np.uint8), (3, 7, 7), 8),
        (Box(-1, 5, (20, 10), np.int64), None, (1, 20, 10), 255),
        (MultiBinary((2, 6, 7)), None, (2, 6, 7), 255),
    ],
)
def test_grids_keep_their_size(space, values, frame, pixel_max):
    policy = train_on_noise(space, values)
    actual = policy.core.frame
    assert (actual.planes, actual.height, actual.width) == frame
    assert policy.tensors()["conv1.weight"].shape == (16, frame[0], 3, 3)
    assert policy.settings["pixel_max"] == pixel_max
    assert policy.input_shapes == {"states": space.shape}
    assert_inference_agrees(policy, NoiseEnv(space, values))


@pytest.mark.parametrize(
    ("axes", "shape"),
    [("fhwc", (2, 6, 7, 3)), ("fchw", (2, 3, 6, 7)), ("hwfc", (6, 7, 2, 3))],
)
def test_training_sees_the_planes_in_order(axes, shape):
    observation = np.random.default_rng(0).random(shape, np.float32)
    expected = np.floor(np.einsum(f"{axes}->fchw", observation) * 255 + 0.5).reshape(6, 6, 7)
    seen = []

    def record_pixels(batch):
        seen.extend(batch.states.pixels)
        return np.zeros_like(batch.q)

    train_on_noise(Box(0, 1, shape), Box(observation, observation), loss=record_pixels)
    assert seen
    assert all(np.array_equal(pixels, expected) for pixels in seen)


@pytest.mark.parametrize(
    "space",
    [
        Box(-np.inf, np.inf, (15, 7)),
        Box(-1, 1, (10, 24)),
        Box(0, 2**16, (6, 6), np.int64),
        Box(0, np.arange(1, 65, dtype=np.float32).reshape(8, 8)),
    ],
)
def test_tables_of_features_stay_vectors(space):
    policy = train_on_noise(space)
    assert (policy.core.frame.features, policy.settings["conv_filters"]) == (
        np.prod(space.shape),
        [],
    )


def test_grid_is_learnt_beside_a_vector():
    policy = dqn.train(games.Grid, progress=False, **games.QUICK).policy
    assert "conv1.weight" in policy.tensors()
    assert dqn.evaluate(policy, games.Grid, episodes=10).mean == 5


def test_released_run_still_reads_its_grid_as_a_vector():
    """Commit ae9bcf3 stored the run at step 240, and gave this hash when it continued to 400."""
    with tarfile.open(ROOT / "tests/fixtures/released/grid-as-vector.tar.xz") as archive:
        archive.extractall(filter="data")
    stored = dqn.load("grid-as-vector")
    assert stored.input_shapes["grid"] == (6, 5, 2)
    assert dqn.evaluate(stored, games.Grid, episodes=10).mean == 1.3
    assert stored.actor().act(games.Grid().reset(seed=0)[0]) in range(3)

    options = {**games.QUICK, "steps": 400, "frame_size": 24, "hidden": [8]}
    run = dqn.train(games.Grid, out="grid-as-vector", progress=False, **options)
    assert run.weights_hash == "96c1826c424b1e91"


def test_detection_can_be_turned_off_and_then_convolutions_are_refused():
    space = Box(0, 1, (30, 30, 3))
    policy = train_on_noise(space, detect_images=False, out="run")
    assert policy.core.frame.features == 2700
    assert dqn.train(lambda: NoiseEnv(space), out="run", steps=32, progress=False).steps == 32
    with pytest.raises(dqn.InputError, match="conv_filters"):
        train_on_noise(space, detect_images=False, conv_filters=[8])


@pytest.mark.parametrize(("high", "gain"), [(1, 255), (255, 1)])
def test_infinite_bounds_are_guessed_from_the_first_observation(high, gain):
    values = Box(0, high, (28, 28, 1))
    policy = train_on_noise(Box(-np.inf, np.inf, values.shape), values, frame_size=56)
    inputs = policy.prepare_inputs(np.full((1, 4, 28, 28, 1), 51 / gain))
    assert (inputs["states"] == 51).all()


def test_value_outside_an_images_bounds_is_an_error():
    with pytest.raises(dqn.Error, match=r"image of values from 0 to 1.*detect_images"):
        train_on_noise(Box(0, 1, (30, 30)), Box(0, 255, (30, 30)))
