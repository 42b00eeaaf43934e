"""Submission and the batch script, against mock Slurm commands. tests/slurm has a real Slurm."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from test_sweep import COMMAND, ODD_NAME, SWEEP, TINY, wait_until, write

SUBMIT = COMMAND + " --slurm"


def write_mock(name, body=""):
    """The command appends its arguments to NAME.calls, as one line, and then runs `body`."""
    Path("bin", name).write_text(f'#!/bin/bash\nprintf "%s\\n" "$*" >> {name}.calls\n{body}\n')
    Path("bin", name).chmod(0o755)


def read_calls(name):
    path = Path(f"{name}.calls")
    return path.read_text().splitlines() if path.exists() else []


def find_last_script(directory="out"):
    return Path(directory, "jobs", Path(read_calls("sbatch")[-1]).name)


def read_directives(script):
    prefix = "#SBATCH --"
    lines = [line for line in Path(script).read_text().splitlines() if line.startswith(prefix)]
    return dict(line.removeprefix(prefix).partition("=")[::2] for line in lines)


def start_job(script, env, task_index=0):
    task = {"SLURM_ARRAY_JOB_ID": "9", "SLURM_ARRAY_TASK_ID": str(task_index)}
    return subprocess.Popen(["bash", script], env=env | task)


@pytest.fixture
def env(tmp_path):
    (tmp_path / "bin").mkdir()
    write_mock("sbatch", 'echo "Submitted batch job $((100 + $(wc -l < sbatch.calls)))"')
    write_mock("squeue")
    write_mock("scontrol")
    return {**os.environ, "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}


def test_a_job_runs_its_setup_and_keeps_names_as_text(dqn, env):
    assert "$(touch hacked)" in ODD_NAME
    write(SWEEP + "[slurm]\nsetup = ['touch prepared']")
    out = "o ut'$(touch hacked)"
    command = f'sweep sweep.toml --slurm --out "{out}"'
    dqn.run(command, env=env)
    assert read_directives(find_last_script(out))["array"] == "0-3"
    assert start_job(find_last_script(out), env, 3).wait() == 0
    dqn.run(command, env=env)
    assert read_directives(find_last_script(out))["array"] == "0-2"
    assert Path("prepared").exists()
    assert not list(Path().rglob("hacked"))
    assert not read_calls("scontrol")


@pytest.mark.parametrize(
    ("stop_signal", "job_state", "expected"),
    [
        (signal.SIGUSR1, "RUNNING N/A", ["requeue 9_0"]),
        (signal.SIGTERM, "RUNNING 2026-01-01T00:00:00", ["requeue 9_0"]),
        (signal.SIGTERM, "COMPLETING 2026-01-01T00:00:00", ["requeue 9_0"]),
        (signal.SIGTERM, "COMPLETING N/A", []),
    ],
)
def test_a_job_saves_and_requeues_unless_cancelled(dqn, env, stop_signal, job_state, expected):
    write_mock("squeue", f"echo 'squeue: warning 1' >&2; echo '{job_state}'")
    write(TINY.replace("steps = 80", "steps = 1e9"))
    dqn.run(SUBMIT, env=env)
    job = start_job(find_last_script(), env)
    try:
        wait_until(lambda: list(Path("out").rglob("metrics.csv")), job)
    finally:
        job.send_signal(stop_signal)
    assert job.wait() == 75
    assert read_calls("scontrol") == expected
    assert "1 stopped" in dqn.run(COMMAND + " --status").stdout


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("account = 'lab'", {"account": "lab", "gpus": "1", "cpus-per-task": "1", "requeue": ""}),
        ("exclude = ['gpu[01-04,07]', 'big1']", {"exclude": "gpu[01-04,07],big1"}),
        ("constraint = '[(a&b)*2|c]'", {"constraint": "[(a&b)*2|c]"}),
        ("mem_per_gpu = '8G'", {"mem-per-gpu": "8G", "mem": None, "gpus": "1"}),
        ("mem_per_cpu = '8G'", {"mem-per-cpu": "8G", "mem": None}),
        ("mem = '8G'\nmem_per_cpu = false", {"mem": "8G", "mem-per-cpu": None}),
        ("cpus_per_gpu = 4", {"cpus-per-gpu": "4", "cpus-per-task": None}),
        ("gpus_per_node = 'a100:1'", {"gpus-per-node": "a100:1", "gpus": None}),
        ("gpus_per_task = 1", {"gpus": None, "ntasks": "1"}),
        ("gres = 'scratch:9G,gpu:a100:1'", {"gpus": None}),
        ("gres = 'gpu_scratch:9G'", {"gres": "gpu_scratch:9G", "gpus": "1"}),
        ("tres_per_task = 'cpu=2,gres/gpu=1'", {"gpus": None, "cpus-per-task": None}),
        ("no_requeue = true", {"no-requeue": "", "requeue": None}),
        ("array = '%1'", {"array": "0-1%1"}),
    ],
)
def test_directives_replace_or_join_the_defaults(dqn, env, table, expected):
    write(f"{TINY}device = 'cuda'\n[slurm]\n{table}")
    dqn.run(SUBMIT, env=env)
    directives = read_directives(find_last_script())
    assert {name: directives.get(name) for name in expected} == expected


def test_throttled_arrays_run_one_after_another(dqn, env):
    write(TINY.replace("[1, 2]", "[1, 2, 3, 4, 5]") + "[slurm]\narray = '0-1%2'")
    dqn.run(SUBMIT, env=env)
    calls = [call.split() for call in read_calls("sbatch")]
    assert [read_directives(call[-1])["array"] for call in calls] == ["0-1%2", "0-1%2", "0-0%2"]
    dependencies = [[word for word in call if word.startswith("--dependency")] for call in calls]
    assert dependencies == [[], ["--dependency=afterany:101"], ["--dependency=afterany:102"]]


def test_an_array_that_is_too_large_gets_the_remedy(dqn, env):
    write_mock("sbatch", "echo 'sbatch: error: Invalid job array specification' >&2; exit 1")
    write(TINY)
    assert "MaxArraySize" in dqn.refusal(SUBMIT, status=1, env=env)


@pytest.mark.parametrize(
    ("squeue", "submission_count"),
    [
        ("echo '1 warning: slow controller' >&2", 2),
        ("[[ $* == *--clusters=far* ]] && echo 'CLUSTER: far'; true", 2),
        ("[[ $* != *--clusters=all* ]]", 2),
        ("[[ $* == *--all* ]] && echo '7_[0-1]'; true", 1),
        ("[ -z \"$SQUEUE_PARTITION\" ] && echo '7_[0-1]'; true", 1),
        ("[[ $* == *--clusters=far* ]] && printf 'CLUSTER: far\\n7_0\\n'; true", 1),
        ("[[ $* == *--clusters=all* ]] && printf 'CLUSTER: other\\n7_0\\n'; true", 1),
    ],
)
def test_only_queued_jobs_prevent_a_second_submission(dqn, env, squeue, submission_count):
    write_mock("sbatch", "echo 'Submitted batch job 7 on cluster far'")
    write_mock("squeue", squeue)
    write(TINY)
    for _ in range(2):
        dqn.run(SUBMIT, env=env | {"SQUEUE_PARTITION": "other"})
    assert len(read_calls("sbatch")) == submission_count


def test_nothing_is_submitted_or_changed_if_squeue_fails(dqn, env):
    write(TINY)
    dqn.run(SUBMIT, env=env)
    files = dqn.files("out")
    write_mock("squeue", "echo 'controller is down' >&2; exit 1")
    write(TINY.replace("[1, 2]", "[1, 2, 3]"))
    assert "controller is down" in dqn.refusal(SUBMIT, status=1, env=env)
    assert dqn.files("out") == files
