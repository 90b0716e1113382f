import contextlib
import hashlib
import os
import shutil
from pathlib import Path

import pytest

import lowbench as lb
from helpers import cli, make_exdark
from lowbench.data import exdark


@pytest.fixture
def source(tmp_path, server, monkeypatch):
    """A small dataset's folder, whose three files the server offers."""
    folder = make_exdark(tmp_path / "source")
    (folder / "ExDark" / "padding.bin").write_bytes(os.urandom(3 << 20))
    for name in ("ExDark", "ExDark_Annno"):
        server.files[f"{name}.zip"] = Path(shutil.make_archive(name, "zip", folder, name)).read_bytes()
    listing = server.files[exdark.LIST_NAME] = (folder / exdark.LIST_NAME).read_bytes()
    monkeypatch.setattr(exdark, "LIST_SHA256", hashlib.sha256(listing).hexdigest())
    monkeypatch.setattr(exdark, "LIST_URL", f"{server.url}/{exdark.LIST_NAME}")
    return folder


def fetch(server):
    return lb.fetch_dataset("exdark", "fetched", accept_terms=True, mirror=server.url)


def test_nothing_is_downloaded_until_the_terms_are_accepted(source, server):
    done = cli("data", "fetch", "exdark", "--mirror", server.url, status=2)
    assert "non-commercial" in done.stderr and "--accept-terms" in done.stderr
    assert server.requests == []


def test_a_dropped_download_resumes_and_a_finished_one_is_not_repeated(source, server):
    server.cut["ExDark.zip"] = 2 << 20
    with pytest.raises(lb.NotReady, match="Could not download"):
        fetch(server)
    assert not Path("fetched/ExDark.zip").exists()

    server.cut.clear(), server.requests.clear()
    assert fetch(server).splits["test"].images_present == 6
    assert {name for name, _ in server.requests} == {"ExDark.zip"}
    assert server.requests[-1][1] >= 1 << 20
    assert Path("fetched/ExDark.zip").read_bytes() == server.files["ExDark.zip"]

    server.requests.clear()
    fetch(server)
    assert server.requests == []


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("ExDark.zip", lambda data: data[: 1 << 20] + bytes(8) + data[(1 << 20) + 8 :], "damaged|not a whole zip"),
        ("ExDark.zip", lambda data: b"<!DOCTYPE html><title>Quota exceeded</title>", "web page"),
        (exdark.LIST_NAME, lambda data: data + b"\n", "sha256"),
    ],
)
def test_a_wrong_file_is_discarded(source, server, name, spoil, message):
    good = server.files[name]
    server.files[name] = spoil(good)
    with pytest.raises(lb.NotReady, match=message):
        fetch(server)
    assert not Path("fetched", name).exists()
    server.files[name] = good
    assert fetch(server).splits["test"].images_present == 6


def test_a_missing_list_is_fetched_by_its_digest(source, server):
    (source / exdark.LIST_NAME).unlink()
    assert lb.add_dataset("x", source).splits["test"].images == 6
    assert server.requests == [(exdark.LIST_NAME, 0)]
    assert not (source / exdark.LIST_NAME).exists()


def test_the_command_fetches_the_real_labels_from_a_mirror(shared, server):
    for name in (exdark.LIST_NAME, "ExDark_Annno.zip"):
        server.files[name] = (shared / "exdark" / name).read_bytes()
    server.files["ExDark.zip"] = Path(shutil.make_archive("cups", "zip", shared / "exdark", "ExDark/Cup")).read_bytes()
    done = cli("data", "fetch", "exdark", "--mirror", server.url, "--accept-terms")
    assert "test 2,563" in done.stdout and "images are missing" in done.stdout


def test_the_labels_can_be_fetched_alone(source, server):
    test = lb.fetch_dataset("exdark", accept_terms=True, mirror=server.url, labels_only=True).splits["test"]
    assert (test.images_present, test.objects) == (0, 6) and "ExDark.zip" not in dict(server.requests)


def test_a_server_that_cannot_resume_does_not_block_the_download_for_good(source, server):
    server.cut["ExDark.zip"], server.can_resume = 2 << 20, False
    with pytest.raises(lb.NotReady):
        fetch(server)
    server.cut.clear()
    with contextlib.suppress(lb.NotReady):
        fetch(server)
    assert fetch(server).splits["test"].images_present == 6
