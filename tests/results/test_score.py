"""Predictions that were made elsewhere."""

import json
import shutil
from pathlib import Path

import pytest

import lowbench as lb
from helpers import cli, cli_json, make_exdark, plugin, run, write
from lowbench.data import coco_names
from oracle import NAMES

STEMS = [f"2015_{index + 1:05}" for index in range(6)]


def results(images=STEMS, **label):
    """The truth of `tiny`, as COCO results."""
    label = label or {"category_name": "person"}
    return [{"image_id": image, "bbox": [5 + i, 8, 30, 40], "score": 0.9, **label} for i, image in enumerate(images)]


def yolo_folder(label=10, confidence=" 0.9"):
    for i, stem in enumerate(STEMS):
        write(f"labels/{stem}.txt", f"{label} {(20 + i) / (80 + i)} {28 / 60} {30 / (80 + i)} {40 / 60}{confidence}\n")
    return Path("labels")


def score(content, dataset="tiny", **options):
    path = content if isinstance(content, Path) else write("results.json", json.dumps(content))
    return lb.score(path, dataset, **{"name": "theirs"} | options)


def exported_ids():
    written = lb.export_dataset("tiny", "out", labels_only=True) / "annotations/instances_test.json"
    return [image["id"] for image in json.loads(written.read_text())["images"]]


def scalabel():
    corners = [{"x1": 5 + i, "y1": 8, "x2": 34 + i, "y2": 47} for i in range(6)]
    labels = [
        [{"category": "pedestrian", "score": 1, "box2d": box}, {"category": "car", "score": 1}] for box in corners
    ]
    return [{"name": f"{stem}.jpg", "labels": own} for stem, own in zip(STEMS, labels, strict=True)]


