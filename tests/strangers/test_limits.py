"""Past each stated limit, a quick refusal within a gigabyte and a half."""

import json
import os
import subprocess
import zipfile
import zlib
from pathlib import Path

import pytest

from helpers import COMMAND, write

resource = pytest.importorskip("resource")

SCORE = "score p.json -d tiny --name n"


def sparse(name, size):
    os.truncate(write(name, ""), size)


def bomb(member, size):
    with zipfile.ZipFile(write("data/bomb.zip", ""), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, "x")
        archive.filelist[0].file_size = size


def huge_picture():
    file = Path("tiny/ExDark/People/2015_00001.png")
    content = file.read_bytes()
    header = b"IHDR" + (60_000).to_bytes(4) * 2 + content[24:29]
    file.write_bytes(content[:12] + header + zlib.crc32(header).to_bytes(4) + content[33:])


def zips_in_zips():
    content = b""
    for _ in range(3):
        with zipfile.ZipFile(write("data/outer.zip", ""), "w") as archive:
            archive.writestr("inner.zip", content)
        content = Path("data/outer.zip").read_bytes()


CASES = {
    "limit of 80,000,000 pixels": (huge_picture, "data check tiny"),
    "512 MiB for an image": (lambda: sparse("tiny/ExDark/People/2015_00001.png", 1 << 30), "data add x tiny"),
    "2,048 MiB for one file.": (lambda: sparse("p.json", 3 << 30), SCORE),
    "64 MiB for a text file": (lambda: sparse("tiny/imageclasslist.txt", 1 << 30), "data add x tiny"),
    "1 MiB for a data.yaml": (lambda: write("y/data.yaml", "names: [a]\nval: v\n" + "#\n" * 2**20), "data add x y"),
    "one file, once unpacked": (lambda: bomb("labels.json", 3 << 30), "data add x data"),
    "16 GiB for a zip in a zip": (lambda: bomb("inner.zip", 17 << 30), "data add x data"),
    "only two deep": (zips_in_zips, "data add x data"),
    "64 folders deep": (lambda: write("data/" + "d/" * 70 + "a.txt", ""), "data add x data"),
    "nested too deeply": (lambda: write("y/data.yaml", "val: v\nnames: " + "[" * 200_000), "data add x y"),
    "recursion depth": (lambda: write("p.json", '[{"bbox": [1, 1, 1, 1], "x": ' + "[" * 200_000), SCORE),
    "limit of 100,000 for one image": (
        lambda: write(
            "p.json", json.dumps([{"image_id": "2015_00001", "category_id": 1, "bbox": [1] * 4, "score": 1}] * 100_001)
        ),
        SCORE,
    ),
}


@pytest.mark.parametrize("message", CASES)
def test_input_past_a_limit_is_refused(tiny, message):
    def capped():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 29, 3 << 29))
        resource.setrlimit(resource.RLIMIT_CPU, (15, 15))

    prepare, words = CASES[message]
    prepare()
    done = subprocess.run([*COMMAND, *words.split()], capture_output=True, text=True, preexec_fn=capped)
    assert done.returncode in (1, 2) and message in done.stdout + done.stderr, done.stderr
