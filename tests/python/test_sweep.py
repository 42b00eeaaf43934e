"""Sweeps on this machine. test_sweep_slurm.py has the batch scripts."""

import ctypes
import fcntl
import json
import os
import shutil
import signal
import subprocess
import tarfile
import time
import tomllib
from pathlib import Path

import pytest
from programs import ON_HOST, ROOT

ODD_NAME = "=1+1 <b>'\"$(touch hacked)/../x"
SWEEP = f"""
games = ["catch"]
seeds = [1, 2]
[options]
steps = 600
warmup_steps = 200
hidden = [16]
[[variant]]
name = "plain"
[[variant]]
name = {json.dumps(ODD_NAME)}
n_step = 1
"""
TINY = """
games = ["catch"]
seeds = [1, 2]
[evaluation]
episodes = 2
[options]
steps = 80
warmup_steps = 40
conv_filters = [2, 2]
hidden = [8]
"""
COMMAND = "sweep sweep.toml --out out"


def write(text):
    Path("sweep.toml").write_text(text)


def wait_until(condition, process=None):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None
        time.sleep(0.02)


def read_config(run):
    return tomllib.loads(Path(run, "config.toml").read_text())


def extract_released_sweep():
    with tarfile.open(ROOT / "tests/fixtures/released/sweep.tar.xz") as archive:
        archive.extractall(filter="data")
    Path("sweep").rename("out")
    return Path("sweep.toml").read_text()


def hashes(folder="out"):
    runs = json.loads(Path(folder, "sweep.json").read_text())["runs"]
    return [
        json.loads(Path(folder, run["path"], "final.json").read_text())["weights_hash"]
        for run in runs
    ]


def test_it_gives_the_runs_that_train_would(dqn):
    write("\ufeff" + SWEEP.replace("seeds", "Seeds").replace("\n", "\r\n"))
    assert "4 finished" in dqn.run("sweep sweep.toml --out out").stdout
    alone = dqn.json("train catch --seed 2 --steps 600 --warmup-steps 200 --hidden 16 --n-step 1")
    assert hashes()[3] == alone["weights_hash"]
    assert len(set(hashes())) == 4
    assert not list(Path("out").rglob("best.*"))
    files = dqn.files("out")
    assert "started" not in dqn.run("sweep sweep.toml --out out").stderr
    assert dqn.files("out") == files


def test_it_is_stopped_resumed_and_extended(dqn):
    write(SWEEP.replace("steps = 600", "steps = 1e9"))
    process = dqn.start("sweep sweep.toml --out out --threads 2")
    while len(list(Path("out").rglob("metrics.csv"))) < 2:
        assert process.poll() is None
        time.sleep(0.01)
    try:
        assert "2 waiting, 2 running" in dqn.run("sweep sweep.toml --out out --status").stdout
        assert "in use" in dqn.refusal("sweep sweep.toml --out out")
    finally:
        process.send_signal(signal.SIGTERM)
    assert "2 waiting, 2 stopped" in process.communicate()[0]
    assert process.returncode == 75

    reached = max(
        dqn.json(f"eval {run.parent} --episodes 1")["policy_steps"]
        for run in Path("out").rglob("policy.safetensors")
    )
    for steps in (reached + 200, reached + 400):
        write(SWEEP.replace("steps = 600", f"steps = {steps}"))
        dqn.run("sweep sweep.toml --out out")
    dqn.run("sweep sweep.toml --out whole")
    assert hashes() == hashes("whole")


def test_a_diverged_run_is_not_repeated_and_does_not_stop_the_others(dqn):
    write("drop_replay = true\n" + SWEEP.replace('"plain"', '"plain"\nlearning_rate = 1e6'))
    assert "2 diverged, 2 finished" in dqn.run(COMMAND, status=1).stdout
    assert {path.parts[2] for path in Path("out").rglob("checkpoint*")} == {"plain"}
    files = dqn.files("out")
    assert "2 diverged, 2 finished" in dqn.run(COMMAND, status=1).stdout
    assert dqn.files("out") == files


