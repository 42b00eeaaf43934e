"""Taking a policy, or the library, elsewhere: ONNX, the C++ package, and the examples."""

import re
import subprocess
import sys

import ale_py
import games
import gymnasium
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto
from programs import BUILD, ROOT

import dqn

PRESETS = sorted(path.stem for path in (ROOT / "presets").glob("*.toml") if path.stem != "sarsa")


def run_onnx(path, inputs):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {i.name: inputs[i.name] for i in session.get_inputs()})[0]


def assert_close(ours, theirs, scale=0):
    """A Q near 0 that is the mean of returns of +-10 is only as exact as they are."""
    assert abs(ours - theirs).max() <= 1e-5 * max(abs(ours).max(), scale / 10)


@pytest.fixture(scope="module")
def real_states():
    envs, rng = dqn.AtariEnvs("seaquest", 4), np.random.default_rng(0)
    return np.concatenate([envs.step(rng.integers(18, size=4)).states for _ in range(250)])


@pytest.mark.parametrize("preset", PRESETS)
def test_onnx_python_and_cpp_agree(command, real_states, preset):
    env, states = "seaquest", real_states
    if preset == "classic":
        env, cart = "CartPole-v1", gymnasium.make("CartPole-v1")
        states = np.array([(cart.reset(seed=i), cart.step(i % 2))[1][0] for i in range(1000)])
    options = {"warmup_steps": 200, "steps": 240, "seed": 1}
    policy = dqn.train(env, preset=preset, out="run", progress=False, **options).policy
    command.run("export run --out model.onnx")
    ours = policy.q_values(states)
    assert_close(ours, run_onnx("model.onnx", {"states": states}), policy.settings["readout_max"])

    states.tofile("states")
    printed = subprocess.check_output(
        [BUILD / "tests/q_values", "run/policy.safetensors", "states"]
    )
    assert np.array_equal(np.array(printed.split(), np.float32), ours.ravel())


@pytest.mark.parametrize("game", [games.MaskedMixed, games.Colours, games.Dials, games.Numbered])
def test_other_observations_export(game):
    options = {**games.QUICK, "steps": 400, "loss": "quantile", "quantiles": 3, "noisy": True}
    if game is games.Colours:
        options["frame_size"] = 24
    policy = dqn.train(game, progress=False, noisy_evaluation=False, **options).policy
    policy.export("model.onnx")
    graph = onnx.load("model.onnx").graph
    byte_inputs = {i.name for i in graph.input if i.type.tensor_type.elem_type == TensorProto.UINT8}
    readers = [node.op_type for node in graph.node if byte_inputs & set(node.input)]
    assert readers == ["Cast"] * len(byte_inputs)  # TensorRT allows nothing else.
    rng, inputs = np.random.default_rng(0), {}
    for field, (name, shape) in zip(
        policy.spaces["observation"], policy.input_shapes.items(), strict=True
    ):
        inputs[name] = {
            "image": rng.integers(256, size=(9, *shape), dtype=np.uint8),
            "vector": rng.normal(size=(9, *shape)).astype(np.float32),
            "discrete": rng.integers(2, size=(9, *shape)),
        }[field["kind"]]
    assert_close(policy.q_values(inputs), run_onnx("model.onnx", inputs))


def test_an_atari_actor_takes_gymnasiums_screens():
    gymnasium.register_envs(ale_py)
    policy = dqn.train("seaquest", warmup_steps=200, steps=400, seed=1, progress=False).policy
    raw = gymnasium.make("ALE/Seaquest-v5", frameskip=1, repeat_action_probability=0)
    wrapped = gymnasium.wrappers.AtariPreprocessing(raw, noop_max=0, frame_skip=1)
    stacked = gymnasium.wrappers.FrameStackObservation(wrapped, 4)
    from_rgb, from_frames, agreed = policy.actor(), policy.actor(), []
    state, _ = stacked.reset(seed=0)
    for step in range(300):
        best = policy.q_values(state[None]).argmax()
        assert from_frames.act(state[-1]) == best
        agreed.append(from_rgb.act(raw.unwrapped.ale.getScreenRGB()) == best)
        state, *_ = stacked.step(step // 20 % 18)
    assert np.mean(agreed) > 0.97  # OpenCV rounds a few pixels the other way.


def test_the_documented_loss_learns():
    example = (ROOT / "examples/own_loss.py").read_text()
    assert example in (ROOT / "docs/extending.md").read_text()
    assert float(subprocess.check_output([sys.executable, "-c", example])) >= 0.9


def test_training_imports_no_pytorch():
    code = "import dqn, sys; dqn.train('CartPole-v1', steps=8); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_cpp_example_learns_against_the_installed_library(tmp_path):
    def run(*words):
        return subprocess.check_output(words, text=True)

    run("cmake", "--install", ROOT / "build", "--prefix", "prefix")
    run(
        "cmake",
        "-S",
        ROOT / "examples/maze",
        "-B",
        "maze",
        f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix",
    )
    run("cmake", "--build", "maze")
    assert "The exit was reached in 21 steps" in run("maze/maze")

    assert str(ROOT) not in run("ldd", "maze/maze")
    library = re.findall(r"=> (\S*libdqn\S*)", run("ldd", "maze/maze"))[0]
    assert b"ALEInterface" not in (tmp_path / library).read_bytes()
