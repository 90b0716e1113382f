import json
import shutil
from pathlib import Path

import pytest

import lowbench as lb
from helpers import cli_json, frame, plugin, write
from lowbench.data import coco_names

KEYS = {"AP": "ap", "AP50": "ap50", "AP75": "ap75", "AR1": "ar1", "AR10": "ar10", "AR100": "ar100"}
KEYS |= {f"{kind}{size[0]}": f"{kind.lower()}_{size}" for kind in ("AP", "AR") for size in ("small", "medium", "large")}
OLD = frame("a.jpg", "night", ("person", 0, 0, 9, 19), ("bike", 5, 5, 9, 9))
NEW = frame("a.jpg", "night", ("pedestrian", 0, 0, 9, 19), ("bicycle", 5, 5, 9, 9))


def test_the_official_case_gives_its_published_scores(shared):
    case = shared / "cases/bdd100k-official"
    lb.add_dataset("case", case)
    result = cli_json("score", case / "predictions.json", "-d", "case", "--name", "theirs")
    found = {key: result["metrics"][name] for key, name in KEYS.items()}
    found |= {f"AP/{name}": each["metrics"]["ap"] for name, each in result["classes"].items()}
    expected = json.loads((case / "expected.json").read_text())
    assert found == pytest.approx({key: value and value / 100 for key, value in expected.items()}, abs=1e-8)
    assert result["board"]["protocol"] == "bdd100k"
    assert lb.score(case / "predictions-empty.json", "case", name="empty").metrics["ap"] == 0


def test_every_real_format_loads_with_all_its_boxes(shared):
    files = sorted((shared / "bdd100k-formats").rglob("*.json"))
    for number, file in enumerate(files):
        splits = lb.add_dataset(f"set{number}", file).splits
        own = splits.get("train" if "train" in file.name else "val") or splits["all"]
        assert own.objects == file.read_text().count('"x1"') > 0
    assert len(files) == 7
    assert lb.add_dataset("single", shared / "bdd100k-formats/per_image").splits["test"].images_present == 1


def test_the_three_formats_give_one_split_from_folders_and_zips():
    write("old/labels/bdd100k_labels_images_val.json", "\ufeff" + json.dumps([OLD]))
    write("new/labels/det_20/det_val.json", json.dumps({"frames": [NEW]}))
    write("new/labels/lane/polygons/lane_val.json", json.dumps([frame("a.jpg", "night")]))
    single = {"name": "a", "attributes": OLD["attributes"], "frames": [{"objects": [*OLD["labels"], {"poly2d": []}]}]}
    write("single/labels/100k/val/a.json", json.dumps(single))
    found = [
        lb.add_dataset("x", path)
        for name in ("old", "new", "single")
        for path in (name, shutil.make_archive(name, "zip", name))
    ]
    assert len({each.splits["val"].digest for each in found}) == 1
    assert [each.release for each in found[::2]] == ["2018", "2020", "2018"]
    shutil.copytree("new", "old", dirs_exist_ok=True)
    assert lb.add_dataset("x", "old").release == "2020"
    assert lb.add_dataset("x", "old/labels/bdd100k_labels_images_val.json").release == "2018"


def test_renamed_classes_crowd_regions_and_inclusive_corners():
    labels = [("van", 0, 0, 9, 9), ("trailer", 20, 0, 60, 40), ("truck", 0, 20, 9, 29)]
    write("set/det_val.json", json.dumps([frame("a.jpg", "undefined", *labels)]))
    lb.add_dataset("set", "set")
    rows = [("caravan", [0, 0, 10, 10], 0.5), ("truck", [25, 5, 9, 9], 0.9), ("truck", [0, 20, 10, 10], 0.5)]
    boxes = [{"image_id": "a", "category_name": name, "bbox": box, "score": score} for name, box, score in rows]
    result = lb.score(write("p.json", json.dumps(boxes)), "set", name="p")
    assert (result.metrics["ap"], result.objects, result.slices) == (1, 2, {})


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([frame("a.jpg", "night", ("cow", 0, 0, 9, 9))], "'cow', which is no class"),
        ([frame("a.jpg", "night", ("car", 9, 0, 0, 9))], "ends before it starts"),
        ([OLD, frame("a.jpg", "night")], "labelled twice"),
        ([OLD, {"name": "b", "labels": [{"box2d": {"x1": 1}}]}], "image 2"),
    ],
)
def test_bad_labels_are_named(frames, message):
    with pytest.raises(lb.LowbenchError, match=message):
        lb.add_dataset("set", write("set/det_val.json", json.dumps(frames)))


def test_mixed_is_half_day_and_half_night(shared):
    slices = lb.add_dataset("bdd", shared / "bdd100k").splits["val"].slices
    assert [slices[f"time={each}"] for each in ("daytime", "night", "mixed")] == [81, 32, 64]


def test_a_coco_detector_enters_the_board_of_the_classes_that_it_can_name(bdd):
    found = "return lb.Detections([bright_box(image)], [0.9], ['car'])"
    files = [
        plugin("detector", "coco", found, load=f"ctx.declare_labels({coco_names.NAMES})"),
        plugin("detector", "own", found),
    ]
    coco, own = lb.run("bdd", plugins=files)
    assert set(own.board.classes) - set(coco.board.classes) == {"rider", "traffic sign"}
    assert {each.board.id for each in lb.run("bdd", plugins=files, only_classes="all")} == {own.board.id}
    Path("p.json").write_text('[{"image_id": "val000", "category_id": 2, "bbox": [2, 8, 24, 20], "score": 1}]')
    assert lb.score("p.json", "bdd", name="p", classes="coco80").board == coco.board
    with pytest.raises(lb.LowbenchError, match="1,000 training instances"):
        lb.run("bdd", plugins=files, only_classes="common")


def test_predictions_and_metadata_are_never_taken_for_labels(bdd):
    before = lb.dataset_stats("bdd")
    write(bdd / "det_val.json", json.dumps([OLD | {"labels": [OLD["labels"][0] | {"score": 0.5}]}], indent=1))
    write(bdd / "metadata.json", '[{"name": "val000.png", "timeofday": "night"}]')
    assert lb.dataset_stats("bdd") == before
    write(bdd / "data.yaml", "names: [car]\nval: images")
    with pytest.raises(lb.LowbenchError, match="more than one dataset"):
        lb.dataset_stats("bdd")


def test_files_for_single_images_take_the_split_of_the_nearest_folder_that_names_one():
    for split in ("train", "val"):
        write(
            f"lane_project/{split}/labels/{split}0.json",
            json.dumps({"name": split, "frames": [{"objects": OLD["labels"]}]}),
        )
    assert [each.images for each in lb.add_dataset("set", "lane_project").splits.values()] == [1, 1, 2]


def test_an_empty_official_file_is_an_error_and_not_a_missing_split(bdd):
    write(bdd / "labels/bdd100k_labels_images_val.json", "")
    with pytest.raises(lb.LowbenchError, match="images_val"):
        lb.dataset_stats("bdd")
