"""The programs under test. DQN_BUILD names another build folder, such as build/asan."""

import csv
import json
import os
import shlex
import subprocess
from pathlib import Path

import safetensors.numpy

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("DQN_BUILD", ROOT / "build")).resolve()
ROMS = ROOT / "build/deps/share/ale/roms"

# For ids such as games:Quiz-v0.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])
)

# With DQN_TEST_GPU=1, `--device cuda` is a real GPU. Otherwise it is its twin on the host.
ON_HOST = {**os.environ, "LD_LIBRARY_PATH": str(BUILD / "tests/cuda_on_host")}
WITH_CUDA = dict(os.environ) if os.environ.get("DQN_TEST_GPU") else ON_HOST


class Dqn:
    """Runs the command in a folder of its own. Arguments are one string, as typed in a shell."""

    def __init__(self, folder):
        self.folder = folder

    def start(self, args, env=WITH_CUDA, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": env, **options}
        command = [BUILD / "dqn", *shlex.split(args)]
        return subprocess.Popen(command, cwd=self.folder, text=True, **options)

    def run(self, args, status=0, **options):
        process = self.start(args, **options)
        out, err = process.communicate()
        assert process.returncode == status, err
        return subprocess.CompletedProcess(args, status, out, err)

    def json(self, args):
        return json.loads(self.run(args + " --json").stdout)

    def refusal(self, args, status=2, **options):
        return self.run(args, status, **options).stderr

    def rows(self, path):
        """A log, without the column that depends on the clock."""
        with open(self.folder / path) as file:
            return [{**row, "seconds": None} for row in csv.DictReader(file)]

    def files(self, path):
        folder = self.folder / path
        return {
            str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()
        }


class Probe:
    """See programs/probe.cc."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, job, settings, **arrays):
        given, taken = self.folder / "in.safetensors", self.folder / "out.safetensors"
        safetensors.numpy.save_file(arrays, given, {k: str(v) for k, v in settings.items()})
        subprocess.run([BUILD / "tests/probe", job, given, taken], check=True, env=WITH_CUDA)
        result = safetensors.numpy.load(taken.read_bytes())
        taken.unlink()
        return result


def simd_targets():
    return subprocess.check_output([BUILD / "tests/probe", "simd"], text=True).split()
