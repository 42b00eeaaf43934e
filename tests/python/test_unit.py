"""Runs the C++ tests, a suite at a time, so that one command reports on everything."""

import subprocess

import pytest
from programs import BUILD

PROGRAM = BUILD / "tests/unit_tests"


def suites():
    listing = subprocess.check_output([PROGRAM, "--gtest_list_tests"], text=True)
    return [line.split()[0] for line in listing.splitlines() if line.split()[0].endswith(".")]


@pytest.mark.parametrize("suite", suites())
def test_suite(suite):
    assert subprocess.run([PROGRAM, f"--gtest_filter={suite}*"], check=False).returncode == 0