FORMS = {
    "stems": lambda: (results(), None),
    "paths": lambda: (results([f"C:\\data\\{stem}.JPG" for stem in STEMS]), None),
    "stems as numbers": lambda: (results([int(stem) for stem in STEMS]), None),
    "exported ids": lambda: (results(exported_ids(), category_id=11), "dataset"),
    "exported ids as strings": lambda: (results(list(map(str, exported_ids())), category_id="11"), "dataset"),
    "file_name beside a foreign id": lambda: (
        [r | {"file_name": r["image_id"], "image_id": 1} for r in results()],
        None,
    ),
    "coco91": lambda: (results(category_id=1), "coco91"),
    "coco80": lambda: (results(category_id=0), "coco80"),
    "coco91, which nothing else fits": lambda: (results(category_id=1) + results(category_id=90), None),
    "dataset from 0": lambda: (results(category_id=10) + results(category_id=0), "dataset"),
    "a file of names": lambda: (results(category_id=1), f"{write('names.txt', 'dog' + chr(10) + 'person')}+0"),
    "a data.yaml, counted from 1": lambda: (results(category_id=2), write("data.yaml", "names: [dog, person]")),
    "its own tables": lambda: (
        {
            "images": [{"id": i, "file_name": stem} for i, stem in enumerate(STEMS)],
            "categories": [{"id": 5, "name": "People"}],
            "annotations": results(range(6), category_id=5),
        },
        None,
    ),
    "scalabel": lambda: (scalabel(), None),
    "scalabel frames": lambda: ({"frames": scalabel()}, None),
    "yolo": lambda: (yolo_folder(), "dataset"),
    "yolo zipped, coco80": lambda: (Path(shutil.make_archive("packed", "zip", yolo_folder(0))), "coco80"),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_truth_scores_one_in_every_form(tiny, form):
    content, classes = form()
    result = score(content, classes=classes)
    assert (result.metrics["ap"], result.images_outside_split, result.images_without_predictions) == (1, 0, 0)


@pytest.mark.parametrize("protocol", ["coco", "voc", "voc07", "exdark10"])
def test_the_truth_scores_one_and_nothing_scores_zero_under_every_protocol(tiny, protocol):
    assert score(results(), protocol=protocol).metrics["ap50"] == 1
    nothing = score([], protocol=protocol)
    assert (nothing.metrics["ap50"], nothing.images_without_predictions) == (0, 6)
    assert ("Cup" in nothing.board.classes, nothing.board.protocol) == (protocol != "exdark10", protocol)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (lambda: (results(category_id=1), None), "ambiguous: 1 is 'Bicycle' under dataset, 'bicycle' under coco80"),
        (lambda: (yolo_folder(0), None), "ambiguous: 0 is 'Bicycle' under dataset, 'person' under coco80"),
        (lambda: (results(category_id=13), "dataset"), "numbered 1 to 12, but the predictions hold 13"),
        (lambda: (results(category_id=1), "coco17"), "--classes must be"),
        (lambda: (results(["2015_00001", "a.jpg", "b.jpg"]), None), "2 images that tiny does not have: a.jpg, b.jpg"),
        (lambda: (results([1, 2, 3]), None), "3 images that tiny does not have"),
        (lambda: (results(["a/2015_00001", "b/2015_00001"]), None), "all name 2015_00001.png"),
        (lambda: (results(category_name="LABEL_1"), None), r"None of the labels \(LABEL_1\)"),
        (lambda: ([results()[0] | {"bbox": [0.1, 0.1, 0.4, 0.6]}], None), "normalised"),
        (lambda: (results(category_id=1), write("n.yaml", "names: [dog, person]")), r"'person' under .*n.yaml\+0"),
        (lambda: ([results()[0] | {"score": float("nan")}], None), "It holds NaN"),
        (lambda: ([results()[0] | {"bbox": [9, 9, -4, 6]}], None), "not negative"),
        (lambda: ([results()[0] | {"score": "nan"}], None), "finite"),
        (lambda: ([{"image_id": STEMS[0], "bbox": [1, 1, 5, 5], "category_id": 1}], None), "`score`"),
        (lambda: (results(other=1), None), "result 0 has no category_name or category_id"),
        (lambda: (yolo_folder(confidence=""), "dataset"), "line 1: .*save_conf=True"),
        (lambda: (write("cut.json", json.dumps(results())[:99]), None), "cut.json: .*truncated"),
        (lambda: (write("empty/readme.md", "").parent, None), "must be a JSON file"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_and_stores_nothing(tiny, form, message):
    content, classes = form()
    with pytest.raises(lb.LowbenchError, match=message):
        score(content, classes=classes)
    assert lb.list_runs() == []


def test_images_outside_the_split_are_left_out_and_silent_ones_count_as_empty(tiny):
    split = write("half.txt", "\n".join(STEMS[2:]))
    command = ["score", write("r.json", json.dumps(results()[:4])), "-d", "tiny", "--name", "x", "--split", split]
    assert "2 images outside the split left out; 2 images without predictions counted as empty" in cli(*command).stdout
    result = cli_json(*command)
    assert (result["images"], result["metrics"]["ar100"], result["model"], result["enhancer"]) == (4, 0.5, "x", None)


def test_labels_alone_are_enough_but_for_yolo_boxes(tiny):
    shutil.rmtree(tiny / "ExDark")
    assert score(results()).metrics["ap"] == 1
    with pytest.raises(lb.LowbenchError, match="size is unknown"):
        score(yolo_folder(), classes="dataset")


@pytest.mark.parametrize("protocol", ["coco", "voc"])
def test_score_and_run_agree_and_share_a_board(tmp_path, protocol):
    lb.add_dataset("tiny", make_exdark(tmp_path / "larger", images=40))
    call = "return lb.Detections(bright_box(image) + ctx.rng.uniform(0, 14, (3, 4)), ctx.rng.random(3), ['person'] * 3)"
    [ran] = run(plugin("detector", "shaky", call), protocol=protocol)
    scored = score(json.loads(lb.export_run(ran.run)), protocol=protocol)
    assert 0 < ran.metrics["ap50"] < 1 and ran.intervals["ap50"].low < ran.metrics["ap50"] < ran.intervals["ap50"].high
    assert (scored.board, scored.metrics, scored.slices, scored.intervals) == (
        ran.board,
        ran.metrics,
        ran.slices,
        ran.intervals,
    )
    assert [each.status for each in lb.list_runs()] == ["ranked", "ranked"]


def test_a_name_given_again_replaces_its_entry_and_another_threshold_keeps_its_run(tiny):
    first, second = score([]), score(results())
    stricter = score(results(), score_threshold=0.95)
    assert (second.metrics["recall"], stricter.metrics["recall"], stricter.run) == (1, 0, second.run)
    assert [(each.run, each.status) for each in lb.list_runs()] == [(first.run, "superseded"), (second.run, "ranked")]


def test_a_model_trained_on_its_split_is_flagged_until_that_is_taken_back(tiny):
    assert score(results(), trained_on=f"tiny/{write('train.txt', STEMS[0])}").trained_on_images == 1
    assert score(results(), protocol="voc").status == "trained-on-split"
    assert score(results(), split=write("test.txt", STEMS[1])).status == "ranked"
    assert "Not ranked: trained on this split" in lb.leaderboard().read_text()
    score(results(), trained_on="none")
    assert {each.status for each in lb.list_runs()} == {"ranked"}
    with pytest.raises(lb.LowbenchError, match="no split 'tarin'"):
        score(results(), trained_on="tiny/tarin")


@pytest.mark.parametrize(
    ("declared", "images"), [("exdark/test", 6), ("ExDark", 6), ("exdark/train", 0), ("imagenet", 0)]
)
def test_a_plugin_declares_its_training_data(tiny, declared, images):
    file = plugin("detector", "d", "return lb.Detections([], [], [])", spec=f"training_data=[{declared!r}]")
    assert run(file)[0].trained_on_images == images


def test_training_is_traced_through_exports_and_darkening(tiny, blob):
    lb.add_dataset("copy", lb.export_dataset("tiny", "out", format="yolo"))
    lb.darken_dataset("tiny", stops=2)
    assert run(blob, trained_on="copy/test")[0].trained_on_images == 6
    assert lb.run("tiny-dark", plugins=blob, trained_on="tiny/test")[0].trained_on_images == 6


def test_the_coco_case_gives_its_published_scores(shared):
    case = shared / "cases/coco"
    cli("data", "add", "coco", case / "instances.json")
    result = cli_json("score", case / "predictions.json", "-d", "coco", "--name", "published")
    expected = json.loads((case / "expected.json").read_text())
    assert [result["metrics"][name] for name in NAMES] == pytest.approx(list(expected.values()), abs=1e-6)
    categories = json.loads((case / "instances.json").read_text())["categories"]
    assert all(coco_names.OFFICIAL_IDS[each["id"]] == each["name"] for each in categories)


def test_corners_in_place_of_sizes_are_refused_with_labels_alone(shared):
    lb.add_dataset("exdark", shared / "exdark")
    rows = json.loads((shared / "cases/exdark-detr/raw.json").read_text())
    assert score(rows, "exdark").images_without_predictions == 2563 - 238
    for row in rows:
        row["bbox"][2:] = [row["bbox"][0] + row["bbox"][2], row["bbox"][1] + row["bbox"][3]]
    with pytest.raises(lb.LowbenchError, match="x1, y1, x2, y2"):
        score(rows, "exdark")


def coco_split(name, file_names, left):
    images = [{"id": number, "file_name": file} for number, file in enumerate(file_names, 1)]
    boxes = [{"image_id": n, "category_id": 1, "bbox": [left + 20 * n, 0, 9, 9]} for n in range(1, len(images) + 1)]
    categories = [{"id": 0, "name": "things"}, {"id": 1, "name": "car", "supercategory": "things"}]
    write(
        f"set/{name}/_annotations.json", json.dumps({"images": images, "categories": categories, "annotations": boxes})
    )
    return [box | {"score": 1, "category_name": "car"} for box in boxes]


def test_ids_that_restart_in_each_split_need_the_split_and_are_different_images():
    coco_split("test", ["a.jpg", "b.jpg"], 0)
    valid = coco_split("valid", ["a.jpg", "b.jpg"], 100)
    assert lb.add_dataset("set", "set").splits["all"].classes == {"car": 4}
    with pytest.raises(lb.LowbenchError, match="with --split"):
        score(valid, "set")
    result = score(valid, "set", split="valid", trained_on="set/test")
    assert (result.metrics["ap"], result.status) == (1, "ranked")
    assert score([], "set", split="test").status == "trained-on-split"


def test_numbers_that_are_both_ids_and_names_need_a_choice():
    rows = coco_split("test", ["2.jpg", "1.jpg"], 0)
    lb.add_dataset("set", "set")
    with pytest.raises(lb.LowbenchError, match="--images-by"):
        score(rows, "set")
    assert [score(rows, "set", images_by=choice).metrics["ap"] for choice in ("id", "name")] == [1, 0]


def test_a_flag_outlasts_the_training_data(tiny):
    lb.add_dataset("copy", lb.export_dataset("tiny", "out"))
    flagged = score(results(), trained_on="copy")
    shutil.rmtree("out")
    score([], name="another")
    assert lb.get_run(flagged.run).status == "trained-on-split"
