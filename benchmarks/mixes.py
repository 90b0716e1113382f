"""Opening BDD100K's labels at their real size, beside Python's json, and drawing mixes from them.

python benchmarks/mixes.py FOLDER_OF_2018_LABELS

Labels that lack their lanes and box attributes are padded with made-up ones. Each image gets a tiny file.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from PIL import Image

ATTRIBUTES = {"occluded": False, "truncated": False, "trafficLightColor": "none"}
LANE = {
    "category": "lane",
    "attributes": {"laneDirection": "parallel"},
    "poly2d": [{"vertices": [[503.674413, 373.137193]] * 5}],
}
OPEN = """
import time
from lowbench.api import opening
from lowbench.common.reporter import Reporter
from lowbench.store import database
started = time.perf_counter()
with database.opened() as db:
    opening.open_dataset(db, "bdd", Reporter())
print(f"  of that, opening it: {time.perf_counter() - started:.2f} s")
"""


def pad(source: Path, target: Path) -> None:
    with target.open("w") as file:
        for number, frame in enumerate(json.loads(source.read_bytes())):
            if not any("poly2d" in label for label in frame["labels"]):
                marks = {"attributes": ATTRIBUTES, "manualShape": True, "manualAttributes": True}
                frame["labels"] = [label | marks for label in frame["labels"]] + [LANE] * 9
            file.write(("," if number else "[") + json.dumps(frame, indent=4))
        file.write("]")


def timed(what: str, *arguments: str, shown: bool = False) -> None:
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments], stdout=None if shown else subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{what} failed")
    print(f"{what:44} {time.perf_counter() - started:6.1f} s {usage.ru_maxrss / 2**20:5.2f} GiB", flush=True)


def prepare(source: Path) -> None:
    Path("bdd").mkdir()
    with zipfile.ZipFile("labels.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in source.glob("*.json"):
            pad(file, Path("bdd", file.name))
            archive.write(Path("bdd", file.name), file.name)
            folder = Path("images", "train" if "train" in file.name else "val")
            folder.mkdir(parents=True)
            for number, frame in enumerate(json.loads(file.read_bytes())):
                Image.new("RGB", (8, 8)).save(folder / frame["name"], comment=f"{folder}{number}")


def main(source: Path) -> None:
    subprocess.run(
        [sys.executable, __file__, "--prepare", source], check=True
    )  # apart, so that its memory is not counted
    [train] = Path("bdd").glob("*train*")
    print(f"The training file has {train.stat().st_size / 1e9:.2f} GB")
    timed("json.load of it", "-c", f"import json; json.load(open('{train}'))")
    timed("data add, labels alone", "-m", "lowbench", "data", "add", "bdd", "bdd")
    timed("data add, from a zip", "-m", "lowbench", "data", "add", "zipped", "labels.zip")
    timed("a process that opens it again", "-c", OPEN, shown=True)
    timed("five fresh mixes of 20,000", "-m", "lowbench", "mix", "-d", "bdd", "--seed", "1", shown=True)
    Path("images").rename("bdd/images")
    timed("data add, with a tiny file for each image", "-m", "lowbench", "data", "add", "bdd", "bdd")
    timed("a process that opens it again", "-c", OPEN, shown=True)


if __name__ == "__main__":
    labels = Path(sys.argv[-1]).absolute()
    if "--prepare" in sys.argv:
        prepare(labels)
    else:
        with (
            tempfile.TemporaryDirectory() as os.environ["LOWBENCH_HOME"],
            contextlib.chdir(os.environ["LOWBENCH_HOME"]),
        ):
            main(labels)
