"""The manual's examples run, its references are complete, and its links lead somewhere."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import typer

import lowbench as lb
from helpers import BLOB, MEMORY, cli, make_bdd, make_exdark, plugin, write
from lowbench.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(code):
    lines = (
        shlex.split(line, comments=True)
        for line in code.replace("\\\n", " ").splitlines()
        if line.startswith("lowbench")
    )
    return [words[1:] for words in lines]


def follow(page, adapt=lambda words: words, edit=lambda code: code):
    for language, code in blocks(page):
        if language == "sh":
            for words in filter(None, map(adapt, commands(code))):
                cli(*words)
        elif language == "python" and (named := re.match(r"# (\S+\.py)", code)):
            write(named[1], code)
        elif language == "python":
            subprocess.run([sys.executable, write("script.py", edit(code))], check=True)


def test_the_tutorial_runs_as_written():
    follow(ROOT / "docs/tutorial.md")
    page = lb.leaderboard().read_text()
    assert all(name in page for name in ("stretch+detr-r50", "gamma+glow", "stretch:percentile=95+glow"))
    assert lb.get_run("stretch+detr-r50").slices["light=Dim"].metrics["ap50"] > 0.5


# The other pages run on small datasets, and with quick models in place of the networks.
SMALLER = {"detr-r50": "blob", "yolov5su": "blob", "yolov5s": "memory", "5000": "20", "4000": "10", "500": "4"}
SMALLER |= {"weather=clear,rainy": "time=night,daytime", "PATH": "bdd"}


def on_small_data(words):
    if words[:2] == ["data", "fetch"] or words == ["run"] or "--ray" in words:
        return None  # each has a test of its own
    words = [SMALLER.get(word, word.replace("detr-r50", "blob")) for word in words]
    words += ["--plugin=quick/blob.py", "--plugin=quick/memory.py"] * (words[0] in ("run", "train", "study"))
    words += ["--size=20"] * (words[0] in ("mix", "study") and "--size" not in words)
    return words + ["--only-classes=car", "--seeds=1", "--dusk=0"] * (words[0] == "study")


@pytest.mark.parametrize(
    "pages",
    [
        "README running comparing python outside-models submitting",
        "data models proposals plugins training",
        "day-night",
    ],
)
def test_the_other_examples_run(published_weights, pages):
    write("quick/blob.py", BLOB), write("quick/memory.py", MEMORY), make_bdd(Path("bdd"))
    listing = make_exdark(Path("exdark"), 9) / "imageclasslist.txt"
    listing.write_text(
        re.sub(r"(0000[789].png.*)3", lambda found: found[1] + "121"[int(found[1][4]) - 7], listing.read_text())
    )
    for name in ("exdark", "my-data"):
        lb.add_dataset(name, "exdark", quiet=True)
    write(
        "results.json",
        json.dumps([{"image_id": "2015_00001", "category_name": "person", "bbox": [5, 8, 30, 40], "score": 1}]),
    )
    write("predictions/val000.txt", "2 0.2 0.4 0.4 0.4 0.9")
    plugin("enhancer", "my-net").rename("my_net.py")
    shutil.copytree("exdark/ExDark/People", "photos"), shutil.copy("photos/2015_00001.png", "night.jpg")
    if "outside-models" in pages:
        shutil.copytree("photos", "enhanced")
    for name in pages.split():
        page = next(each for each in PAGES if each.stem == name)
        follow(page, on_small_data, lambda code: code.replace('"detr-r50"', '"blob", plugins="quick/blob.py"'))
    assert lb.list_runs()


def leaves(command, words=()):
    inner = getattr(command, "commands", {})
    return [leaf for name, each in inner.items() for leaf in leaves(each, (*words, name))] or [(words, command)]


def test_every_example_names_real_options_and_models():
    known = {each.name for each in lb.list_plugins()} | {"stretch", "glow", "my-net", "dark-yolo"}
    found = [words for page in PAGES for kind, code in blocks(page) if "sh" in kind for words in commands(code)]
    assert len(found) > 40
    for words in found:
        name, command = next(
            (n, each) for n, each in leaves(typer.main.get_command(app)) if tuple(words[: len(n)]) == n
        )
        command.make_context("lowbench", words[len(name) :])
        models = re.findall(r"--(?:detector|enhancer|denoiser|proposer|trainer) ([^\s:]+)", " ".join(words))
        assert set(models) <= known, words


def synopsis():
    lines = []
    for words, command in leaves(typer.main.get_command(app)):
        parts = []
        for each in command.params:
            text = each.metavar or each.name.upper()
            if each.param_type_name == "option":
                text = each.opts[0] + ("" if each.is_flag else f"={each.metavar or each.opts[0][2:].upper()}")
            parts.append((text if each.required or text[0] == "[" else f"[{text}]") + "…" * bool(each.multiple))
        lines += textwrap.wrap(
            " ".join(["lowbench", *words, *parts]), 110, subsequent_indent="    ", break_on_hyphens=False
        )
    return "\n".join(lines) + "\n"


def test_the_references_are_complete():
    assert ("text", synopsis()) in blocks(ROOT / "docs/commands.md"), synopsis()
    python = (ROOT / "docs/python.md").read_text("utf-8")
    assert [name for name in lb.__all__ if f"`{name}`" not in python] == []


def test_the_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            content = (page.parent / file if file else page).read_bytes().decode(errors="replace")
            headings = re.findall(r"^#+ (.*)", content, re.MULTILINE)
            assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings], (page, anchor)
