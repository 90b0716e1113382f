"""The demo dataset: photographs that ship inside our dependencies, darkened to three light levels.

The boxes are model-labelled: a language model set them by looking at each picture, with no detector's help.
"""

import importlib.util
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lowbench.common import digests, folders
from lowbench.common.errors import LowbenchError
from lowbench.common.memo import Memo
from lowbench.common.reporter import Reporter
from lowbench.data import darken, files, images
from lowbench.data.dataset import Dataset, ImageFile, Sample, numbered, pack
from lowbench.plugin.outputs import Image

NAME = "demo"
CLASSES = ["Bicycle", "Bottle", "Bus", "Cat", "Cup", "Motorbike", "People", "Table"]
STOPS = {"Dim": 3, "Dark": 7, "Darkest": 9}


class Photo(NamedTuple):
    package: str
    path: str
    size: tuple[int, int]
    boxes: list[tuple[str, int, int, int, int]]
    """Class, left, top, right, bottom."""

    def load(self) -> Image:
        spec = importlib.util.find_spec(self.package)
        file = Path(spec.origin).parent / self.path if spec and spec.origin else None
        image = images.decode(file.read_bytes(), exif=False) if file and file.is_file() else None
        if image is None or image.shape[1::-1] != self.size:
            raise LowbenchError(f"The demo needs {self.path} from {self.package}, which is missing or changed.")
        return image


PHOTOS = {
    "astronaut": Photo("skimage", "data/astronaut.png", (512, 512), [("People", 20, 15, 365, 512)]),
    "cat": Photo("skimage", "data/chelsea.png", (451, 300), [("Cat", 0, 0, 402, 300)]),
    "coffee": Photo("skimage", "data/coffee.png", (600, 400), [("Cup", 171, 17, 411, 307), ("Table", 0, 0, 600, 400)]),
    "garage": Photo(
        "skimage",
        "data/motorcycle_left.png",
        (741, 500),
        [("Motorbike", 92, 74, 684, 450), ("Bicycle", 0, 124, 118, 230), ("Bottle", 400, 50, 418, 92)],
    ),
    "street": Photo(
        "ultralytics",
        "assets/bus.jpg",
        (810, 1080),
        [
            ("Bus", 3, 229, 803, 740),
            ("People", 50, 399, 246, 903),
            ("People", 222, 406, 345, 859),
            ("People", 669, 394, 810, 879),
            ("People", 0, 552, 77, 872),
            ("Bicycle", 655, 14, 752, 92),
        ],
    ),
    "touchline": Photo(
        "ultralytics",
        "assets/zidane.jpg",
        (1280, 720),
        [("People", 122, 200, 1150, 720), ("People", 748, 42, 1145, 720)],
    ),
}


def build(reporter: Reporter) -> Dataset:
    """The pictures are made in the cache on first use."""
    recipe = digests.of_value(STOPS, digests.of_file(Path(darken.__file__)))
    folder = folders.cache() / NAME / recipe[:12]
    pictures = [(photo, light, folder / f"{photo}-{light.lower()}.png") for photo in PHOTOS for light in STOPS]
    if not all(path.exists() for _, _, path in pictures):
        reporter.status("Making the demo pictures")
        for seed, (photo, light, path) in enumerate(pictures):
            dark = darken.darken(PHOTOS[photo].load(), STOPS[light], np.random.default_rng(seed))
            images.save(dark, path)
    memo = Memo("demo", recipe, list[ImageFile])
    known = {image.file: image for image in memo.get() or ()}
    indexed = memo.put([known.get(file := files.one(path)) or images.measure(file) for _, _, path in pictures])
    samples = [
        Sample(path.name, f"{NAME}/{photo}", {"light": light}, _objects(PHOTOS[photo]), image)
        for (photo, light, path), image in zip(pictures, indexed, strict=True)
    ]
    dataset = Dataset(
        name=NAME,
        format=NAME,
        classes=CLASSES,
        class_ids=list(range(1, len(CLASSES) + 1)),
        attributes={"light": list(STOPS)},
        samples=samples,
        splits={"test": list(range(len(samples)))},
        demo=True,
    )
    return numbered(dataset)


def _objects(photo: Photo) -> bytes:
    return pack([(CLASSES.index(name), x1, y1, x2 - x1, y2 - y1) for name, x1, y1, x2, y2 in photo.boxes])
