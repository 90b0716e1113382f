"""Plugins that misbehave, and runs that are cut off."""

import contextlib
import json
import signal
import sqlite3
import subprocess
from pathlib import Path

import psutil
import pytest

import lowbench as lb
from helpers import COMMAND, calls, cli, cli_json, make_exdark, plugin, run, wait_for

ON_THIRD_IMAGE = "if image.shape[1] == 82 and not os.path.exists('mended'): {}\nreturn image"

# What the plugin does, the reason that is given, and what its log holds.
FAULTS = {
    "raises": ("raise ValueError('too dark')", "ValueError: too dark", "Traceback"),
    "exits": ("raise SystemExit(0)", "SystemExit", "Traceback"),
    "interrupts": ("raise KeyboardInterrupt", "SIGINT", "Traceback"),
    "exits hard": ("os._exit(7)", "exited with status 7", "status 7"),
    "crashes": ("import ctypes; ctypes.string_at(0)", "SIGSEGV", "faulty.py"),
    "is killed": ("os.kill(os.getpid(), 9)", "memory", "SIGKILL"),
    "dies and leaves a child": ("os.fork() and os._exit(1); import time; time.sleep(600)", "status 1", "status 1"),
    "hangs": ("import time; time.sleep(600)", "hung", "faulty.py"),
    "hangs holding the GIL": ("import re; re.match('(a+)+$', 'a' * 99 + 'b')", "hung", "faulty.py"),
    "is stopped": ("import signal; os.kill(os.getpid(), signal.SIGSTOP)", "hung", "hung"),
    "reads stdin": ("input()", "EOFError", "Traceback"),
    "returns nothing": ("return None", "NumPy array", "Traceback"),
}


@pytest.mark.parametrize(("fault", "reason", "logged"), FAULTS.values(), ids=FAULTS)
def test_a_fault_costs_only_its_own_pipelines_and_is_never_stored(tiny, blob, fault, reason, logged):
    files = blob, plugin("enhancer", "faulty", ON_THIRD_IMAGE.format(fault)), plugin("enhancer", "sound")

    results = run(*files, timeout=2)

    assert {result.name: result.metrics["ap"] for result in results} == {"blob": 1, "sound+blob": 1}
    [failure] = results.failures
    assert (failure.plugin, failure.image, failure.pipelines) == ("enhancer faulty", "2015_00003.png", ["faulty+blob"])
    assert reason in failure.reason and logged in Path(failure.log).read_text()
    assert "faulty" not in results.leaderboard.read_text()
    assert psutil.Process().children() == []

    calls()
    Path("mended").touch()
    assert [result.metrics["ap"] for result in run(*files)] == [1, 1, 1]
    redone = calls()
    assert redone.keys() == {"faulty", "blob"} and (redone["faulty"] == 1 or reason == "hung")


@pytest.mark.parametrize(
    ("load", "reason"),
    [
        ("raise OSError('no weights')", "no weights"),
        ("os._exit(1)", "status 1"),
        ("import time; time.sleep(600)", "hung"),
        ("return 5", "must return a function"),
    ],
)
def test_a_model_that_cannot_load_costs_only_its_own_pipelines(tiny, blob, load, reason):
    files = blob, plugin("denoiser", "faulty", load=load), plugin("enhancer", "sound")
    lb.list_plugins(files)
    results = run(*files, timeout=1)
    assert [result.name for result in results] == ["blob", "sound+blob"]
    [failure] = results.failures
    assert reason in failure.reason and failure.pipelines == ["faulty+blob", "sound+faulty+blob"]


@pytest.mark.parametrize(("fault", "reason"), [("os._exit(7)", "status 7"), ("import time; time.sleep(600)", "hung")])
def test_a_model_that_is_alone_in_its_worker_is_supervised_too(tiny, fault, reason):
    call = ON_THIRD_IMAGE.format(fault).replace("return image", "return lb.Detections([], [], [])")
    [failure] = run(plugin("detector", "faulty", call), timeout=1).failures
    assert failure.image == "2015_00003.png" and reason in failure.reason


def test_a_model_that_always_fails_is_given_up(tmp_path, blob):
    lb.add_dataset("tiny", make_exdark(tmp_path / "larger", images=30))
    results = run(blob, plugin("enhancer", "hopeless", "os._exit(1)"))
    assert (len(results), calls()) == (1, {"hopeless": 3, "blob": 30})