def test_a_failed_run_is_tried_again(dqn):
    write(TINY + "memory_limit_mb = 1")
    status = dqn.run(COMMAND, status=1).stdout
    assert "2 failed" in status
    assert "this run needs about" in status
    write(TINY)
    assert "2 finished" in dqn.run(COMMAND).stdout


def test_a_periodic_evaluation_gives_a_best_score(dqn):
    write(TINY + "eval_every_steps = 64\neval_episodes = 1")
    dqn.run(COMMAND)
    best = json.loads(Path("out/runs/default/catch-seed1/best.json").read_text())
    assert best["policy_steps"] == 64


def test_a_file_that_contradicts_a_stored_run_is_refused_and_changes_nothing(dqn):
    original = "drop_replay = true\n" + TINY + "n_step = 2\n"
    write(original)
    dqn.run(COMMAND)
    files = dqn.files("out")
    for old, new, message in [
        ("n_step = 2", "", "n_step from '2' to"),
        ("n_step = 2", "n_step = 2\nbatch_size = 8", "batch_size from '32' to '8'"),
        ("steps = 80", "steps = 72", "steps is 72, and the run has already done 80"),
        ("steps = 80", "steps = 80\nminutes = 1e-9", "minutes is 1e-09"),
        ("steps = 80", "steps = 160", "replay was dropped"),
    ]:
        write(original.replace(old, new).replace("[1, 2]", "[3, 1, 2]"))
        assert message in dqn.refusal(COMMAND)
        assert message in dqn.refusal(COMMAND + " --slurm")
        assert "1 waiting, 2 refused" in dqn.run(COMMAND + " --status").stdout
        assert dqn.files("out") == files
    write(original + "batch_size = 32\nminutes = 600")  # A restated default, and a slack limit.
    assert "2 finished" in dqn.run(COMMAND + " --status").stdout


def test_a_released_sweep_stays_finished_and_its_new_seeds_get_its_settings(dqn):
    text = extract_released_sweep()
    files = dqn.files("out/runs")
    assert "6 finished" in dqn.run(COMMAND + " --status").stdout
    write(text.replace("[1, 2]", "[3, 1, 2]"))
    result = dqn.run(COMMAND)
    assert "9 finished" in result.stdout
    assert result.stderr.count("started") == 3
    assert files.items() <= dqn.files("out/runs").items()
    assert read_config("out/runs/one-step/catch-seed3")["gamma"] == 0.99
    assert read_config("out/runs/default/catch-seed3")["gamma"] == "0.97,0.99@300000"
    assert read_config("out/runs/short%20head%20start/catch-seed3")["n_step"] == "5,1@200"
    assert "9 finished" in dqn.run(COMMAND + " --status").stdout


def test_another_evaluation_scores_again_without_training(dqn):
    write(extract_released_sweep().replace("episodes = 5", "episodes = 3"))
    expected = hashes()
    dqn.run(COMMAND)
    assert hashes() == expected
    assert (
        len(json.loads(Path("out/runs/default/catch-seed1/final.json").read_text())["scores"]) == 3
    )


def test_stored_runs_that_the_file_no_longer_names_are_mentioned(dqn):
    write(extract_released_sweep().replace("short head start", "short\u00a0head start"))
    assert "no longer lists 2 of the stored runs" in dqn.run(COMMAND + " --status").stderr


@pytest.mark.in_python
def test_the_sweep_releases_a_simulator_that_allows_one_instance(dqn):
    Path("exclusive.py").write_text(
        "import games, gymnasium, os\n"
        "class ExclusiveEnv(games.Quiz):\n"
        "    def __init__(self): os.mkdir('in-use')\n"
        "    def close(self): os.rmdir('in-use')\n"
        "gymnasium.register('Exclusive-v0', ExclusiveEnv)\n"
    )
    write("games = ['exclusive:Exclusive-v0']\n[options]\nsteps = 20\nenvs = 1")
    assert "1 finished" in dqn.run(COMMAND).stdout


