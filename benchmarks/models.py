"""BM3D, Edge Boxes and BING beside the best other implementations, and each model's time and memory.

python -m venv peers && peers/bin/pip install bm3d opencv-contrib-python-headless
python benchmarks/models.py bm3d peers/bin/python
python benchmarks/models.py proposers peers/bin/python EXDARK_FOLDER BING_MODEL_FOLDER
python benchmarks/models.py sizes [MODEL]...
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from skimage import data, metrics

from lowbench.common import machine
from lowbench.common.reporter import Reporter
from lowbench.data import demo, images, reading
from lowbench.plugin.batches import as_output
from lowbench.plugin.loading import Conditions, LoadedModel
from lowbench.plugin.specs import SPEC_TYPES
from lowbench.running.catalog import Catalog
from lowbench.running.pool import Pool
from lowbench.scoring.evaluation import Evaluation
from lowbench.scoring.matching import Predicted, Truth
from lowbench.scoring.protocols import PROPOSALS
from lowbench_plugins._sizing import within

SHELF = "gamma he clahe lime msrcr zero-dce zero-dce-pp sci bilateral nlm bm3d edgeboxes bing adobeboxes adobebing"


def model(text: str) -> Callable[[np.ndarray], object]:
    conditions = Conditions(threads=machine.cores())
    loaded = LoadedModel(Catalog([], Pool(0, conditions, print)).model(text, list(SPEC_TYPES)), conditions, print)
    return lambda image: as_output(loaded([image], 0)[0][0])


def ours(text: str, pictures: Sequence[np.ndarray]) -> tuple[float, list]:
    function = model(text)
    started = time.perf_counter()
    outputs = [function(image) for image in pictures]
    return (time.perf_counter() - started) / len(pictures), outputs


def theirs(python: str, name: str, argument: object, pictures: Sequence[np.ndarray]) -> tuple[float, list]:
    source, target = (f"{os.environ['LOWBENCH_HOME']}/{file}.npz" for file in ("in", "out"))
    np.savez(source, *pictures)
    script = Path(__file__).with_name("peers.py")
    subprocess.run([python, script, name, str(argument), source, target], check=True, stdout=subprocess.DEVNULL)
    seconds, *outputs = np.load(target).values()
    return float(seconds) / len(pictures), outputs


def bm3d(python: str) -> None:
    photos = [data.astronaut(), *(demo.PHOTOS[name].load() for name in ("cat", "coffee", "garage", "street"))]
    photos = [within(photo, 640)[:512, :512].copy() for photo in photos]
    for sigma in (10, 25, 50):
        rng = np.random.default_rng(sigma)
        noisy = [rng.normal(photo, sigma).round().clip(0, 255).astype(np.uint8) for photo in photos]
        (own, cleaned), (other, reference) = ours(f"bm3d:sigma={sigma}", noisy), theirs(python, "bm3d", sigma, noisy)
        psnr = np.array([list(map(metrics.peak_signal_noise_ratio, photos, each)) for each in (cleaned, reference)])
        print(
            f"sigma {sigma}: {psnr[0].mean():.2f} dB in {own:.3f} s, the package {psnr[1].mean():.2f} dB in "
            f"{other:.1f} s, {other / own:.0f}×; differences {(psnr[0] - psnr[1]).round(2)}"
        )


def proposers(python: str, exdark: str, bing_model: str) -> None:
    cv2.setNumThreads(1)
    split = reading.open_dataset("exdark", Path(exdark).absolute(), True, Reporter(quiet=True)).split("test")
    pictures = [within(images.load(sample.image, False), 640) for sample in split.samples]
    truth = Truth(split.object_images, *(split.objects[name] for name in ("label", "xywh", "area", "crowd")))

    def detection_rate(boxes: list[np.ndarray]) -> float:
        scales = [sample.image.width / small.shape[1] for sample, small in zip(split.samples, pictures, strict=True)]
        xyxy = np.vstack([each * scale for each, scale in zip(boxes, scales, strict=True)])
        image = np.repeat(np.arange(len(boxes), dtype=np.int32), list(map(len, boxes)))
        xywh, ranks = np.c_[xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]], -np.arange(len(xyxy), dtype=float)
        evaluation = Evaluation(truth, Predicted(image, image, xywh, ranks), len(boxes), 1, PROPOSALS)
        return evaluation.scores([np.ones(len(boxes), bool)], 0)[0].metrics["detection_rate"]

    for name in ("edgeboxes", "bing", "adobeboxes", "adobebing"):
        own, found = ours(name, pictures)
        line = f"{name:10} {detection_rate([each.xyxy for each in found]):.3f} in {1000 * own:3.0f} ms"
        if not name.startswith("adobe"):
            other, found = theirs(python, name, bing_model, pictures)
            line += f"   OpenCV {detection_rate(found):.3f} in {1000 * other:.0f} ms   {other / own:.1f}×"
        print(line, flush=True)


def sizes(*names: str) -> None:
    for name in names or SHELF.split():
        subprocess.run([sys.executable, __file__, "alone", name], check=True)


def alone(name: str) -> None:
    function, line = model(name), f"{name:12}"
    for size in ((203, 144), (640, 480), (6000, 4000)):
        image = cv2.resize(demo.PHOTOS["garage"].load() // 5, size)
        image += np.random.default_rng(0).integers(8, size=image.shape, dtype=np.uint8)
        function(image[:64, :64])
        started = time.perf_counter()
        function(image)
        line += f"  {size[0]}×{size[1]} {time.perf_counter() - started:7.3f} s"
    print(f"{line}  peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as os.environ["LOWBENCH_HOME"]:
        {"bm3d": bm3d, "proposers": proposers, "sizes": sizes, "alone": alone}[sys.argv[1]](*sys.argv[2:])
