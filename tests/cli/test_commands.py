import json
import re
import subprocess
import sys

import pytest

from helpers import cli, cli_json, make_exdark, plugin


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "lowbench", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "Usage" in done.stdout and "typer" in imported
    assert not imported & {"numpy", "torch", "numba", "lowbench_plugins", "sqlite_utils", "pluggy"}


def test_the_commands_from_adding_data_to_removing_a_run(tmp_path, blob):
    assert "test 6" in cli("data", "add", "tiny", make_exdark(tmp_path / "data")).stdout
    assert re.search(r"demo \(demo data\).*\ntiny .*test 6", cli("data", "list").stdout)
    assert re.search(r"People +0 +0 +6 +6", cli("data", "stats", "tiny").stdout)
    assert cli_json("data", "check", "tiny")["passed"]
    assert re.search(r"enhancer +gamma +gamma=0.5 +Apache-2.0 +ready", cli("plugins", "list").stdout)

    black = plugin("enhancer", "black", "return image * 0", parameters="level=0")
    command = ["run", "-d", "tiny", "--plugin", blob, "--plugin", black, "--detector", "blob"]
    done = cli(*command, "--enhancer", "black:level=1")
    assert re.search(r"Low +3 +100.0 +0.0 \(−100.0\)", done.stdout)
    assert "never named Bicycle" in done.stdout and "mAP" not in done.stdout
    assert done.stdout.endswith(f"Leaderboard: {tmp_path}/home/leaderboard/index.html\n")
    assert re.search(r"12 of 12, [\d,.]+/s, 0:00:00 left", done.stderr)

    raw, enhanced = cli_json(*command, "--enhancer", "black:level=1")
    keys = ("name", "enhancer", "denoiser", "model", "images")
    assert [enhanced[key] for key in keys] == ["black:level=1+blob", "black", None, "blob", 6]
    assert raw["metrics"].items() >= {"ap": 1, "ap50": 1, "ap75": 1, "ap_small": None, "ap_medium": 1}.items()
    assert raw["slices"]["light=Low"]["images"] == 3

    assert raw["run"][:8] in cli("runs", "list").stdout
    assert re.search(r"Car +0 +0 +n/a", cli("runs", "show", "blob").stdout)
    first = json.loads(cli("runs", "export", "blob").stdout)[0]
    assert first == {"image_id": "2015_00001.png", "category_name": "person", "bbox": [5, 8, 30, 40], "score": 0.9}
    cli("runs", "remove", enhanced["name"])
    assert cli_json("runs", "list") == [raw]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run -d exdark", "lowbench data add"),
        ("run -d tiny --split tset", "Did you mean 'test'"),
        ("run -d tiny --split val", "holds no image"),
        ("run -d tiny --detector detr", "Did you mean 'detr-r50'"),
        ("run -d tiny --detector gamma", "Give it as --enhancer"),
        ("run -d tiny --detector yolo", "yolo:weights=PATH"),
        ("run -d tiny --enhancer gamma:gamma=dark", "must be a number"),
        ("run -d tiny --only-classes Truck", "no class 'Truck'"),
        ("run -d tiny --limit 0", "The limit must be"),
        ("run -d tiny --workers -1", "workers must be"),
        ("run -d tiny --plugin absent.py", "not a file"),
        ("run -d tiny --device tpu", "no device 'tpu'"),
        ("data add x absent", "does not exist"),
        ("data add demo tiny", "cannot name a dataset"),
        ("data fetch coco", "Known: exdark"),
        ("plugins new ../up", "cannot name a package"),
        ("runs show absent", "no run 'absent'"),
        ("leaderboard --out tiny/imageclasslist.txt", "imageclasslist.txt"),
    ],
)
def test_bad_input_gets_a_message_and_status_2(tiny, arguments, message):
    done = cli(*arguments.split(), status=2)
    assert message in done.stderr and done.stdout == ""
