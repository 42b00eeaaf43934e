"""The dqn command, as a user meets it."""

import os
import pty
import shutil
import tomllib

import pytest
from programs import ROMS, ROOT

QUICK = "--warmup-steps 200 --steps 400 --envs 2"


def test_learns_catch(dqn):
    result = dqn.json(
        "train catch --seed 1 --warmup-steps 1k --epsilon-decay-steps 10k --steps 16k"
    )
    assert (result["steps"], result["device"], result["finished"]) == (16_000, "cpu", True)
    assert dqn.json("eval runs/catch-fast-seed1 --episodes 100")["mean"] >= 0.9
    assert dqn.json("eval random --env catch --episodes 100")["mean"] < -0.4
    scores = [float(row["score"]) for row in dqn.rows("runs/catch-fast-seed1/episodes.csv")]
    assert result["score"] == pytest.approx(sum(scores[-10:]) / 10)


SWITCHES = [
    "--target double",
    "--target munchausen",
    "--target munchausen --loss quantile --quantiles 16",
    "--gamma 0.97,0.99@1500 --n-step 5,1@1500 --target max,double@1500",
    "--average-weights 0.8",
    "--dueling",
    "--dueling --dueling-streams",
    "--n-step 3",
    "--prioritized",
    "--noisy --epsilon-start 0 --epsilon-end 0",
    "--target-tau 0.05 --target-sync-steps 8",
    "--learning-rate-decay-steps 20k",
    "--loss huber",
    "--loss categorical --categorical-min -1 --categorical-max 1",
    "--loss quantile --quantiles 16",
    "--loss hl_gauss --hl-gauss-min -1.5 --hl-gauss-max 1.5",
    "--target double --dueling --dueling-streams --n-step 3 --prioritized --noisy "
    "--loss categorical --epsilon-start 0 --epsilon-end 0",
]


@pytest.mark.parametrize("switches", SWITCHES)
def test_each_switch_learns_catch_and_resumes(dqn, switches):
    args = (
        "train catch --seed 1 --conv-filters 16 --conv-kernels 12 --conv-strides 12 --hidden 64 "
        "--preset scalar --prioritized false "
        "--stack-frames 1 --dueling false --n-step 1 --warmup-steps 1k --epsilon-decay-steps 5k "
        f"--learning-rate 5e-4 --learn-every-steps 4 --target-sync-steps 200 {switches}"
    )
    dqn.run(args + " --steps 2k --out run")
    resumed = dqn.json(args + " --steps 3k --out run")
    assert resumed["weights_hash"] == dqn.json(args + " --steps 3k --out whole")["weights_hash"]
    dqn.run(args + " --steps 12k --out run")
    assert dqn.json("eval run --episodes 100")["mean"] >= 0.9


@pytest.mark.parametrize(("features", "least"), [("basic", 0.3), ("bass", 0.9)])
def test_sarsa_learns_catch_and_resumes(dqn, features, least):
    """Random play scores -0.7. Only pairs of features can relate the paddle to the ball."""
    args = f"train catch --preset sarsa --sarsa-features {features} --seed 1 --warmup-steps 300"
    for steps in (100, 1000, 3000):
        resumed = dqn.json(f"{args} --steps {steps} --out run")
    assert resumed["weights_hash"] == dqn.json(args + " --steps 3000 --out whole")["weights_hash"]
    dqn.run(args + " --steps 10k --out run")
    assert dqn.json("eval run --episodes 100 --epsilon 0")["mean"] >= least


def test_games_started_ahead_by_spare_threads_are_the_same_games(dqn):
    args = "train breakout --seed 1 --envs 3 --hidden 8 --warmup-steps 2400 --steps 2500"
    alone, ahead = (dqn.json(f"{args} --threads {count} --out {count}") for count in (1, 6))
    assert alone["weights_hash"] == ahead["weights_hash"]
    assert len(dqn.rows("1/episodes.csv")) > 6
    assert dqn.rows("1/episodes.csv") == dqn.rows("6/episodes.csv")


def test_stops_at_a_score_only_after_ten_games(dqn):
    result = dqn.json("train catch --envs 1 --learn-every-steps 1 --stop-at-score -1")
    assert (result["games"], result["steps"]) == (10, 60)


def test_stops_on_time(dqn):
    assert dqn.json("train catch --minutes 0.01")["seconds"] >= 0.6


@pytest.mark.parametrize(
    ("preset", "protocol", "frame_skip", "noops"),
    [
        ("fast", "rainbow2018", 4, 30),
        ("nature2015", "nature2015", 4, 30),
        ("nips2013", "nips2013", 3, 0),
        ("sarsa", "nips2013", 5, 0),
    ],
)
def test_a_policy_brings_its_own_settings_to_evaluation(dqn, preset, protocol, frame_skip, noops):
    trained = dqn.json(f"train ALE/SpaceInvaders-v5 --preset {preset} {QUICK} --out 'my rün'")
    assert trained["frames"] == frame_skip * trained["steps"]
    result = dqn.json("eval 'my rün/policy.safetensors' --episodes 2")
    assert (result["protocol"], result["noop_max_frames"]) == (protocol, noops)
    assert (result["frame_skip"], result["sticky_actions"]) == (frame_skip, 0.25)
    assert len(result["scores"]) == 2
    assert "actions are NOOP FIRE" in dqn.refusal("eval 'my rün' --env breakout --full-actions no")


def test_random_play_scores_as_published(dqn):
    result = dqn.json("eval random --env breakout")
    assert (result["protocol"], len(result["scores"])) == ("nature2015", 30)
    assert abs(result["human_normalized"]) < 4


