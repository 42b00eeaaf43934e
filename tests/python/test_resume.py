"""Runs that are stopped, killed, extended, damaged or short of room."""

import json
import os
import random
import re
import resource
import signal
import subprocess
import time

import pytest
from programs import BUILD, simd_targets

CATCH = "train catch --seed 1 --warmup-steps 200 --log-every-steps 300"
LOGS = ["episodes.csv", "metrics.csv", "evaluations.csv"]


def start_training(dqn, args):
    """Returns the process once it is about to play, or has found its run finished."""
    process = dqn.start(args)
    for line in process.stderr:
        if line.startswith("It will need"):
            break
    return process


def last_step(run):
    rows = (
        (run / "metrics.csv").read_text().split("\n")[1:-1]
        if (run / "metrics.csv").exists()
        else []
    )
    return int(rows[-1].split(",")[0]) if rows else 0


def assert_same_runs(dqn, first, second):
    for log in LOGS:
        assert dqn.rows(f"{first}/{log}") == dqn.rows(f"{second}/{log}")
    for policy in ["policy.safetensors", "best.safetensors"]:
        assert dqn.files(first).get(policy) == dqn.files(second).get(policy)
    assert "policy.safetensors" in dqn.files(first)


@pytest.mark.parametrize(
    ("steps", "stops"), [(4000, 4), pytest.param(40_000, 10, marks=pytest.mark.long)]
)
def test_signals_at_random_moments_change_nothing(dqn, steps, stops):
    args = (
        f"train breakout --sticky-actions 0.25 --seed 1 --envs 2 --steps {steps} "
        f"--warmup-steps 300 --replay-capacity {steps // 4} --log-every-steps 100 "
        f"--eval-every-steps {steps // 8} --eval-episodes 2 --eval-protocol nature2015 "
    )
    unbroken = dqn.json(args + "--out unbroken")

    rng = random.Random(1)
    partial = dqn.folder / "broken/checkpoint.dqn.partial"
    for stop in range(stops):
        killing, in_a_save = stop % 2 == 0, stop % 4 >= 2
        partial.unlink(missing_ok=True)
        timer = 0.05 if in_a_save else 1
        process = start_training(dqn, f"{args} --out broken --checkpoint-every-seconds {timer}")
        goal = rng.uniform(stop, stop + 1) * 0.7 * steps / stops
        while last_step(dqn.folder / "broken") < goal:
            assert process.poll() is None
            time.sleep(0.002)
        time.sleep(rng.uniform(0, 0.02))
        while in_a_save and not partial.exists() and process.poll() is None:
            time.sleep(0.0002)
        process.send_signal(signal.SIGKILL if killing else signal.SIGTERM)
        process.communicate()
        assert process.returncode == (-signal.SIGKILL if killing else 75)
    assert dqn.json(args + " --out broken")["weights_hash"] == unbroken["weights_hash"]
    assert_same_runs(dqn, "broken", "unbroken")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_saves_and_a_second_process_is_refused(dqn, stop):
    process = start_training(dqn, CATCH + " --json")
    try:
        assert "in use by another process" in dqn.refusal(CATCH)
    finally:
        process.send_signal(stop)
        out, _ = process.communicate()
    assert process.returncode == 75
    saved = json.loads(out)
    assert dqn.json(f"{CATCH} --steps {saved['steps']}")["weights_hash"] == saved["weights_hash"]


def test_a_finished_run_is_left_alone_or_extended(dqn):
    short = dqn.json(CATCH + " --steps 400 --out run")
    files = dqn.files("run")
    again = dqn.json(CATCH + " --steps 400 --out run")
    assert dqn.files("run") == files
    assert again == {**short, "steps_per_second": 0}

    assert dqn.json("train --out run --steps 1000")["seconds"] > short["seconds"]
    dqn.run(CATCH + " --steps 1000 --out whole")
    assert_same_runs(dqn, "run", "whole")
    invocations = [json.loads(line) for line in dqn.files("run")["invocations.jsonl"].splitlines()]
    assert [(i["step"], i["settings"]["steps"]) for i in invocations] == [(0, "400"), (400, "1000")]


def test_an_omitted_seed_is_found_again(dqn):
    assert dqn.json("train catch --steps 8")["seed"] == dqn.json("train catch --steps 16")["seed"]


def test_changed_settings_are_refused_by_name(dqn):
    dqn.run(CATCH + " --steps 400")
    files = dqn.files("runs/catch-fast-seed1")
    assert "gamma from '0.97,0.99@300000' to '0.9'" in dqn.refusal(
        CATCH + " --steps 800 --gamma 0.9"
    )
    assert "warmup_steps" in dqn.refusal("train catch --seed 1")
    assert "env from 'catch'" in dqn.refusal("train pong --out runs/catch-fast-seed1")
    assert "has already done 400" in dqn.refusal(CATCH + " --steps 200")
    assert dqn.files("runs/catch-fast-seed1") == files


