"""DETR on real ExDark images, against the scores of a plain transformers loop and pycocotools."""

import json
import os
import shutil

import numpy as np
import pytest

import lowbench as lb
from helpers import cli_json, write

RUN = ["run", "-d", "exdark", "--detector", "detr-r50", "--enhancer", "gamma:gamma=0.5", "--device", "cpu"]

# A detector that gives the reference's boxes for whichever image it is shown.
REPLAY = """
import hashlib, json, pathlib
import numpy as np, PIL.Image
import lowbench as lb

def load(ctx, results: pathlib.Path, folder: str):
    rows = json.loads(results.read_text())
    key = lambda pixels: hashlib.sha256(pixels.tobytes()).digest()
    names = {key(PIL.Image.open(f"{folder}/{name}").convert("RGB")): name for name in {r["image_id"] for r in rows}}

    def detect(image):
        name = names[key(image)]
        own = [row for row in rows if row["image_id"] == name]
        xyxy = np.array([row["bbox"] for row in own])
        xyxy[:, 2:] += xyxy[:, :2]
        return lb.Detections(xyxy, [row["score"] for row in own], [row["category_name"] for row in own])

    return detect

@lb.hookimpl
def lowbench_detectors():
    return [lb.Detector("replay", load)]
"""


@pytest.fixture
def expected(shared):
    return json.loads((shared / "cases/exdark-detr/expected.json").read_text())


def assert_scores(found, wanted, tolerance):
    assert found["images"] == wanted["images"]
    assert {name: found["metrics"][name] for name in wanted["metrics"]} == pytest.approx(
        wanted["metrics"], abs=tolerance
    )
    for name, scores in wanted.get("slices", {}).items():
        assert_scores(found["slices"][name], scores, tolerance)


@pytest.mark.parametrize("case", ["raw", "gamma"])
def test_the_references_boxes_get_the_references_scores(shared, expected, case):
    lb.add_dataset("exdark", shared / "exdark", partial=True)
    detector = f"replay:results={shared}/cases/exdark-detr/{case}.json,folder={shared}/exdark/ExDark/Car"
    [result] = cli_json("run", "-d", "exdark", "--plugin", write("replay.py", REPLAY), "--detector", detector)
    assert_scores(result, expected[case], 1e-6)
    scored = cli_json("score", shared / f"cases/exdark-detr/{case}.json", "-d", "exdark", "--name", case)
    assert_scores(scored, expected[case], 1e-6)


def test_detr_gives_the_references_scores_on_three_light_types(shared, expected):
    lights = {"1": "light=Low", "3": "light=Object", "9": "light=Shadow"}
    rows = [line.split() for line in (shared / "exdark/imageclasslist.txt").read_text().splitlines()[1:]]
    stems = {name.split(".")[0] for name, _, light, _, split in rows if light in lights and split == "3"}
    shutil.copytree(
        shared / "exdark",
        "part",
        ignore=lambda _, names: [name for name in names if name[0] == "2" and name.split(".")[0] not in stems],
        copy_function=shutil.copyfile,
    )
    lb.add_dataset("exdark", "part", partial=True)

    results = cli_json(*RUN)

    for result, case in zip(results, ("raw", "gamma"), strict=True):
        for name in lights.values():
            assert_scores(result["slices"][name], expected[case]["slices"][name], 0.002)
        assert result["unnamed_classes"] == []
    ours = json.loads(lb.export_run(results[0]["run"]))
    theirs = [r for r in json.loads((shared / "cases/exdark-detr/raw.json").read_text()) if r["image_id"][:10] in stems]
    np.testing.assert_allclose([row["bbox"] for row in ours], [row["bbox"] for row in theirs], atol=0.5)
    assert cli_json(*RUN) == results


@pytest.mark.skipif(not os.environ.get("LOWBENCH_TEST_SLOW"), reason="takes six minutes: set LOWBENCH_TEST_SLOW")
def test_detr_gives_the_references_scores_on_all_238_images(shared, expected):
    lb.add_dataset("exdark", shared / "exdark", partial=True)
    for result, case in zip(cli_json(*RUN), ("raw", "gamma"), strict=True):
        assert_scores(result, expected[case], 0.002)


def test_the_bare_command_runs_detr_on_the_demo_raw_and_with_two_enhancers():
    results = cli_json("run", "--limit", "3")
    assert [result["name"] for result in results] == ["detr-r50", "gamma+detr-r50", "clahe+detr-r50"]
    assert all(result["board"]["demo"] and result["metrics"]["ap50"] > 0 for result in results)
