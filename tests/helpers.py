"""Small datasets, plugins and a file server for the tests."""

import json
import os
import subprocess
import sys
import textwrap
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from PIL import Image

import lowbench as lb
from lowbench.plugin.batches import as_output
from lowbench.plugin.loading import Conditions, LoadedModel
from lowbench.plugin.specs import SPEC_TYPES
from lowbench.running.catalog import Catalog
from lowbench.running.pool import Pool

COMMAND = [sys.executable, "-m", "lowbench"]

PREAMBLE = """
import os
import numpy as np
import lowbench as lb

def note(name):
    with open(os.environ["CALL_LOG"], "a") as log:
        log.write(name + "\\n")

def bright_box(image):
    rows, columns = np.nonzero(image[..., 0] > image[0, 0, 0])
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] if len(rows) else [0, 0, 3, 3]
"""


def plugin_text(kind, name, call, load="", parameters="", spec=""):
    """A plugin with one model. `call` is the body of its function of `image`, and `load` runs before that."""
    call, load = (textwrap.dedent(text).strip("\n") for text in (call, load))
    return f"""{PREAMBLE}
def load(ctx, {parameters}):
{textwrap.indent(load, "    ")}
    def call(image):
        note({name!r})
{textwrap.indent(call, "        ")}
    return call

@lb.hookimpl
def lowbench_{kind}s():
    return [lb.{kind.capitalize()}({name!r}, load, {spec})]
"""


BLOB = plugin_text("detector", "blob", "return lb.Detections([bright_box(image)], [0.9], ['person'])")

# It remembers how bright the objects of its examples were, and then finds only objects of such a brightness.
MEMORY = f"""{PREAMBLE}
import json, pathlib, time

def load_trainer(ctx, epochs: int = 2):
    def train(job):
        first = int(job.checkpoint.read_text()) if job.checkpoint.exists() else 0
        for epoch in range(first, epochs):
            if ".trial" not in str(job.folder):
                note(f"epoch{{epoch}}")
                while epoch == 1 and job.seed == 1 and os.environ.get("STALL"):
                    time.sleep(0.1)
            job.checkpoint.write_text(str(epoch + 1))
            job.progress(epoch + 1, epochs)
        (job.folder / "seen.json").write_text(json.dumps([int(each.image()[..., 0].max()) for each in job.examples]))
        return lb.Trained("recall", {{"weights": job.folder / "seen.json"}})
    return train

def load_detector(ctx, weights: pathlib.Path):
    seen = json.loads(weights.read_text())
    box = lambda image: bright_box(image) if image[..., 0].max() in seen else [0, 0, 1, 1]
    return lambda image: lb.Detections([box(image)], [1], ["car"])

@lb.hookimpl
def lowbench_trainers():
    return [lb.Trainer("memory", load_trainer)]

@lb.hookimpl
def lowbench_detectors():
    return [lb.Detector("recall", load_detector)]
"""

# Every process that starts with this folder on its path notes any attempt to look up or reach a host.
NETWORK_TRAP = """
import os, sys
def trap(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        open(os.environ["CALL_LOG"], "a").write(event + "\\n")
        raise OSError("no network in this test")
sys.addaudithook(trap)
"""


def write(path, text):
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def plugin(kind, name, call="return image", *, folder="models", **parts):
    return write(Path(folder) / f"{name}.py", plugin_text(kind, name, call, **parts))


def calls():
    """How often each model has been called since this was last asked."""
    log = Path(os.environ["CALL_LOG"])
    counted = Counter(log.read_text().split()) if log.exists() else Counter()
    log.unlink(missing_ok=True)
    return counted