def test_other_peoples_files_are_never_overwritten(dqn):
    (dqn.folder / "config.toml").write_text("steps = 5\n")
    assert "not a run's folder" in dqn.refusal("train catch --out .")
    assert "config.toml" in dqn.refusal("train catch --out config.toml")
    assert dqn.files(".") == {"config.toml": b"steps = 5\n"}

    dqn.run(CATCH + " --steps 400 --out run")
    for checkpoint in dqn.folder.glob("run/checkpoint*"):
        checkpoint.unlink()
    assert "has no checkpoint" in dqn.refusal(CATCH + " --out run")


def test_a_damaged_checkpoint_gives_way_to_the_previous_one(dqn):
    for steps in [400, 800]:
        dqn.run(f"{CATCH} --steps {steps} --out run")
    os.truncate(dqn.folder / "run/checkpoint.dqn", 5000)
    assert "is damaged" in dqn.run(CATCH + " --steps 1000 --out run").stderr
    dqn.run(CATCH + " --steps 1000 --out whole")
    assert_same_runs(dqn, "run", "whole")


def test_threads_and_vector_width_leave_the_bits_alone(dqn):
    machines = [f"--threads {threads}" for threads in (1, 2, 8)]
    machines += [f"--simd {simd}" for simd in simd_targets() if simd.startswith("avx")]
    hashes = {
        dqn.json(f"train seaquest --seed 1 --warmup-steps 400 --steps 1200 {machine} --out r{i}")[
            "weights_hash"
        ]
        for i, machine in enumerate(machines)
    }
    assert len(hashes) == 1


def test_a_run_resumes_on_another_kind_of_processor(dqn):
    dqn.run(CATCH + " --steps 400")
    assert dqn.json(CATCH + " --steps 480 --simd portable")["updates"] == 35


@pytest.mark.parametrize("guard", ["", "--divergence-factor 0"])
def test_divergence_keeps_the_last_good_checkpoint(dqn, guard):
    args = f"{CATCH} --learning-rate 1e6 {guard} --out run"
    dqn.run(args + " --steps 200")
    files = dqn.files("run")
    assert "diverged" in dqn.refusal(args + " --steps 4000", status=1)
    for name in ["checkpoint.dqn", "policy.safetensors"]:
        assert dqn.files("run")[name] == files[name]


def test_a_full_disk_keeps_the_last_good_checkpoint(dqn):
    dqn.run(CATCH + " --steps 400 --out run")
    size = (dqn.folder / "run/checkpoint.dqn").stat().st_size

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    args = CATCH + " --steps 1000 --out "
    assert "cannot write" in dqn.refusal(args + "run", status=1, preexec_fn=limit_files)
    assert "Resuming at step 400" in dqn.run(args + "run").stderr
    dqn.run(args + "whole")
    assert_same_runs(dqn, "run", "whole")


def test_a_replay_that_outgrows_its_estimate_is_saved_in_time(dqn):
    """The first frame is blank, and all the others are noise."""
    args = "train games:Static-v0 --seed 1 --envs 1 --warmup-steps 1M --hidden 8 --batch-size 1"
    args += " --replay-capacity 30k --out run"
    assert "The run is saved" in dqn.refusal(args + " --memory-limit-mb 200", status=1)
    saved = int(re.findall(r"at step (\d+)", dqn.run(args + " --steps 10k").stderr)[0])
    assert 1000 < saved < 10_000


def games():
    return subprocess.check_output([BUILD / "dqn", "games"], text=True).split()


@pytest.mark.long
@pytest.mark.parametrize("game", games())
def test_every_game_resumes_in_mid_game(dqn, game):
    """Each environment is a few games in by then, so no game may depend on those before it."""
    args = f"train {game} --seed 1 --warmup-steps 200 --envs 2 --max-game-frames 1000 --out "
    dqn.run(args + "broken --steps 1200")
    dqn.run(args + "broken --steps 2200")
    assert dqn.json(args + "unbroken --steps 2200")["updates"] == 250
    assert_same_runs(dqn, "broken", "unbroken")


@pytest.mark.long
@pytest.mark.parametrize(
    "game",
    ["atlantis2", "chopper_command", "demon_attack", "hangman", "video_checkers", "video_cube"],
)
def test_games_with_hidden_state_resume_through_game_over(dqn, game):
    """ALE's saved states leave out some of what decides when these end."""
    args = f"train {game} --seed 1 --envs 2 --warmup-steps 1M --out "
    # Random play, until the game that each environment resumed is over.
    first = dqn.json(args + "broken --steps 600")["steps"]
    steps = first
    while (
        len(
            {
                int(row["step"]) % 2
                for row in dqn.rows("broken/episodes.csv")
                if int(row["step"]) > first
            }
        )
        < 2
    ):
        steps = dqn.json(f"{args} broken --steps {2 * steps}")["steps"]
    dqn.run(f"{args} unbroken --steps {steps}")
    assert dqn.rows("broken/episodes.csv") == dqn.rows("unbroken/episodes.csv")
    assert dqn.rows("broken/metrics.csv") == dqn.rows("unbroken/metrics.csv")
