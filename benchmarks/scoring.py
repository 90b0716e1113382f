"""Scoring and comparing, beside hotcoco and pycocotools.

python benchmarks/scoring.py [--sizes exdark bdd]
"""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import hotcoco
import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import lowbench as lb
from lowbench.api import opening
from lowbench.common.reporter import Reporter
from lowbench.results import scoring
from lowbench.store import database, runs
from synthetic import as_coco, made_up_labels, related_detectors

# Images, objects an image, classes. Every image gets 100 boxes.
SIZES = {"small": (100, 2.8, 12), "exdark": (2563, 2.8, 12), "bdd": (10_000, 18, 10)}

PEAK_MEMORY = """
import sys; sys.path.insert(0, sys.argv[1])
import scoring; scoring.scorer()()
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()):
            work()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def scorer() -> Callable[[], float]:
    """From run a's predictions in the database to every metric, overall, by slice and by class."""
    result = lb.get_run("a")
    with database.opened() as db:
        split = opening.open_split(db, "made", None, Reporter(quiet=True))

    def score() -> float:
        with database.opened() as db:
            stored = runs.predictions_of(db, result.run)
        evaluation = scoring.evaluate(stored, result.mapping, split, result.board)
        return evaluation.scores(scoring.whole_and_slices(split), 0.5)[0].metrics["ap"]

    return score


def command(*arguments: str) -> Callable[[], object]:
    return lambda: subprocess.run([sys.executable, "-m", "lowbench", *arguments], check=True, capture_output=True)


def write_files(images: int, objects_an_image: float, classes: int) -> dict[str, list[int]]:
    """Returns the slices."""
    rng = np.random.default_rng(0)
    labels = made_up_labels(images, objects_an_image, classes, rng)
    for name, predicted in zip("ab", related_detectors(labels, 100, 0.1, rng), strict=True):
        truth, results = as_coco(labels, predicted)
        Path(f"{name}.json").write_text(json.dumps(results))
    Path("made").mkdir()
    Path("made/instances.json").write_text(json.dumps(truth))
    slices: dict[str, list[int]] = {}
    for image in truth["images"]:
        for attribute in ("light", "place"):
            slices.setdefault(image[attribute], []).append(image["id"])
    return slices


def measure(size: str) -> None:
    slices = write_files(*SIZES[size])
    lb.add_dataset("made", "made", quiet=True)
    ours = [lb.score(f"{name}.json", "made", name=name, classes="dataset", quiet=True) for name in "ab"]
    lb.compare("a", "b", resamples=50, quiet=True)  # compiles, as only the first use ever does

    truth = hotcoco.COCO("made/instances.json")
    results = [truth.load_res(f"{name}.json") for name in "ab"]

    def hot_score(loaded: object) -> object:
        evaluation = hotcoco.COCOeval(truth, loaded, "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.slice_by(slices)
        return evaluation

    def reference() -> None:
        evaluation = COCOeval(slow_truth, slow_results, "bbox")
        evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
        if abs(evaluation.stats[0] - ours[0].metrics["ap"]) > 1e-9:
            raise SystemExit(f"lowbench has AP {ours[0].metrics['ap']}, and pycocotools {evaluation.stats[0]}")

    with contextlib.redirect_stdout(io.StringIO()):
        slow_truth = COCO("made/instances.json")
        slow_results = slow_truth.loadRes("a.json")
    evaluated = [hot_score(each) for each in results]
    from_file = (
        "import hotcoco as h; t = h.COCO('made/instances.json'); e = h.COCOeval(t, t.load_res('a.json'), 'bbox')"
    )
    from_file += "; e.evaluate(); e.accumulate(); e.summarize()"
    names = iter("cdefg")
    rows = {
        "score stored predictions, all slices": (seconds(scorer(), 5), seconds(lambda: hot_score(results[0]), 5)),
        "compare, 1,000 resamples": (
            seconds(lambda: lb.compare("a", "b", quiet=True), 5),
            theirs := seconds(lambda: hotcoco.compare(*evaluated, n_bootstrap=1000)),
        ),
        "the command `compare`": (seconds(command("compare", "a", "b"), 3), theirs),
        "the command `score`, with intervals": (
            seconds(lambda: command("score", "a.json", "-d", "made", "--classes=dataset", "--name", next(names))(), 3),
            seconds(lambda: subprocess.run([sys.executable, "-c", from_file], check=True, capture_output=True), 3),
        ),
    }
    print(f"{size}: {SIZES[size][0]:,} images × 100 boxes, {len(slices)} slices")
    for name, (own, hot) in rows.items():
        print(f"  {name:38} lowbench {own:7.3f} s   hotcoco {hot:8.3f} s   {hot / own:6.1f}×")
    slow, own = seconds(reference), next(iter(rows.values()))[0]
    print(f"  pycocotools' evaluate and accumulate, without slices: {slow:.2f} s, {slow / own:.0f}×")
    peak = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, Path(__file__).parent])
    print(f"  peak memory of a process that scores stored predictions: {int(peak) / 1024:.0f} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            os.environ["LOWBENCH_HOME"] = folder
            measure(size)


if __name__ == "__main__":
    main()
