"""Kills, full disks and homes that cannot be written."""

import contextlib
import ctypes
import os
import random
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import lowbench as lb
from helpers import COMMAND, MEMORY, cli, cli_json, contents, make_exdark, plugin, run, wait_for, write

resource = pytest.importorskip("resource")

KILLS = 50 if os.environ.get("LOWBENCH_TEST_SLOW") else 12
SHAKY = """
    import time; time.sleep(0.01)
    return lb.Detections([bright_box(image) + ctx.rng.uniform(0, 9, 4)], [ctx.rng.random()], ["person"])
"""


def finished_work(home):
    if not (home / "lowbench.db").exists():
        return set()
    with contextlib.closing(sqlite3.connect(home / "lowbench.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        wanted = {"predictions": "pipeline, image", "runs": "id", "trained": "name", "datasets": "name"}
        return {row for table in tables & wanted.keys() for row in db.execute(f"SELECT {wanted[table]} FROM {table}")}


def survivors(mark):
    def is_ours(process):
        with contextlib.suppress(psutil.Error):
            return process.status() != psutil.STATUS_ZOMBIE and process.environ().get("MARK") == mark

    return list(filter(is_ours, psutil.process_iter()))


def test_kills_at_random_moments_lose_no_finished_work_and_leave_no_process(bdd, tmp_path, monkeypatch):
    make_exdark(tmp_path / "data", 45)
    files = [f"--plugin={each}" for each in (plugin("detector", "shaky", SHAKY), plugin("enhancer", "e"))]
    study = ["-d", "bdd", "--trainer=memory", f"--plugin={write('models/memory.py', MEMORY)}", "--size=20", "--dusk=0"]
    steps = [
        ["data", "add", "tiny", "data"],
        ["run", "-d", "tiny", *files],
        ["submit", "e+shaky", "--licence=MIT"],
        ["study", "day-night", *study, "--ratio=D100N00,D50N50", "--seeds=2", "--only-classes=car"],
    ]

    def outcome():
        verified = [each.metrics for each in lb.verify(Path(os.environ["LOWBENCH_HOME"], "submissions"), quiet=True)]
        return verified, sorted((each.name, each.run, each.metrics["ap"]) for each in lb.list_runs())

    def complete(words, home):
        return [*words, *[f"--out={home}/submissions"] * (words[0] == "submit")]

    seconds = []
    for words in steps:
        started = time.monotonic()
        cli(*complete(words, "home"))
        seconds.append(time.monotonic() - started)
    unbroken, rng, kills = outcome(), random.Random(0), 0

    while kills < KILLS:
        monkeypatch.setenv("LOWBENCH_HOME", str(home := tmp_path / f"after{kills}"))
        lb.add_dataset("bdd", bdd, quiet=True)
        for words, usual in zip(steps, seconds, strict=True):
            for _ in range(4):
                before = finished_work(home)
                environment = os.environ | {"MARK": str(tmp_path)}
                with subprocess.Popen(
                    [*COMMAND, *complete(words, home)],
                    env=environment,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                ) as process:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(rng.uniform(0.2, 1) * usual)
                    process.kill()
                wait_for(lambda: not survivors(str(tmp_path)), seconds=10)
                assert finished_work(home) >= before
                if process.returncode != -9:
                    break
                kills += 1
            if not (words[0] == "submit" and list(home.glob("submissions/tiny*"))):
                cli(*complete(words, home))
        assert outcome() == unbroken


def limited(*arguments, before):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, preexec_fn=before)
    assert "Traceback (most" not in done.stderr, done.stderr
    return done


def test_a_full_disk_gives_a_message_and_the_run_resumes(tiny, blob):
    many = plugin("detector", "many", "return lb.Detections([bright_box(image)] * 9000, [1] * 9000, ['person'] * 9000)")
    [kept], room = run(blob), Path("home/lowbench.db").stat().st_size + 500_000
    command = ["run", "-d", "tiny", "--plugin", many]
    done = limited(*command, before=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert done.returncode and "Cannot use the database" in done.stderr and "disk" in done.stderr
    assert lb.list_runs() == [kept] and cli_json(*command)[0]["metrics"]["recall"] == 1


def heeding_permissions():
    if os.geteuid() == 0 and sys.platform == "linux":
        ctypes.CDLL(None).prctl(24, 1)  # drops CAP_DAC_OVERRIDE, by which root writes anywhere


def test_a_read_only_home_can_be_read_and_says_so_when_it_must_be_written(tiny, blob):
    run(blob, plugin("enhancer", "e"))
    paths, before = [Path("home"), *Path("home").rglob("*")], contents("home")
    for path in paths:
        path.chmod(0o555)
    for words in (
        ["runs", "show", "blob"],
        ["compare"],
        ["leaderboard", "--out=site"],
        ["submit", "blob", "--licence=MIT"],
    ):
        assert limited(*words, before=heeding_permissions).returncode == 0
    for words in (["run", "-d", "tiny", "--plugin", blob, "--seed=1"], ["data", "add", "again", "tiny"]):
        done = limited(*words, before=heeding_permissions)
        assert done.returncode == 2 and "LOWBENCH_HOME" in done.stderr, done.stderr
    assert contents("home") == before
    for path in paths:
        path.chmod(0o755)
