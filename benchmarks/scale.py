"""Each command and its Python call, on a small input and at ten times the usual size, for time and peak memory.

python benchmarks/scale.py [--sizes 100 100000] [--runs 500]
"""

import argparse
import contextlib
import io
import json
import os
import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from PIL import Image
from playwright.sync_api import sync_playwright
from scoring import seconds

import lowbench as lb
from lowbench.api import leaderboards, opening
from lowbench.common.reporter import Reporter
from lowbench.data.prediction_lookup import Placed
from lowbench.results import importing
from lowbench.results.recording import Recorder
from lowbench.store import database
from synthetic import as_coco, made_up_labels, related_detectors

PLUGIN = """
import lowbench as lb

@lb.hookimpl
def lowbench_detectors():
    boxes = lb.Detections([[1, 1, 9, 9]] * 10, [1] * 10, ["class0"] * 10)
    return [lb.Detector("fixed", lambda ctx: lambda image: boxes)]
"""
# Each command, and the same as a call. They run in two homes, so that neither finds the other's work done.
TASKS = {
    "data add made ../made": lambda: lb.add_dataset("made", "../made"),
    "data list": lb.list_datasets,
    "data stats made": lambda: lb.dataset_stats("made"),
    "data check made": lambda: lb.check_dataset("made"),
    "data export made --labels-only --out copy": lambda: lb.export_dataset("made", "copy", labels_only=True),
    "plugins list": lb.list_plugins,
    "run -d made --plugin ../fixed.py": lambda: lb.run("made", plugins="../fixed.py"),
    "score ../a.json -d made --name a --classes dataset": lambda: lb.score(
        "../a.json", "made", name="a", classes="dataset"
    ),
    "compare fixed a": lambda: lb.compare("fixed", "a"),
    "runs list": lb.list_runs,
    "runs show a": lambda: lb.get_run("a"),
    "runs export a": lambda: lb.export_run("a"),
    "leaderboard --out site": lambda: lb.leaderboard("site"),
    "submit a --licence MIT": lambda: lb.submit("a", licence="MIT"),
    "verify": lb.verify,
    "runs remove a": lambda: lb.remove_runs("a"),
}


def measured(words: str) -> str:
    """The time, and the peak of the memory that the command and its workers hold together."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen([sys.executable, "-m", "lowbench", *shlex.split(words)], stdout=log, stderr=log)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            time.sleep(0.03)
        log.seek(0)
        assert process.returncode == 0, log.read()[-2000:]
    return f"{time.perf_counter() - started:7.1f} s {peak / 2**30:5.2f} GiB"


@contextlib.contextmanager
def home(name: str):
    Path(name).mkdir()
    with contextlib.chdir(name):
        os.environ["LOWBENCH_HOME"] = str(Path("home").absolute())
        yield


def commands(images: int) -> None:
    """The pictures are 16 × 16, so that the harness alone is timed. There are 20 boxes an image."""
    rng = np.random.default_rng(0)
    labels = made_up_labels(images, 2.8, 12, rng)
    truth, results = as_coco(labels, related_detectors(labels, 20, 0, rng)[0])
    for row in (*truth["annotations"], *results):
        row["bbox"] = [value / 80 for value in row["bbox"]]
    Path("made").mkdir()
    for image in truth["images"]:
        del image["width"], image["height"]
        Image.fromarray(rng.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(f"made/{image['file_name']}")
    for name, content in (
        ("made/labels.json", json.dumps(truth)),
        ("a.json", json.dumps(results)),
        ("fixed.py", PLUGIN),
    ):
        Path(name).write_text(content)
    del truth, results
    time.sleep(2)  # a file that is younger is not trusted to be finished
    with home("commands"):
        by_command = [measured(words) for words in TASKS]
    with home("calls"), contextlib.redirect_stderr(io.StringIO()):
        by_call = list(map(seconds, TASKS.values()))
    for words, as_command, as_call in zip(TASKS, by_command, by_call, strict=True):
        print(f"{images:7,} images  {words[:30]:30} {as_command}   in Python {as_call:6.2f} s", flush=True)


def site(runs: int) -> None:
    """At ExDark's size: ten detectors, each raw and behind the same enhancers."""
    rng = np.random.default_rng(0)
    labels = made_up_labels(2563, 2.8, 12, rng)
    truth, results = as_coco(labels, related_detectors(labels, 100, 0, rng)[0])
    Path("made").mkdir()
    Path("made/labels.json").write_text(json.dumps(truth))
    Path("new.json").write_text(json.dumps(results))
    with home("site"):
        lb.add_dataset("made", "../made", quiet=True)
        with database.opened() as db:
            split = opening.open_split(db, "made", None, quiet := Reporter(quiet=True))
            board, recorder, controls = (
                opening.boards_for(split, (), None).board(),
                Recorder(db, split.dataset, quiet),
                {},
            )
            for number in range(runs):
                if number == runs - 1:
                    print(f"{runs} runs: the first build {seconds(lambda: leaderboards.refresh(db)):.1f} s")
                found = related_detectors(labels, 8, rng.normal(0, 0.2), rng)[1]
                order = np.argsort(found.image, kind="stable")
                columns = (each[order] for each in (found.image, found.xywh, found.score, found.label))
                name = f"enhancer{number // 10}+" * (number >= 10) + f"detector{number % 10}"
                entrant = importing.store(db, name, Placed(*columns, board.classes, None, 0), split, None)
                controls.setdefault(number % 10, recorder.record(entrant, split, board, controls.get(number % 10), 0.5))
        for words in (
            "leaderboard",
            "score ../new.json -d made --name new --classes dataset --control detector0",
            "runs list",
            "compare detector0 new",
            "leaderboard --out site",
        ):
            print(f"{runs} runs: {words[:30]:30} {measured(words)}", flush=True)
        with sync_playwright() as playwright:
            options = [
                "--disable-gpu",
                "--disable-quic",
                "--disable-background-networking",
                "--disable-component-update",
            ]
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options).new_page()
            for name in ("index.html", f"boards/{board.id}.html"):
                started = time.perf_counter()
                page.goto(Path("home/leaderboard", name).absolute().as_uri())
                page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
                print(f"{runs} runs: {name} is painted after {time.perf_counter() - started:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[100, 100_000])
    parser.add_argument("--runs", type=int, default=500)
    arguments = parser.parse_args()
    for work, size in [
        *((commands, size) for size in arguments.sizes),
        *[(site, arguments.runs)] * bool(arguments.runs),
    ]:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            work(size)


if __name__ == "__main__":
    main()
