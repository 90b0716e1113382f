import hashlib
from pathlib import Path

import pytest

import lowbench as lb
from helpers import calls, plugin, run, write

SHA256 = hashlib.sha256(b"7").hexdigest()


@pytest.fixture
def trained(server):
    weights = f"weights=lb.Weights('{server.url}/net.pth', '{SHA256}')"
    return plugin(
        "enhancer", "trained", "note(value); return image", load="value = ctx.weights.read_text()", spec=weights
    )


def status(file):
    return next(info.status for info in lb.list_plugins(file) if info.name == "trained")


def test_weights_download_once_with_progress(tiny, blob, trained, server, capfd):
    server.files["net.pth"] = b"7"
    assert "downloads" in status(trained)
    run(blob, trained, quiet=False)
    assert "Downloading" in capfd.readouterr().err
    assert calls()["7"] == 6 and status(trained) == "ready"
    run(blob, trained, seed=1)
    assert len(server.requests) == 1


def test_weights_with_the_wrong_digest_never_reach_their_place(tiny, blob, trained, server):
    server.files["net.pth"] = b"8"
    results = run(blob, trained)
    assert [result.name for result in results] == ["blob"]
    assert "sha256" in results.failures[0].reason
    assert [file for file in Path("weights").rglob("*") if file.is_file() and file.stat().st_size] == []


def test_a_file_with_the_right_digest_is_used_under_any_name(tiny, blob, trained, server):
    write("weights/other.pth", "1")
    copy = write("weights/mine/renamed", "7")
    assert run(blob, trained).failures == []
    calls()
    copy.rename("weights/again")
    assert run(blob, trained).failures == []
    assert (server.requests, calls()) == ([], {})
