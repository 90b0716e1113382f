import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import lowbench as lb
from helpers import BLOB, FileServer, make_bdd, make_exdark, write

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_SHARED = Path(os.environ["LOWBENCH_TEST_DATA"]).resolve() if os.environ.get("LOWBENCH_TEST_DATA") else None


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOWBENCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LOWBENCH_WEIGHTS", str(tmp_path / "weights"))
    monkeypatch.setenv("CALL_LOG", str(tmp_path / "calls.log"))


@pytest.fixture
def shared():
    if _SHARED is None:
        pytest.skip("needs real data: set LOWBENCH_TEST_DATA")
    return _SHARED


@pytest.fixture
def published_weights(shared, tmp_path):
    shutil.copytree(shared / "weights", tmp_path / "weights", copy_function=shutil.copyfile)


@pytest.fixture
def tiny(tmp_path):
    """The folder of a six-image dataset in ExDark's layout, added as `tiny`."""
    folder = make_exdark(tmp_path / "tiny")
    lb.add_dataset("tiny", folder)
    return folder


@pytest.fixture
def eighty(tmp_path):
    """Like `tiny`, but with enough images for verdicts: 40 of each of two lights."""
    folder = make_exdark(tmp_path / "eighty", 80)
    lb.add_dataset("eighty", folder, quiet=True)
    return folder


@pytest.fixture
def bdd(tmp_path):
    """The folder of a small dataset in BDD100K's layout, added as `bdd`."""
    folder = make_bdd(tmp_path / "bdd")
    lb.add_dataset("bdd", folder)
    return folder


@pytest.fixture
def blob(tmp_path):
    """A plugin whose detector `blob` finds every object of `tiny`."""
    return write(tmp_path / "models" / "blob.py", BLOB)


@pytest.fixture
def server():
    with FileServer() as running:
        yield running
