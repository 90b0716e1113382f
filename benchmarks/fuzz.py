"""Fuzzes lowbench's own parsers, guided by coverage. Any error but a `LowbenchError` is a finding.

pip install atheris && python benchmarks/fuzz.py -max_total_time=300
"""

import bz2
import contextlib
import json
import os
import sys
import tempfile
import zipfile
from pathlib import Path

import atheris
from PIL import Image

with atheris.instrument_imports(include=["lowbench"]):
    from lowbench.common import privacy
    from lowbench.common.errors import LowbenchError
    from lowbench.common.reporter import Reporter
    from lowbench.data import (
        class_numbers,
        exdark,
        files,
        images,
        prediction_files,
        prediction_lookup,
        reading,
        statistics,
        user_lists,
    )
    from lowbench.plugin import parameters
    from lowbench.submitting import boxes

FRAME = {
    "name": "a.jpg",
    "attributes": {"timeofday": "night"},
    "labels": [{"category": "car", "box2d": {"x1": 1, "y1": 2, "x2": 5, "y2": 6}}],
}
RESULT = {"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5}
COCO = json.dumps(
    {
        "images": [
            {"id": 1, "file_name": "a.jpg", "width": 8, "height": 8, "fog": "yes"},
            {"id": 2, "file_name": "b.jpg"},
        ],
        "categories": [{"id": 1, "name": "car"}],
        "annotations": [RESULT | {"iscrowd": 0, "area": 12}],
    }
)
YAML = "names:\n  0: car\npath: .\nval: images\n"


def dataset(path: Path):
    opened = reading.open_dataset("d", path, False, Reporter(quiet=True))
    [statistics.of_split(opened.split(name)) for name in opened.splits]
    return opened


def predictions(path: Path) -> None:
    prediction_lookup.place(prediction_files.parse(path), BASE.split(), prediction_lookup.Hints("dataset", None, False))


def submitted(path: Path) -> None:
    path.write_bytes(bz2.compress(path.read_bytes(), 1))
    boxes.read(path, ["a.jpg"], False)


def text(path: Path) -> None:
    parameters.parse(privacy.without_folders(path.read_bytes().decode(errors="replace")))


# Each file, its sound content, and what reads it.
TARGETS = [
    ("coco/a.json", COCO, dataset),
    ("bdd/det_val.json", json.dumps([FRAME]), dataset),
    ("yolo/data.yaml", YAML, lambda path: dataset(path.parent)),
    ("yolo2/labels/a.txt", "0 0.5 0.5 0.2 0.2\n0 0.1 0.1 0.2 0.1 0.2 0.3\n", lambda path: dataset(path.parents[1])),
    ("p.json", json.dumps([RESULT]), predictions),
    ("s.json", json.dumps([FRAME]).replace('"category"', '"score": 0.5, "category"'), predictions),
    ("found/a.txt", "0 0.5 0.5 0.2 0.2 0.9\n", lambda path: predictions(path.parent)),
    ("list.txt", "Name | Class\n2015_00001.png 1 2 1 3\n", lambda path: exdark.parse_list(files.one(path))),
    (
        "boxes.txt",
        "% bbGt version=3\nCar 1 2 3 4 0 0 0 0 0 0 0\n",
        lambda path: exdark.parse_annotation(files.one(path)),
    ),
    (
        "slices.csv",
        'Title\nimage;fog\na.jpg;"yes"\nb;no\n',
        lambda path: user_lists.with_csv(BASE, files.one(path)).split().slices,
    ),
    ("split.txt", "name\n1 a.jpg test\nb\n", lambda path: user_lists.listed_names(files.one(path), BASE)),
    ("names.txt", "Classes\n0: car\n1: dog\n", lambda path: class_numbers.names_of({0}, BASE, str(path), False)),
    ("p.bz2", '{"image": "a.jpg", "boxes": [[1, 2, 3, 4]], "scores": [1], "labels": ["car"]}\n', submitted),
    ("model.txt", "yolo:weights=/a b/c.pt,size=3", text),
    *(
        (f"picture.{kind}", None, lambda path: images.load(images.measure(files.one(path)), True))
        for kind in ("jpg", "png", "tif")
    ),
    ("zipped/data.zip", None, lambda path: dataset(path.parent)),
]


def attempt(data: bytes) -> None:
    name, _, read = TARGETS[data[0] % len(TARGETS) if data else 0]
    (path := Path(name).absolute()).write_bytes(data[1:])
    with contextlib.suppress(LowbenchError):
        read(path)


if __name__ == "__main__":
    findings = f"-artifact_prefix={Path.cwd()}/"
    os.chdir(folder := tempfile.mkdtemp())
    os.environ["LOWBENCH_HOME"] = f"{folder}/.home"
    for name in ("base/a.jpg", "yolo/images/a.jpg", "yolo2/images/a.jpg", "picture.jpg", "picture.png", "picture.tif"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(name)
    sound = {
        "base/a.json": COCO,
        "yolo/labels/a.txt": TARGETS[3][1],
        "yolo2/data.yaml": YAML,
        "zipped/data.zip": "",
        "seeds/0": "",
    }
    for name, content in (sound | {name: content for name, content, _ in TARGETS if content}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    with zipfile.ZipFile("zipped/data.zip", "w") as archive:
        archive.writestr("a.json", COCO)
    BASE = dataset(Path("base").absolute())
    for number, (name, *_) in enumerate(TARGETS):
        Path("seeds", str(number)).write_bytes(bytes([number]) + Path(name).read_bytes())
    atheris.Setup([*sys.argv, findings, "-timeout=20", "seeds"], attempt)
    atheris.Fuzz()
