"""`lowbench run` beside the usual scripts. Each side is a new process, and lowbench's goes on to scores and the site.

python benchmarks/throughput.py EXDARK_FOLDER [--bdd FOLDER --yolo WEIGHTS] [--only detr grid idle yolo]
"""

import argparse
import contextlib
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scoring import command, seconds

import lowbench as lb
from lowbench.api import opening
from lowbench.common import machine
from lowbench.common.reporter import Reporter
from lowbench.results import comparing
from lowbench.scoring import reference
from lowbench.store import database

PLAIN = Path(__file__).absolute().with_name("plain.py")
ENHANCERS, DENOISERS = ["gamma", "clahe", "sci", "zero-dce"], ["bm3d", "bilateral"]
IDLE = """
import lowbench as lb

@lb.hookimpl
def lowbench_detectors():
    return [lb.Detector("idle", lambda ctx: lambda image: lb.Detections([], [], []))]
"""


def plain(name: str, **arguments: object) -> float:
    Path("task.json").write_text(json.dumps([name, arguments]))
    offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(Path.cwd())}
    words = [sys.executable, PLAIN, "task.json"]
    return seconds(lambda: subprocess.run(words, check=True, capture_output=True, env=os.environ | offline))


def report(work: str, ours: float, theirs: float, target: float, more: str = "") -> None:
    print(
        f"{work:34} {ours:7.1f} s against {theirs:7.1f} s: {theirs / ours:5.2f}× (target {target}×) {more}", flush=True
    )


def listed(images: int) -> tuple[str, list[str]]:
    """A split of that many test images, and their files."""
    with database.opened() as db:
        samples = opening.open_split(db, "exdark", None, Reporter(quiet=True)).limited(images).samples
    Path(name := f"{images}.txt").write_text("\n".join(sample.name for sample in samples))
    return name, [sample.image.file.path for sample in samples]


def detr(arguments: argparse.Namespace) -> None:
    split, files = listed(arguments.images)
    theirs = plain("loop", files=files)
    expected = lb.score("plain.json", "exdark", split=split, name="plain", quiet=True).metrics
    for precision, target in (("float32", 1.5), ("bf16", 3)):
        run = command(
            "run", "-d", "exdark", f"--split={split}", "--detector=detr-r50", "--device=cpu", f"--precision={precision}"
        )
        try:
            ours = seconds(run)
        except subprocess.CalledProcessError as error:
            print(error.stderr.decode().splitlines()[-1])
            continue
        found = lb.list_runs()[-1].metrics
        gaps = ", ".join(f"{name} {found[name] - expected[name]:+.5f}" for name in ("ap", "ap50", "ap75"))
        report(f"DETR in {precision}, {len(files)} images", ours, theirs, target, gaps)
    print(f"The same command again: {seconds(run, 3):.2f} s")


def grid(arguments: argparse.Namespace) -> None:
    split, files = listed(arguments.grid_images)
    plain("untrained_yolo", path="grid.pt", classes=["car", "person"])
    lb.check_plugins(DENOISERS, quiet=True)  # so that neither side compiles
    theirs = plain("grid", files=files, enhancers=ENHANCERS, denoisers=DENOISERS, weights="grid.pt")
    options = ["run", "-d", "exdark", f"--split={split}", "--device=cpu", "--seed=1"]  # a seed, to reuse nothing
    options += [f"--enhancer={name}" for name in ENHANCERS] + [f"--denoiser={name}" for name in DENOISERS]
    ours = seconds(command(*options, "--detector=detr-r50", "--detector=yolo:weights=grid.pt"))
    report(f"30 pipelines, {len(files)} images", ours, theirs, 2)
    with_cache = seconds(command(*options, "--detector=yolo:weights=grid.pt,iou=0.6"))
    shutil.rmtree("cache/stages")
    without = seconds(command(*options, "--detector=yolo:weights=grid.pt,iou=0.5"))
    print(f"One more detector: {with_cache:.1f} s, and {without:.1f} s with the cache of stages emptied")


def idle(arguments: argparse.Namespace) -> None:
    """Copies of the JPEG files, each with other bytes after its end, since identical files are computed once."""
    sources = itertools.cycle(file for file in listed(10_000)[1] if file.lower().endswith((".jpg", ".jpeg")))
    Path("copies").mkdir()
    files = [f"copies/{number}.jpg" for number in range(arguments.idle_images)]
    for file, source in zip(files, sources, strict=False):
        Path(file).write_bytes(Path(source).read_bytes() + file.encode())
    labels = {
        "images": [{"id": number, "file_name": Path(file).name} for number, file in enumerate(files)],
        "categories": [{"id": 1, "name": "car"}],
        "annotations": [{"image_id": 0, "category_id": 1, "bbox": [0, 0, 9, 9]}],
    }
    Path("copies/labels.json").write_text(json.dumps(labels))
    Path("idle.py").write_text(IDLE)
    time.sleep(2)  # a file that is younger is not trusted to be finished
    lb.add_dataset("copies", "copies", quiet=True)
    rounds = [
        (
            seconds(command("run", "-d", "copies", "--plugin=idle.py", "--device=cpu", f"--seed={seed}")),
            plain("decode", files=files, threads=machine.cores()),
        )
        for seed in range(3)
    ]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    report(f"An idle plugin, {len(files):,} images", ours, theirs, 0.8)


def yolo(arguments: argparse.Namespace) -> None:
    """The weights must be trained on BDD100K's classes: untrained ones drown Ultralytics' NMS in boxes."""
    if not (arguments.bdd and (weights := arguments.yolo)):
        return print("yolo val: not measured. Give --bdd and --yolo, on a machine with a GPU.")
    on_gpu = bool(shutil.which("nvidia-smi"))
    lb.add_dataset("bdd", arguments.bdd, partial=True, quiet=True)
    data = lb.export_dataset("bdd", "exported", format="yolo", splits="val", quiet=True) / "data.yaml"
    options = {"weights": str(weights), "data": str(data), "device": 0 if on_gpu else "cpu", "workers": machine.cores()}
    options |= {"quantize": 16} if on_gpu else {}
    theirs = min(plain("yolo_val", **options, batch=size) for size in ((32, 32, 64, 128) if on_gpu else (1, 1, 8)))
    device = ["--device=cuda:0", "--precision=fp16"] if on_gpu else ["--device=cpu"]
    ours = seconds(command("run", "-d", "bdd", f"--detector=yolo:weights={weights}", *device))
    result = lb.list_runs()[-1]
    with database.opened() as db:
        evaluation = comparing.evaluation(db, result, opening.split_of(db, result, Reporter(quiet=True)))
    gap = f"AP within {reference.largest_disagreement(evaluation):.1g} of pycocotools"
    return report(f"yolo val, {result.images:,} images, {'GPU' if on_gpu else 'CPU'}", ours, theirs, 2, gap)


def main() -> None:
    parts = {part.__name__: part for part in (detr, grid, idle, yolo)}
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("exdark", "--bdd", "--yolo"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    for name, default in (("--images", 238), ("--grid-images", 8), ("--idle-images", 10_000)):
        parser.add_argument(name, type=int, default=default)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["LOWBENCH_HOME"] = folder
        lb.add_dataset("exdark", arguments.exdark, partial=True, quiet=True)
        lb.list_plugins()
        for name in arguments.only:
            parts[name](arguments)


if __name__ == "__main__":
    main()
