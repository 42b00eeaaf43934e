"""watch and explain on users' environments: frames, timing, paths and signals."""

import os
import signal
import time
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from evaluation_envs import Rendered
from PIL import Image, ImageSequence
from test_pictures import frames_of

import dqn

pytestmark = pytest.mark.in_python


@pytest.fixture(scope="module")
def quiz_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("quiz") / "run"
    return dqn.train(Rendered, out=out, steps=8, seed=1, threads=1, progress=False)


def read_mp4(path):
    """Returns the frame rate and the frame count."""
    video = imageio_ffmpeg.read_frames(str(path))
    return next(video)["fps"], sum(1 for _ in video)


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (np.full((8, 8, 3), 0.6), 153),
        (np.full((8, 8, 4), 153.0, np.float32), 153),
        (np.full((8, 8), 300), 255),
        (np.ones((8, 8, 1), bool), 255),
    ],
)
def test_a_rendered_frame_may_have_any_numeric_type(quiz_run, frame, expected):
    dqn.watch.watch(quiz_run, "video.gif", lambda: Rendered(frame), seconds=0.1)
    assert frames_of("video.gif")[0][200, 200] == pytest.approx([expected] * 3, abs=3)


def test_a_video_honours_render_fps_and_episodes(quiz_run):
    dqn.watch.watch(quiz_run, "one.mp4", lambda: Rendered(render_fps=12))
    dqn.watch.watch(quiz_run, "three.mp4", lambda: Rendered(render_fps=40), episodes=3)
    assert read_mp4("one.mp4") == (12, 6)  # Five steps, and the final state.
    assert read_mp4("three.mp4") == (40, 18)

    dqn.watch.watch(quiz_run, "fast.gif", lambda: Rendered(render_fps=120), episodes=4)
    with Image.open("fast.gif") as gif:
        delays_ms = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
    assert (min(delays_ms), sum(delays_ms)) == (20, 200)


def test_watch_plays_the_episodes_of_eval_under_weight_noise():
    options = {"noisy": True, "noisy_evaluation": True, "steps": 8, "threads": 1, "seed": 1}
    noisy_run = dqn.train("CartPole-v1", progress=False, **options)
    scores = dqn.evaluate(noisy_run, episodes=2, seed=5).scores
    assert scores != dqn.evaluate(noisy_run, episodes=2, seed=5, noisy_evaluation=False).scores
    dqn.watch.watch(noisy_run, "video.mp4", episodes=2, seed=5)
    assert read_mp4("video.mp4")[1] == sum(scores) + 2


@pytest.mark.parametrize("out", ["a%20d/%03d.gif", "-i/-y.mp4", "pipe:1/concat:a|b.gif"])
def test_an_output_path_is_never_interpreted(quiz_run, out):
    dqn.watch.watch(quiz_run, out, Rendered)
    assert [path for path in Path().rglob("*") if path.is_file()] == [Path(out)]


def test_explain_takes_a_run_and_a_number_of_episodes(quiz_run):
    seeds = []

    class Counted(Rendered):
        def reset(self, *, seed=None, options=None):
            seeds.append(seed)
            return super().reset(seed=seed)

    def count_resets(episodes):
        seeds.clear()
        dqn.explain.explain(quiz_run, "picture.svg", Counted, episodes=episodes)
        return len(seeds)

    assert count_resets(4) == count_resets(1) + 3


def test_the_command_leaves_the_sdl_video_driver_alone(command):
    Path("driver.py").write_text("import os\nassert 'SDL_VIDEODRIVER' not in os.environ")
    hidden = ("SDL_VIDEODRIVER", "DISPLAY", "WAYLAND_DISPLAY")
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    command.run("train driver:CartPole-v1 --steps 8 --threads 1 --out run", env=env)
    command.run("watch run --env driver:CartPole-v1 --seconds 0.1 --out cart.gif", env=env)
    assert frames_of("cart.gif")[0][:, :540].std() > 5


@pytest.mark.parametrize(
    ("args", "number"),
    [("watch --out out/a.gif", signal.SIGTERM), ("explain --out out/a.png", signal.SIGINT)],
)
def test_a_signal_removes_the_temporary_files_silently(command, quiz_run, args, number):
    process = command.start(f"{args} {quiz_run.out} --env evaluation_envs:Hanging-v0")
    while not Path("hanging").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)
    assert list(Path("out").iterdir())
    process.send_signal(number)
    assert process.communicate() == ("", "")
    assert process.returncode == -number
    assert not list(Path("out").iterdir())
