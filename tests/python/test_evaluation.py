"""dqn eval and dqn.evaluate: ids, options, results and inputs."""

import os
import re
import shlex
import subprocess
import sys
import tarfile
import threading
import tomllib
from pathlib import Path

import ale_py
import gymnasium
import pytest
from games import Quiz
from programs import ROOT, Dqn

import dqn

gymnasium.register_envs(ale_py)

pytestmark = pytest.mark.in_python

SHORT_ATARI = {"episodes": 1, "max_game_frames": 60, "threads": 1}


@pytest.fixture(scope="module")
def cartpole_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("cartpole") / "run"
    return dqn.train("CartPole-v1", out=out, steps=8, seed=1, threads=1, progress=False)


def test_an_id_is_ataris_exactly_if_ale_registers_it():
    for game in ale_py.roms.get_all_rom_ids():
        env_id = f"{ale_py.registration.rom_id_to_name(game)}-v4"
        expected = "random number of frames" if env_id in gymnasium.registry else "cannot find"
        with pytest.raises(dqn.InputError, match=expected):
            dqn.evaluate("random", env_id)
    assert dqn.evaluate("random", "Blackjack-v1").details["env"] == "Blackjack-v1"
    assert dqn.evaluate("random", "ale_py:ALE/Pong-v5", **SHORT_ATARI).details["env"] == "pong"


@pytest.mark.parametrize(
    ("env_id", "suggestion"),
    [("Pong-v5", "ALE/Pong-v5"), ("BrekoutNoFrameskip-v4", "BreakoutNoFrameskip-v4")],
)
def test_a_misspelt_atari_id_gets_a_suggestion(command, env_id, suggestion):
    assert suggestion in command.refusal(f"eval random --env {env_id}")


def test_the_call_suggested_for_a_ram_id_trains():
    with pytest.raises(dqn.InputError) as error:
        dqn.train("ALE/MsPacman-ram-v5")
    factory = eval(re.search(r"dqn\.train\((.*)\)$", str(error.value))[1])
    run = dqn.train(factory, steps=8, envs=1, threads=1, progress=False)
    assert run.policy.input_shapes == {"states": (128,)}


def test_only_the_default_mode_has_a_human_normalised_score():
    def evaluate(**options):
        return dqn.evaluate("random", "space_invaders", **SHORT_ATARI, **options)

    default = evaluate()
    assert default.details["emulator_version"] == f"ALE {ale_py.__version__}"
    assert evaluate(mode=0).human_normalized == default.human_normalized < 0
    assert evaluate(mode=1).human_normalized is None
    assert evaluate(difficulty=1).human_normalized is None


def test_small_scores_keep_their_digits(command):
    text = command.run("eval random --env evaluation_envs:TinyReward-v0").stdout
    assert float(re.search(r"mean score ([^,]+),", text)[1]) == pytest.approx(1.25e-4)


@pytest.mark.parametrize(
    ("env", "option"),
    [
        ("CartPole-v1", {"mode": 1}),
        ("CartPole-v1", {"noop_max_frames": 30}),
        ("CartPole-v1", {"epsilon": 0.5}),
        ("catch", {"frame_skip": 2}),
        ("catch", {"device": "cuda"}),
        ("catch", {"noisy_evaluation": True}),
        ("pong", {"env_processes": True}),
    ],
)
def test_an_option_that_cannot_apply_is_refused(env, option):
    with pytest.raises(dqn.InputError, match=f"{next(iter(option))} = .* can have no effect"):
        dqn.evaluate("random", env, **option)


def test_restating_a_default_is_accepted():
    restated = dqn.evaluate("random", "CartPole-v1", mode=-1, frame_skip=1, epsilon=1, device="cpu")
    assert restated.scores == dqn.evaluate("random", "CartPole-v1").scores


def test_a_declared_time_limit_beats_the_default_cap():
    env_id = "evaluation_envs:Endless-v0"
    run = dqn.train(Quiz, steps=8, threads=1, progress=False)
    assert dqn.evaluate(run, env_id, episodes=1, epsilon=1).mean == 108_010
    assert dqn.evaluate("random", env_id, episodes=1).mean == 108_010
    assert dqn.evaluate("random", env_id, episodes=1, max_game_frames=7).mean == 7