def test_a_newer_format_is_refused(dqn):
    extract_released_sweep()
    Path("out/sweep.json").write_text('{"format_version": 99}')
    assert "format version '99'" in dqn.refusal(COMMAND)


def test_status_lists_every_run_whatever_one_runs_files_hold(dqn):
    write(TINY)
    dqn.run(COMMAND)
    for name in ("config.toml", "status.json", "metrics.csv", "final.json", "sweep.txt"):
        path = Path("out/runs/default/catch-seed1", name)
        original = path.read_bytes()
        for damage in (b"\xff\x00[", b'{"mean": "x", "policy_steps": 80}'):
            path.write_bytes(damage)
            lines = dqn.run(COMMAND + " --status").stdout.splitlines()
            assert "catch-seed1" in lines[0]
            assert lines[1].startswith("finished  default/catch-seed2")
        path.write_bytes(original)


def test_status_keeps_the_digits_of_a_small_score(dqn):
    extract_released_sweep()
    path = Path("out/runs/default/catch-seed1/final.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"mean": 0.000314}))
    assert "final 0.000314" in dqn.run(COMMAND + " --status").stdout


def test_status_needs_no_write_access(dqn):
    write(extract_released_sweep().replace("episodes = 5", "episodes = 3"))
    subprocess.run(["chmod", "-R", "a-w", "out"], check=True)

    def drop_root_privileges():
        drop_capability, override_permissions = 24, 1  # PR_CAPBSET_DROP, CAP_DAC_OVERRIDE
        ctypes.CDLL(None).prctl(drop_capability, override_permissions, 0, 0, 0)

    try:
        result = dqn.run(COMMAND + " --status", preexec_fn=drop_root_privileges)
    finally:
        subprocess.run(["chmod", "-R", "u+w", "out"], check=True)
    assert "6 stopped" in result.stdout


def test_runs_save_when_the_sweep_is_killed_and_then_resume(dqn):
    write(TINY.replace("steps = 80", "steps = 1e9").replace("[1, 2]", "[1]"))
    record = Path("out/runs/default/catch-seed1/status.json")
    for _ in range(2):
        process = dqn.start(COMMAND)
        try:
            wait_until(lambda: record.exists() and '"running"' in record.read_text(), process)
        finally:
            process.kill()
            process.communicate()
        wait_until(lambda: '"stopped"' in record.read_text())
    assert "Resuming at step" in Path("out/logs/default/catch-seed1.log").read_text()
    assert not list(Path("out").rglob("*.failed"))


def test_a_run_that_another_process_holds_is_waited_for(dqn):
    write(TINY.replace("[1, 2]", "[2]"))
    dqn.run(COMMAND)
    write(TINY)
    with open("out/logs/default/catch-seed1.lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        process = dqn.start(COMMAND)
        assert "in another process" in process.stderr.readline()
    assert "2 finished" in process.communicate()[0]
    assert process.returncode == 0


def test_a_job_resolves_only_its_own_variant(dqn):
    write(TINY)
    dqn.run(COMMAND)
    shutil.rmtree("out/runs/default/catch-seed1")
    write(TINY + "[[variant]]\nname = 'default'\n[[variant]]\nname = 'other'\nstpes = 1")
    dqn.run(COMMAND + " --run 0")
    assert Path("out/runs/default/catch-seed1/final.json").exists()
    assert "variant 'other'" in dqn.refusal(COMMAND + " --run 2")


@pytest.mark.parametrize(("used_mb", "expected"), [("0", "5577"), ("15500", "7777")])
def test_runs_are_placed_by_the_free_memory_of_the_gpus(dqn, used_mb, expected):
    write(SWEEP.replace("steps = 600", "steps = 1e9\ndevice = 'cuda'\nbatch_size = 2"))
    env = {**ON_HOST, "CUDA_VISIBLE_DEVICES": "5,7", "DQN_TEST_GPU0_USED_MB": used_mb}
    process = dqn.start(COMMAND + " --threads 4", env=env)
    try:
        while len(list(Path("out").rglob("config.toml"))) < 4:
            assert process.poll() is None
            time.sleep(0.01)
        children = subprocess.check_output(
            ["ps", "-o", "pid=", "--ppid", str(process.pid)], text=True
        ).split()
        variables = [
            v for pid in children for v in Path(f"/proc/{pid}/environ").read_text().split("\0")
        ]
    finally:
        process.terminate()
        process.communicate()
    assert sorted(v[-1] for v in variables if v.startswith("CUDA_VISIBLE")) == list(expected)


def test_a_missing_gpu_is_refused_before_anything_is_written(dqn):
    write(TINY + "device = 'cuda'")
    assert "not available" in dqn.refusal(COMMAND, env={**os.environ, "CUDA_VISIBLE_DEVICES": ""})
    assert os.listdir() == ["sweep.toml"]


@pytest.mark.parametrize(
    ("suite", "count"),
    [("nips7", 7), ("Atari5", 5), ("atari100k", 26), ("nature49", 49), ("atari57", 57)],
)
def test_suites(dqn, suite, count):
    write(f"suite = '{suite}'")
    assert f"{count} waiting" in dqn.run("sweep sweep.toml --out out --status").stdout


def test_a_dry_run_gives_the_costs_and_writes_nothing(dqn):
    write(SWEEP)
    printed = dqn.run("sweep sweep.toml --out out --dry-run").stdout
    assert all(word in printed for word in ("runs: 4", "core-hours", "memory", "disk"))
    assert os.listdir() == ["sweep.toml"]


@pytest.mark.parametrize(
    ("option", "expected"), [("target_sync_steps", "1 of 1 "), ("batch_size", "8 of 30 ")]
)
def test_a_dry_run_times_a_bounded_number_of_variants(dqn, option, expected):
    write(TINY + "".join(f"[[variant]]\nname = 'v{i}'\n{option} = {i}\n" for i in range(1, 31)))
    assert "timing " + expected in dqn.run(COMMAND + " --dry-run").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds = [1]", "either games or suite"),
        ("games = ['pnog']", "pong"),
        ("game = ['pong']", "games"),
        ("suite = 'atari'", "atari57"),
        ("games = ['pong', 'Pong']", "listed twice"),
        ("games = ['pong']\nseeds = [1.5]", "seed must be"),
        ("games = ['pong']\n[options]\nstpes = 1", "steps"),
        ("games = ['pong']\n[options]\nseed = 1", "comes from games and seeds"),
        ("games = ['pong']\n[[variant]]\nn_step = 1", "needs a name"),
        ("games = ['pong']\n[slurm]\naccount = 'a\"\\nb c'", "account"),
        ("games = ['pong']\n[slurm]\narray = '3,5'", "0-MAX_INDEX"),
        ("games = ['pong']\n[slurm]\nmem_per_cpu = 1\nmem-per-cpu = 2", "given twice"),
        ("games = ['pong']\n[options]\nquantiles = 7", "can have no effect"),
        (f"suite = 'atari57'\nseeds = {list(range(1000))}", "57000 runs"),
    ],
)
def test_a_bad_file_is_named_and_leaves_nothing(dqn, text, message):
    write(text)
    assert message in dqn.refusal("sweep sweep.toml --out out")
    assert os.listdir() == ["sweep.toml"]


def test_another_folder_is_left_alone(dqn):
    write(SWEEP)
    assert "not a sweep's directory" in dqn.refusal("sweep sweep.toml --out .")


def test_a_job_of_a_sweep_that_has_not_started_says_so(dqn):
    write(SWEEP)
    assert "start it without --run" in dqn.refusal("sweep sweep.toml --out out --run 0")
    assert not Path("out").exists()
