"""Installs the package's requirements in this environment, and lets it import from a folder."""

import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
requirements = project["build-system"]["requires"] + project["project"]["dependencies"]
subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *requirements], check=True)
Path(sysconfig.get_path("purelib"), "dqn.pth").write_text(f"{Path(sys.argv[1]).resolve()}\n")