def test_a_run_stands_for_its_policy(cartpole_run):
    assert dqn.evaluate(cartpole_run).scores == dqn.evaluate(cartpole_run.out).scores


def test_the_env_flag_that_eval_suggests_works(command):
    command.run("train games:Quiz-v0 --steps 8 --threads 1 --out run")
    flag = re.search(r"add (--env \S+)", command.refusal("eval run"))[1]
    assert command.json(f"eval run {flag}")["env"] == "games:Quiz-v0"


def test_the_final_policy_never_stands_in_for_the_best(command, cartpole_run):
    best = cartpole_run.out / "best.safetensors"
    assert "eval_every_steps" in command.refusal(f"eval {best}")
    cartpole_run.policy.save(best)  # As the release did.
    with pytest.raises(dqn.InputError, match="no best policy"):
        dqn.load(best)

    command.run("train CartPole-v1 --steps 16 --eval-every-steps 8 --threads 1 --out evaluated")
    assert command.json("eval evaluated/best.safetensors")["policy_steps"] > 0


def test_rainbow_is_evaluated_with_its_noise(tmp_path):
    options = {"warmup_steps": 100, "steps": 104, "hidden": [16], "threads": 1, "seed": 1}
    run = dqn.train("CartPole-v1", preset="rainbow", progress=False, **options)
    noisy, mean = dqn.evaluate(run), dqn.evaluate(run, noisy_evaluation=False)
    assert noisy.details["noisy_evaluation"]
    assert not mean.details["noisy_evaluation"]
    assert noisy.scores != mean.scores

    with tarfile.open(ROOT / "tests/fixtures/released/rainbow.tar.xz") as archive:
        archive.extractall(tmp_path / "released", filter="data")
    stored = dqn.load(next((tmp_path / "released").rglob("policy.safetensors")))
    assert stored.settings["noisy"]
    assert not dqn.evaluate(stored, **SHORT_ATARI).details["noisy_evaluation"]


def test_the_drawing_modules_load_on_first_use():
    script = """
import sys, dqn
assert "matplotlib" not in sys.modules
assert {"watch", "explain", "report"} < set(dir(dqn))
assert callable(dqn.watch.watch) and callable(dqn.explain.explain) and callable(dqn.report.report)
assert not hasattr(dqn, "missing")
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def run_with_pipe(command: Dqn, args, content, kind):
    """Runs the command with {} in `args` replaced by the path of a pipe that yields `content`."""
    if kind == "fifo":
        os.mkfifo(path := "input")
        writer, options = path, {}
    else:
        reader, writer = os.pipe()
        path = "/dev/stdin" if kind == "stdin" else f"/dev/fd/{reader}"
        options = {"stdin": reader} if kind == "stdin" else {"pass_fds": [reader]}

    def write():
        with open(writer, "wb") as pipe:
            pipe.write(content)

    threading.Thread(target=write, daemon=True).start()
    result = command.run(args.format(shlex.quote(path)), **options)
    if kind != "fifo":
        os.close(reader)
    return result


@pytest.mark.parametrize(
    ("flag", "kind"), [("--config ", "stdin"), ("--config=", "descriptor"), ("--config ", "fifo")]
)
def test_piped_settings_reach_python(command, flag, kind):
    args = f"train CartPole-v1 {flag}{{}} --steps 8 --threads 1 --out run"
    run_with_pipe(command, args, b"batch_size = 7", kind)
    assert tomllib.loads(Path("run/config.toml").read_text())["batch_size"] == 7


def test_a_piped_policy_and_sweep_file_reach_python(command, cartpole_run):
    policy = (cartpole_run.out / "policy.safetensors").read_bytes()
    assert "CartPole-v1: mean score" in run_with_pipe(command, "eval {}", policy, "stdin").stdout
    sweep = b'games = ["CartPole-v1"]\n[options]\nsteps = 8'
    run_with_pipe(command, "sweep {} --out sweep --threads 1", sweep, "descriptor")
    assert Path("sweep/runs/default/CartPole-v1-seed1/final.json").exists()
