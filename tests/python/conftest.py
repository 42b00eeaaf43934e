import pytest
from programs import Dqn, Probe


@pytest.fixture
def dqn(tmp_path):
    return Dqn(tmp_path)


@pytest.fixture
def command(dqn):
    """The same, for tests that import the package."""
    return dqn


@pytest.fixture
def probe(tmp_path):
    return Probe(tmp_path)


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
