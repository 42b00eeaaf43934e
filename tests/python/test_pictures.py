"""watch and explain."""

import imageio_ffmpeg
import numpy as np
import pytest
from games import QUICK_FLAGS
from PIL import Image, ImageSequence
from programs import Dqn


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    dqn = Dqn(tmp_path_factory.mktemp("pictures"))
    dqn.run("train seaquest --seed 1 --warmup-steps 500 --steps 1200 --hidden 32 --out run")
    return dqn.folder / "run"


def frames_of(path):
    with Image.open(path) as gif:
        return [np.array(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(gif)]


def test_a_gif_shows_the_game_in_colour(dqn, run):
    dqn.run(f"watch {run} --seconds 2 --out 'new folder/-game.GIF'")
    plain = frames_of("new folder/-game.GIF")
    assert len(plain) == 30
    assert plain[0].shape == (420, 660, 3)
    red, _, blue = plain[0][200, 160]
    assert blue > red + 80  # The sea.
    assert (plain[0][:, 320:] != plain[-1][:, 320:]).any()

    dqn.run(f"watch {run} --seconds 1 --saliency --out salient.gif")
    tinted = abs(frames_of("salient.gif")[10] - plain[10]).sum(2)[:, :320] > 60
    assert 0 < tinted.mean() < 0.5


def test_progress_puts_policies_side_by_side(dqn, run):
    dqn.run(f"watch {run} --progress --max-game-frames 100 --out film.mp4")
    film = imageio_ffmpeg.read_frames("film.mp4")
    assert next(film)["size"][0] > 2 * 320
    assert 15 < sum(1 for _ in film) < 30


def test_own_environments_are_drawn_through_render(dqn):
    dqn.run(f"train games:Colours-v0 {QUICK_FLAGS} --steps 300 --out colours")
    assert "your own code" in dqn.refusal("watch colours --out game.gif")
    dqn.run("watch colours --env games:Colours-v0 --out game.gif")
    assert frames_of("game.gif")[0].shape[1] == 540 + 340
    dqn.run("explain colours --env games:Colours-v0 --out colours.png")

    dqn.run("train CartPole-v1 --steps 8 --out cart")
    dqn.run("watch cart --out cart.gif")
    dqn.run("explain cart --out cart.svg")
    assert frames_of("cart.gif")[0][:, :540].std() > 5


def test_explain_draws_each_part(dqn, run):
    dqn.run(f"explain {run} --out picture.svg")
    svg = (dqn.folder / "picture.svg").read_text()
    for title in (
        "First-layer filters",
        "Feature maps of conv2",
        "What excites conv2",
        "What excites fc",
    ):
        assert title in svg
    assert svg.count("<image") == 6


def test_a_wrong_request_is_named_and_leaves_nothing(dqn, run):
    assert "must end in .gif or .mp4" in dqn.refusal(f"watch {run} --out film.avi")
    assert "needs a run's folder" in dqn.refusal(
        f"watch {run}/policy.safetensors --progress --out a.gif"
    )
    assert "nowhere" in dqn.refusal("explain nowhere --out a.png")
    assert not list(dqn.folder.iterdir())
