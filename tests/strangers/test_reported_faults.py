"""Faults that the users of other tools have reported, each with its right value."""

import json
import re

import pytest

import lowbench as lb
from helpers import calls, cli, plugin, run, site_text, write
from lowbench.api import opening
from lowbench.common.reporter import Reporter
from lowbench.store import database

PAGE = "\n<!DOCTYPE html><html><head><title>Google Drive - Virus scan warning</title>"


def box(image, xywh, score=0.9, label="person"):
    return {"image_id": f"2015_{image:05}", "category_name": label, "bbox": xywh, "score": score}


def scored(rows, dataset="tiny", **options):
    return lb.score(write("p.json", json.dumps(rows)), dataset, name="n", quiet=True, **options)


@pytest.mark.parametrize("dataset", ["exdark", "bdd100k", "coco", "demo", "yolo"])
def test_the_truth_scores_one_on_every_dataset_and_protocol(shared, dataset):
    if dataset == "yolo":
        lb.export_dataset("demo", "yolo", format="yolo", quiet=True)
    if dataset != "demo":
        lb.add_dataset(dataset, "yolo" if dataset == "yolo" else shared / dataset, quiet=True)
    with database.opened() as db:
        split = opening.open_split(db, dataset, None, Reporter(quiet=True))
    rows = [
        {
            "file_name": split.samples[image].name,
            "category_name": split.dataset.classes[label],
            "bbox": xywh.tolist(),
            "score": 1,
        }
        for image, (label, xywh, _, crowd) in zip(split.object_images, split.objects, strict=True)
        if not crowd
    ]
    for protocol in ("coco", "bdd100k", "voc", "voc07", "proposals", *["exdark10"] * (dataset == "exdark")):
        metrics = scored(rows, dataset, protocol=protocol, only_classes="all").metrics
        found = [value for name, value in metrics.items() if re.match("ap|detection_rate", name) and value is not None]
        assert found and found == pytest.approx([1] * len(found), abs=1e-12), protocol


def test_false_positives_of_a_class_without_objects_are_counted_and_shown(tiny):
    result = scored([box(1, [5, 8, 30, 40]), *(box(i, [0, 0, 9, 9], label="dog") for i in (1, 2, 3))])
    dog = result.classes["Dog"]
    assert (dog.metrics["ap"], dog.false_positives, result.metrics["precision"]) == (None, 3, 0.25)
    assert re.search(r"^Dog +dog +3 +0\.0 +n/a", cli("runs", "show", "n").stdout, re.MULTILINE)
    assert re.search(r"^Dog,0,3,n/a,.*,3$", site_text(lb.leaderboard(), "runs/*/classes.csv"), re.MULTILINE)


@pytest.mark.parametrize(
    ("protocol", "rank", "metric", "value"),
    [
        ("proposals", 1000, "detection_rate", 1),
        ("proposals", 1000, "hits_per_proposal", 1 / 1000),
        ("proposals", 1001, "detection_rate", 0),
        ("voc", 1500, "ap50", 1 / 1500),
        ("voc07", 1500, "recall", 1),
        ("coco", 100, "ar100", 1),
        ("coco", 101, "ar100", 0),
    ],
)
def test_each_cap_is_the_one_that_is_stated(tiny, protocol, rank, metric, value):
    rows = [*[box(1, [60, 0, 9, 9])] * (rank - 1), box(1, [5, 8, 30, 40], 0.6)]
    assert scored(rows, split=write("one.txt", "2015_00001"), protocol=protocol).metrics[metric] == pytest.approx(value)


def test_a_box_slightly_outside_its_image_drops_nothing(tiny, blob):
    write(tiny / "ExDark_Annno/People/2015_00001.png.txt", "People 6 9 30 40\nCar -1 40 30 25")
    lb.export_dataset("tiny", "yolo", format="yolo", quiet=True), lb.export_dataset("tiny", "coco", quiet=True)
    write("yolo/labels/test/2015_00001.txt", "10 0.25 0.466667 0.375 0.666667\n4 0.16 0.86 0.375 1.02")
    for name in ("yolo", "coco", "tiny"):
        lb.add_dataset("tiny", name, quiet=True)
        [result] = run(blob)
        assert (result.images, result.objects, result.classes["People"].metrics["ap"]) == (6, 7, 1)


@pytest.mark.parametrize(
    ("file", "arguments"),
    [
        ("best.pt", "run --detector yolo:weights=best.pt"),
        ("net.pth", "run --enhancer spandrel:weights=net.pth"),
        ("hub/model.safetensors", "run --detector hf:model=hub"),
        ("data/ExDark.zip", "data add x data"),
        ("data/instances_val.json", "data add x data"),
        ("p.json", "score p.json -d tiny --name n"),
    ],
)
def test_a_web_page_in_place_of_a_file_is_recognised(tiny, file, arguments):
    write(file, PAGE)
    assert f"{file} is a web page" in cli(*arguments.split(), status=2).stderr


def test_a_web_page_among_the_weights_and_a_git_lfs_pointer_are_recognised(tiny, blob, server):
    write("weights/net.pt", PAGE)
    file = plugin("enhancer", "e", load="ctx.weights", spec=f"weights=lb.Weights('{server.url}/w', '0' * 64)")
    assert "net.pt is a web page" in run(blob, file).failures[0].reason
    with pytest.raises(lb.LowbenchError, match="Git LFS pointer"):
        run(detectors=f"yolo:weights={write('a.pt', 'version https://git-lfs.github.com/spec/v1')}")


def test_a_limited_run_is_never_taken_for_the_full_one(tiny, blob):
    [whole], [limited] = run(blob), run(blob, limit=5)
    assert lb.get_run("blob").run == whole.run and limited.run not in site_text(lb.leaderboard())
    for refused in (lambda: lb.compare(whole, limited), lambda: lb.submit(limited, licence="MIT")):
        with pytest.raises(lb.LowbenchError, match="--limit"):
            refused()


def test_changed_annotations_are_scored_again_without_inference(tiny, blob):
    [before], _ = run(blob), calls()
    write(tiny / "ExDark_Annno/People/2015_00001.png.txt", "People 6 9 30 40\nPeople 50 9 20 20")
    [after] = run(blob)
    assert (after.metrics["recall"], calls()) == (6 / 7, {}) and after.board.id != before.board.id