def test_an_evaluation_that_never_serves_still_ends(dqn):
    result = dqn.json("eval random --env breakout --sticky-actions 1 --episodes 1")
    assert (result["scores"], result["truncated_games"]) == ([0], 1)


def test_a_runs_config_repeats_it(dqn):
    first = dqn.json(f"train catch {QUICK} --out first")
    config = (dqn.folder / "first/config.toml").read_text()
    assert tomllib.loads(config)["seed"] == first["seed"]
    windows = "\ufeff" + config.replace("\n", "\r\n").replace("batch_size", "Batch_Size")
    (dqn.folder / "copy.toml").write_text(windows, newline="")
    assert dqn.json("train --config copy.toml")["weights_hash"] == first["weights_hash"]
    assert dqn.json(f"train catch {QUICK} --out other")["weights_hash"] != first["weights_hash"]


def test_flags_in_any_spelling(dqn):
    dqn.run(
        "TRAIN Catch --Warmup_Steps=1e2 --steps 0.2k --preset NIPS2013 --dueling --hidden 8,8 "
        "--out r"
    )
    config = tomllib.loads((dqn.folder / "r/config.toml").read_text())
    assert (config["warmup_steps"], config["steps"]) == (100, 200)
    assert (config["dueling"], config["hidden"]) == (True, [8, 8])


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("", "Usage"),
        ("trian pong", "train"),
        ("train", "name a game"),
        ("train pnog", "pong"),
        ("train pong breakout", "unexpected argument 'breakout'"),
        ("train pong --lerning-rate 1", "--learning-rate"),
        ("train pong --preset natur2015", "nature2015"),
        ("train pong --gamma 1.5", "gamma must be a number from 0 to 1"),
        ("train pong --gamma 0,99", "gamma must be a value, or a schedule"),
        ("train pong --head-start-steps 0", "0.97,0.99@300k"),
        ("train pong --huber-delta 2", "needs loss to be huber"),
        ("train pong --steps", "--steps"),
        ("train pong --steps ''", "steps must be"),
        ("train pong --mode 7", "choose from: 0, 1"),
        ("train pong --config missing.toml", "missing.toml"),
        ("train pong --init-from missing", "missing"),
        ("train pong --tf32", "tf32 needs device cuda"),
        ("train pong --preset sarsa --dueling", "no use for dueling"),
        ("train pong --sarsa-lambda 0.5", "need --preset sarsa"),
        ("train pong --screen colour", "not offered for Atari"),
        ("train pong --custom-loss mine", "none was given"),
        ("train Pendulum-v1", "are continuous"),
        ("train CartPoel-v1", "CartPole"),
        ("train pong --replay-capacity 1e9 --steps 1e9 --memory-limit-mb 500", "would fit"),
        ("train catch --conv-kernels 99,4", "larger than"),
        ("train catch --out /dev/null/run", "/dev/null/run"),
        ("eval random", "--env"),
        ("eval nowhere", "nowhere"),
        ("eval random --env pong --protocol human", "nature2015"),
        ("presets slow", "fast"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(dqn, args, message):
    assert message in dqn.refusal(args)
    assert not list(dqn.folder.iterdir())


def test_roms(dqn):
    here = {**os.environ, "ALE_ROMS_DIR": str(dqn.folder)}
    assert "ROM for pong is missing" in dqn.refusal("train pong", env=here)
    for wrong in [b"", b"junk" * 512, (ROMS / "breakout.bin").read_bytes()]:
        (dqn.folder / "pong.bin").write_bytes(wrong)
        assert "wrong ROM" in dqn.refusal("train pong", env=here)
    (dqn.folder / "junk.bin").write_bytes(b"junk" * 512)
    assert "not a ROM that ALE supports" in dqn.refusal("train junk.bin")

    shutil.copy(ROMS / "pong.bin", dqn.folder / "my game.a26")
    by_path = dqn.json(f"train 'my game.a26' {QUICK} --seed 1 --out by-path")
    assert by_path["weights_hash"] == dqn.json(f"train pong {QUICK} --seed 1")["weights_hash"]


def test_a_terminal_gets_a_live_bar(dqn):
    reader, terminal = pty.openpty()
    dqn.run("train catch --minutes 0.01", stderr=terminal)
    os.close(terminal)
    assert b"\r\x1b[?7l[" in os.read(reader, 4096)
    os.close(reader)
    assert "\x1b" not in dqn.run("train catch --minutes 0.02").stderr


def test_lists(dqn):
    two_player = {"combat", "joust", "maze_craze", "warlords"}
    roms = {rom.stem for rom in ROMS.iterdir()}
    assert set(dqn.run("games").stdout.split()) == roms - two_player | {"catch"}
    assert "nature2015" in dqn.run("presets").stdout
    assert tomllib.loads(dqn.run("presets nature2015").stdout)["learning_rate"] == 2.5e-4
    assert dqn.run("--version").stdout.startswith("dqn 0.")
    assert "--warmup-steps" in dqn.run("train --help").stdout


def test_bench_hashes_the_weights_that_training_gives(dqn):
    bench = dqn.json("bench catch --warmup-steps 200 --timed-steps 200 --envs 2")
    assert bench["weights_hash"] == dqn.json(f"train catch {QUICK} --seed 1")["weights_hash"]


def test_the_options_page_is_current(dqn):
    assert (ROOT / "docs/options.md").read_text() == dqn.run("options").stdout
