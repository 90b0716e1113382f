"""A real Ray cluster of two nodes, on loopback."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

import lowbench as lb
from helpers import COMMAND, MEMORY, FileServer, calls, cli, cli_json, make_exdark, plugin, run, wait_for, write

HOST = "127.0.0.2"  # Ray swaps 127.0.0.1 for the machine's outside address
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Ray supports several nodes only on Linux")

SHAKY = """
    note(os.environ.get("NODE", "driver"))
    while os.path.exists(os.environ["CALL_LOG"] + ".stall") and os.environ.get("NODE") == "second":
        time.sleep(0.05)
    time.sleep(0.1)
    return lb.Detections([bright_box(image) + ctx.rng.uniform(0, helper.SHAKE, 4)], [ctx.rng.random()], ["person"])
"""


@contextlib.contextmanager
def node(name, folder, options, **variables):
    """It has a home of its own, and logs its calls where the test does."""
    own = {"NODE": name, "LOWBENCH_HOME": f"{folder}/{name}", "LOWBENCH_WEIGHTS": f"{folder}/{name}/weights"}
    words = [Path(sys.executable).with_name("ray"), "start", "--block", "--num-cpus=1", "--num-gpus=0"]
    words += [f"--node-ip-address={HOST}", "--disable-usage-stats", "--object-store-memory=100000000", *options]
    with open(log := f"{folder}/{name}.log", "w") as output:  # noqa: PTH123
        environment = os.environ | own | variables | {"PYTHONUNBUFFERED": "1"}
        process = psutil.Popen(words, env=environment, stdout=output, stderr=output, cwd=folder)
    try:
        wait_for(lambda: "runtime started" in Path(log).read_text() or process.poll() is not None, 45)
        assert process.poll() is None, Path(log).read_text()
        yield process
    finally:
        kill(process)
        print(Path(log).read_text())


def kill(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        for each in [process, *process.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


@pytest.fixture
def cluster(monkeypatch):
    """The address of the first node, and a way to start the second."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # A short path, since Ray keeps sockets there.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, FileServer() as proxy:
        # Without this file, Ray asks the cloud providers' metadata services where it is, even with usage reports off.
        write(f"{folder}/ray_bootstrap_config.yaml", "{}")
        private = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_TMPDIR": folder}
        private |= {"RAY_health_check_period_ms": "500", "RAY_health_check_initial_delay_ms": "500"}
        private |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": os.urandom(32).hex()}
        for name, value in private.items():
            monkeypatch.setenv(name, value)
        watched = {"HOME": folder, "http_proxy": proxy.url, "https_proxy": proxy.url, "no_proxy": f"127.0.0.1,{HOST}"}
        joining = watched | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}
        address = f"{HOST}:{port}"
        with node("first", folder, ["--head", f"--port={port}", "--include-dashboard=false"], **watched):
            yield address, lambda **more: node("second", folder, [f"--address={address}"], **joining | more)
        assert proxy.requests == [] and not list(Path(folder).rglob("lowbench.db"))


def test_a_node_is_killed_in_mid_run_and_the_scores_are_a_local_runs(cluster, tmp_path, monkeypatch):
    address, second = cluster
    lb.add_dataset("tiny", make_exdark(tmp_path / "tiny", 60), quiet=True)
    write("models/helper.py", "SHAKE = 9")
    file = plugin(
        "detector", "shaky", SHAKY, load="import helper, time; weights.read_text()", parameters="weights: 'Path'"
    )
    command = ["run", "-d", "tiny", "--plugin", str(file), "--detector", f"shaky:weights={write('w.txt', 'w')}"]
    command += ["--plugin", str(plugin("enhancer", "e")), "--enhancer", "e", "--json"]
    log = write("calls.log", "")
    with second() as doomed:
        words = [*COMMAND, *command, "--ray", address]
        driver = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        wait_for(lambda: log.read_text().count("second") > 3 or driver.poll() is not None, 120)
        write("calls.log.stall", "")
        Path("models").rename("moved")  # the nodes have copies of their own
        kill(doomed)
        output, said = driver.communicate(timeout=200)
    assert driver.returncode == 0 and "is lost" in said, said
    assert "driver" not in (called := calls()) and called["first"] > 0

    Path("moved").rename("models")
    monkeypatch.setenv("LOWBENCH_HOME", "local")
    lb.add_dataset("tiny", "tiny", quiet=True)
    for ours, theirs in zip(json.loads(output), cli_json(*command[:-1]), strict=True):
        assert 0 < ours["metrics"]["ap"] < 1
        assert all(ours[key] == theirs[key] for key in ("run", "metrics", "slices"))


def test_a_node_that_differs_is_refused_and_a_study_runs_on_the_rest(cluster, bdd, tiny, blob, tmp_path):
    address, second = cluster
    load = "import time; ctx.record(build=os.environ.get('BUILD', 'usual'))"
    slow = plugin("detector", "slow", "time.sleep(0.5); return lb.Detections([], [], [])", load=load)
    lb.add_dataset("more", make_exdark(tmp_path / "more", 24), quiet=True)
    with second(BUILD="other"):
        done = cli("run", "-d", "more", "--plugin", slow, "--ray", address)
        assert "is refused: the digest of its detector slow differs" in done.stderr and calls() == {"slow": 24}

        options = ["-d", "bdd", "--trainer=memory", f"--plugin={write('models/memory.py', MEMORY)}", "--size=20"]
        options += ["--ratio=D100N00,D50N50", "--seeds=2", "--dusk=0", "--only-classes=car"]
        study = cli_json("study", "day-night", *options, "--ray", address)
        rows = study["trainers"][0]["rows"]
        assert [[row["scores"]["ap50"][name]["value"] for name in ("daytime", "night")] for row in rows] == [
            [1, 0],
            [1, 1],
        ]
        assert calls() == {"epoch0": 4, "epoch1": 4} and len(list(Path("home/trained").glob("*/seen.json"))) == 4

    # The driver has hashed the image by the time that it loads this, and the nodes find other bytes.
    image = tiny / "ExDark/People/2015_00002.png"
    swap = plugin("enhancer", "swap", load=f"os.system('echo >> {image}')")
    done = cli("run", "-d", "tiny", "--plugin", blob, "--plugin", swap, "--ray", address, status=1)
    assert "its data differ from the driver's" in done.stderr and "No node of the cluster is left" in done.stderr


def test_an_address_where_nothing_answers_is_refused_at_once(tiny, blob):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(lb.LowbenchError, match="No Ray cluster answers"):
            run(blob, ray=f"127.0.0.1:{unused.getsockname()[1]}")