def make_exdark(folder, images=6):
    """Image `i` is 80 + i wide, and has one person: a bright 30 × 40 box at (5 + i, 8)."""
    rows = ["Name | Class | Light | In/Out | Train/Val/Test"]
    for index in range(images):
        name = f"2015_{index + 1:05}.png"
        pixels = np.full((60, 80 + index, 3), 10, np.uint8)
        pixels[8:48, 5 + index : 35 + index] = 90
        (folder / "ExDark" / "People").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / "ExDark" / "People" / name)
        box = f"% bbGt version=3\nPeople {6 + index} 9 30 40 0 0 0 0 0 0 0\n"
        write(folder / "ExDark_Annno" / "People" / f"{name}.txt", box)
        rows.append(f"{name} 11 {1 + index % 2} 2 3")
    (folder / "imageclasslist.txt").write_bytes("\r\n".join([*rows, ""]).encode())
    return folder


def run(*files, **options):
    """The models of these plugin files on `tiny`."""
    return lb.run("tiny", plugins=files, **{"quiet": True, "device": "cpu"} | options)


def bundled(text, threads=2):
    """A bundled model in this process, as a function of an image and a seed."""
    conditions = Conditions(threads=threads)
    model = Catalog([], Pool(0, conditions, print)).model(text, list(SPEC_TYPES))
    loaded = LoadedModel(model, conditions, print)

    def call(image, seed=0):
        return as_output(loaded([image], seed)[0][0])

    call.loaded = loaded
    return call


def cli(*arguments, status=0):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=900)
    assert done.returncode == status, done.stderr
    assert "Traceback (most recent call last)" not in done.stderr or "--workers" in arguments
    return done


def cli_json(*arguments, status=0):
    return json.loads(cli(*arguments, "--json", status=status).stdout)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


class FileServer(ThreadingHTTPServer):
    """Serves `files` on loopback, with ranges. It hangs up at byte `cut[name]` of a file."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.cut, self.requests, self.can_resume = {}, {}, [], True
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that has seen the headers may hang up."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        self.server.requests.append((name, start))
        start *= self.server.can_resume
        content = self.server.files.get(name)
        if content is None:
            return self.send_error(404)
        self.send_response(206 if start else 200)
        self.send_header("Content-Type", "application/octet-stream")
        self.send_header("Content-Length", str(len(content) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        return self.wfile.write(content[start : self.server.cut.get(name)])

    def log_message(self, *_):
        pass


TIMES = {"daytime": 200, "night": 60, "dawn/dusk": 120}


def frame(name, time, *labels):
    """Each label is a category, then inclusive corners."""
    boxes = [{"category": c, "box2d": dict(zip(("x1", "y1", "x2", "y2"), box, strict=True))} for c, *box in labels]
    return {"name": name, "attributes": {"timeofday": time}, "size": {"width": 64, "height": 48}, "labels": boxes}


def make_bdd(folder, train=(30, 30, 10), val=(40, 40, 5)):
    """So many day, night and dusk images. Each has one car, a box as bright as `TIMES` says, and no two are equal."""
    for split, counts in (("train", train), ("val", val)):
        frames = []
        (images := Path(folder, "images/100k", split)).mkdir(parents=True)
        for number, time_of_day in enumerate(np.repeat(list(TIMES), counts).tolist()):
            pixels, left = np.full((48, 64, 3), (10, number, len(split)), np.uint8), 2 + number % 30
            pixels[8:28, left : left + 24, 0] = TIMES[time_of_day]
            Image.fromarray(pixels).save(images / f"{split}{number:03}.png")
            frames.append(frame(f"{split}{number:03}.png", time_of_day, ("car", left, 8, left + 23, 27)))
        write(Path(folder, f"labels/bdd100k_labels_images_{split}.json"), json.dumps(frames))
    return folder


def entered(name, lose=(), *, images=80, **options):
    """A run on `eighty` that finds every person, but in the images whose numbers are in `lose`."""
    rows = [
        {"image_id": f"2015_{i + 1:05}", "category_name": "person", "bbox": [5 + i, 8, 30, 40], "score": 0.9 - i / 999}
        for i in range(images)
        if i not in lose
    ]
    return lb.score(write("entered.json", json.dumps(rows)), "eighty", name=name, quiet=True, **options)


def site_text(front, pattern="**/*.html"):
    return "".join(page.read_text("utf-8") for page in sorted(front.parent.glob(pattern)))


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}