def test_a_detector_that_fails_on_one_enhancers_output_keeps_its_other_pipelines(tiny):
    picky = plugin("detector", "picky", "1 / int(image.max()); return lb.Detections([], [], [])")
    results = run(picky, plugin("enhancer", "black", "return image * 0"))
    assert [result.name for result in results] == ["picky"]
    assert "output of black" in results.failures[0].reason


def test_an_unreadable_image_is_named_and_never_scored_as_empty(tiny, blob):
    (tiny / "ExDark/People/2015_00004.png").write_bytes(b"<html>")
    results = run(blob)
    assert (results, [each.image for each in results.failures]) == ([], ["2015_00004.png"])
    assert calls() == {"blob": 5}


def test_an_edit_in_mid_run_cannot_mix_two_versions(tiny, blob):
    sabotage = "if image.shape[1] == 82: open('models/edited.py', 'a').write('#'); os._exit(1)\nreturn image"
    results = run(blob, plugin("enhancer", "edited", sabotage))
    assert [result.name for result in results] == ["blob"]
    assert "changed during the run" in results.failures[1].reason


@pytest.mark.parametrize("workers", [0, 1])
def test_prints_never_reach_stdout(tiny, blob, workers):
    noise = "print('noise' * 9999); os.write(1, b'noise'); os.system('echo noise'); return image"
    done = cli(
        "run",
        "-d",
        "tiny",
        "--plugin",
        blob,
        "--plugin",
        plugin("enhancer", "loud", noise),
        "--json",
        "--workers",
        workers,
    )
    assert [result["metrics"]["ap"] for result in json.loads(done.stdout)] == [1, 1]


def test_the_message_names_the_plugin_the_image_and_the_log(tiny, blob):
    faulty = plugin("enhancer", "faulty", ON_THIRD_IMAGE.format("raise ValueError('[red]dark[/]')"))
    done = cli("run", "-d", "tiny", "--plugin", blob, "--plugin", faulty, "--json", status=1)
    assert [result["name"] for result in json.loads(done.stdout)] == ["blob"]
    assert "The enhancer faulty failed on 2015_00003.png: ValueError: [red]dark[/]" in done.stderr
    [log] = Path("home/logs").iterdir()
    assert str(log.absolute()) in done.stderr


def stored_predictions():
    with contextlib.closing(sqlite3.connect("home/lowbench.db")) as db:
        return db.execute("SELECT count(*) FROM predictions WHERE count").fetchone()[0]


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_killed_run_leaves_no_process_and_resumes_to_the_same_scores(tmp_path, monkeypatch, stop, status):
    lb.add_dataset("tiny", make_exdark(tmp_path / "larger", images=20))
    call = """
        if image.shape[1] == 91 and os.path.exists("stall"):
            os.system("touch stalled; sleep 600")
        return lb.Detections([bright_box(image) + ctx.rng.uniform(0, 9, 4)], [ctx.rng.random()], ["person"])
    """
    files = plugin("detector", "shaky", call), plugin("proposer", "other", "return lb.Proposals([], [])")
    command = ["run", "-d", "tiny", "--plugin", str(files[0]), "--plugin", str(files[1])]
    Path("stall").touch()
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on 'ignore'
    process = subprocess.Popen([*COMMAND, *command], stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, inherited)
    wait_for(lambda: Path("stalled").exists() and stored_predictions() == 11)
    descendants = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(stop)

    assert "Traceback" not in process.communicate()[1] and process.returncode == status
    assert len(descendants) >= 2
    wait_for(lambda: all(map(has_ended, descendants)), seconds=10)
    assert lb.list_runs() == []

    Path("stall").unlink()
    calls()
    resumed, _ = cli_json(*command)
    assert calls()["shaky"] == 9
    monkeypatch.setenv("LOWBENCH_HOME", "fresh")
    lb.add_dataset("tiny", "larger")
    unbroken, _ = cli_json(*command)
    assert 0 < resumed["metrics"]["ap"] < 1
    assert [resumed[key] for key in ("run", "metrics", "slices")] == [
        unbroken[key] for key in ("run", "metrics", "slices")
    ]
