"""COCO and YOLO datasets, in and out."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from skimage import metrics

import lowbench as lb
from helpers import calls, cli, plugin, run, write
from lowbench.common.reporter import Reporter
from lowbench.data import reading


def opened(path, slices=None):
    return reading.open_dataset("x", Path(path).absolute(), False, Reporter(quiet=True), slices)


def picture(path, size=(40, 20), level=10, orientation=1):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("RGB", size, (level,) * 3).save(path, exif=exif)


def coco_file(path, *images, **changes):
    document = {
        "images": [{"id": index, "width": 40, "height": 20} | image for index, image in enumerate(images)],
        "categories": [{"id": 7, "name": "car"}, {"id": 3, "name": "bus"}],
        "annotations": [{"id": 1, "image_id": 0, "category_id": 7, "bbox": [4, 2, 20, 10]}],
    }
    return write(path, json.dumps(document | changes))


@pytest.mark.parametrize("layout", ["coco", "yolo"])
def test_an_export_reads_back_with_the_same_boxes_and_pixels_and_reruns_nothing(tiny, blob, layout):
    [before] = run(blob)
    calls()
    cli("data", "export", "tiny", "--out", "out", "--format", layout)
    lb.add_dataset("back", shutil.make_archive("packed", "zip", "out"))
    source, back = opened(tiny).split(), opened("out").split()
    np.testing.assert_allclose(back.objects["xywh"], source.objects["xywh"], atol=1e-5)
    assert [each.image.sha256 for each in back.samples] == [each.image.sha256 for each in source.samples]
    assert lb.run("back", plugins=blob)[0].metrics == before.metrics
    with pytest.raises(lb.LowbenchError, match="exists already"):
        lb.export_dataset("tiny", "out")


def test_pycocotools_and_ultralytics_read_the_exports(tiny, tmp_path):
    write(tiny / "ExDark_Annno/People/2015_00001.png.txt", "People -3 9 30 400")
    theirs = COCO(lb.export_dataset("tiny", "coco") / "annotations/instances_test.json")
    assert (len(theirs.imgs), theirs.cats[11]["name"], theirs.anns[1]["bbox"]) == (6, "People", [-4, 8, 30, 400])
    lb.export_dataset("tiny", "yolo", format="yolo")
    script = """
from ultralytics.data import YOLODataset, utils
data = utils.check_det_dataset("yolo/data.yaml", autodownload=False, split="test")
labels = YOLODataset(data["test"], data=data, augment=False).labels
print(len(labels), data["names"][int(labels[0]["cls"][0, 0])], (labels[0]["bboxes"][0] * (80, 60, 80, 60)).round())"""
    script = "import ultralytics.data.utils as u; u.check_font = lambda *_: None" + script
    offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | offline, capture_output=True, text=True)
    assert "6 People [ 13 34 26 52]" in " ".join(done.stdout.split()), done.stderr


def test_images_exported_through_an_enhancer_score_as_the_enhancer_does_when_brought_back(tiny, blob):
    noisy = plugin("enhancer", "noisy", "image[ctx.rng.integers(50, 60), 2:9] = 200; return image")
    lb.export_dataset("tiny", "out", enhancer="noisy", plugins=noisy)
    _, direct, brought = run(blob, noisy, detectors="blob", enhancers=["noisy", "folder:path=out"])
    assert 0 < direct.metrics["ap"] < 1 and lb.export_run(direct.run) == lb.export_run(brought.run)


def test_a_failed_export_leaves_nothing(tiny):
    with pytest.raises(lb.NotReady):
        lb.export_dataset("tiny", "out", enhancer="bad", plugins=plugin("enhancer", "bad", "1 / 0"))
    assert not list(Path().glob("*out*"))


def test_a_folder_of_enhanced_images_counts_image_by_image(tiny, blob):
    shutil.copytree(tiny / "ExDark", "enhanced")
    Path("enhanced/People/2015_00002.png").rename("enhanced/2015_00002.JPG")

    def enhanced(path):
        calls()
        return run(blob, detectors="blob", enhancers=f"folder:path={path}")

    assert enhanced("enhanced")[1].metrics["ap"] == 1
    picture("enhanced/People/2015_00001.png", (80, 60))
    assert enhanced(Path("enhanced").rename("moved"))[1].metrics["ar100"] == pytest.approx(5 / 6)
    assert calls() == {"blob": 1}
    picture("moved/People/2015_00001.png", (64, 64))
    assert "is 64×64, but the dataset's image is 80×60" in enhanced("moved").failures[0].reason
    Path("moved/People/2015_00001.png").unlink()
    with pytest.raises(lb.LowbenchError, match=r"lacks 1 image of tiny / test: 2015_00001\.png"):
        enhanced("moved")


def test_a_darkened_dataset_has_exposures_shared_photographs_and_fidelity(tiny, blob):
    assert "test 12" in cli("data", "darken", "tiny", "--stops", "1,4").stdout
    raw, brighter = lb.run("tiny-dark", plugins=blob, detectors="blob", enhancers="gamma:gamma=0.7")
    assert [name for name in raw.slices if name.startswith("exposure")] == ["exposure=−1 stops", "exposure=−4 stops"]
    assert raw.slices["light=Low"].images == 6
    assert opened("home/data/tiny-dark").split().photographs.tolist() == np.repeat(range(6), 2).tolist()
    pairs = [
        (
            np.array(Image.open(original)),
            np.array(Image.open(f"home/data/tiny-dark/images/test/{original.stem}-4-stops.png")),
        )
        for original in tiny.rglob("*.png")
    ]
    darkest = raw.slices["exposure=−4 stops"].metrics
    assert darkest["psnr"] == pytest.approx(
        np.mean([10 * np.log10(255**2 / np.mean((a - 1.0 * b) ** 2)) for a, b in pairs])
    )
    wang = {"channel_axis": 2, "gaussian_weights": True, "use_sample_covariance": False}
    assert darkest["ssim"] == pytest.approx(
        np.mean([metrics.structural_similarity(*p, **wang) for p in pairs]), abs=1e-4
    )
    assert brighter.metrics["psnr"] > raw.metrics["psnr"] and "PSNR" in lb.leaderboard().read_text()
    assert "psnr" not in run(blob)[0].metrics


def test_what_is_made_from_the_demo_stays_a_demo():
    lb.export_dataset("demo", "out", format="yolo")
    assert lb.add_dataset("copy", "out").demo


def test_coco_splits_attributes_and_brightness():
    for split, level in (("train2017", 10), ("val2017", 100)):
        picture(f"set/images/{split}/a.png", level=level)
        extras = {"weather": "Rain", "attributes": {"time": "night"}, "coco_url": "x"}
        coco_file(f"set/annotations/instances_{split}.json", {"file_name": "a.png"} | extras)
    write("set/annotations/captions_val2017.json", '{"images": [], "categories": []}')
    dataset = opened("set")
    assert (dataset.classes, dataset.class_ids, dataset.default_split) == (["bus", "car"], [3, 7], "val")
    assert list(dataset.split("train2017").slices) == ["time=night", "weather=Rain", "brightness=very-dark"]
    assert "brightness=bright" in dataset.split().slices
    assert opened("set/annotations/instances_val2017.json").split().digest == dataset.split().digest


def test_a_missing_image_is_never_replaced_by_a_namesake():
    picture("set/one/a.png"), picture("set/train/b.png")
    coco_file("set/train.json", {"file_name": "one/a.png"}, {"file_name": "two/a.png"}, {"file_name": "b.png"})
    coco_file("set/val.json", {"file_name": "b.png"})
    assert [bool(sample.image) for sample in opened("set").samples] == [True, False, True, False]


@pytest.mark.parametrize(("stated", "exif"), [((20, 40), True), ((40, 20), False)])
def test_the_stated_size_shows_whether_boxes_are_for_rotated_pixels(stated, exif):
    picture("set/a.jpg", orientation=6)
    coco_file("set/labels.json", {"file_name": "a.jpg", "width": stated[0], "height": stated[1]})
    assert opened("set").exif is exif
    lb.add_dataset("x", "set")
    [written] = (lb.export_dataset("x", "out") / "images/test").iterdir()
    assert (written.name, Image.open(written).size) == ("a.png", stated)


def test_a_resized_image_is_refused(blob):
    picture("set/a.png", (64, 64))
    lb.add_dataset("x", coco_file("set/labels.json", {"file_name": "a.png"}))
    assert not lb.check_dataset("x").passed
    with pytest.raises(lb.LowbenchError, match="another size than its labels state"):
        lb.run("x", plugins=blob)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"annotations": [{"image_id": 9, "category_id": 7, "bbox": [0, 0, 1, 1]}]}, "names image 9"),
        ({"annotations": [{"image_id": 0, "category_id": 9, "bbox": [0, 0, 1, 1]}]}, "names category 9"),
        ({"annotations": [{"image_id": 0, "category_id": 7, "bbox": [0, 0, -1, 1]}]}, r"annotations\[0\] has the bbox"),
        ({"annotations": [{"image_id": 0, "category_id": 7}]}, "bbox"),
        ({"images": [{"id": 0}]}, "file_name"),
        ({"images": [{"id": 0, "file_name": "a"}, {"id": "0", "file_name": "b"}]}, "same id"),
    ],
)
def test_bad_coco_labels_are_named(changes, message):
    with pytest.raises(lb.LowbenchError, match=f"labels.json.*{message}"):
        opened(coco_file("set/labels.json", {"file_name": "a.png"}, **changes))


@pytest.mark.parametrize(
    ("description", "folder"),
    [
        ("val: images/val\nnames: [bus, car]", "set/images/val"),
        ("path: /absent\nval: [images/val]\nnames:\n  0: bus\n  1: car", "set/images/val"),
        ("train: ../train/images\nval: ../valid/images\nnc: 2\nnames: ['bus', 'car']", "set/valid/images"),
        ("path: ../elsewhere\nval: images/val\nnames: [bus, car]", "elsewhere/images/val"),
        ("val: list.txt\nnames: [bus, car]", "set/images"),
    ],
)
@pytest.mark.parametrize("label", ["1 0.35 0.35 0.5 0.5\r\n\r\n", "1 0.1 0.1 0.6 0.1 0.6 0.6"])
def test_yolo_layouts(description, folder, label):
    picture(f"{folder}/a.1.jpg", (20, 40), orientation=6), picture(f"{folder}/background.png")
    write(f"{folder.replace('images', 'labels')}/a.1.txt", label)
    write("set/list.txt", "./images/a.1.jpg\n/another/machine/images/background.png")
    for path in ("set", write("set/data.yaml", description)):
        split = opened(path if path != "set" else write("set/data.yaml", description).parent).split()
        assert (split.name, len(split.samples), split.objects["label"].tolist()) == ("val", 2, [1])
        assert split.objects["xywh"][0] == pytest.approx([4, 2, 20, 10])


@pytest.mark.parametrize(
    ("label", "message"),
    [("2 0.5 0.5 0.1 0.1", "classes 0 to 1"), ("0 20 10 8 8", "fractions"), ("0 0,5 0,5 0,1 0,1", "expected numbers")],
)
def test_bad_yolo_labels_are_named(label, message):
    picture("set/images/a.png"), write("set/labels/a.txt", label)
    with pytest.raises(lb.LowbenchError, match=f"a.txt, line 1: .*{message}"):
        opened(write("set/data.yaml", "val: images\nnames: [bus, car]"))


@pytest.mark.parametrize(
    "text",
    [
        "image,weather\n2015_00001.png,rain\n2015_00002,Rain\n2015_00003.jpg,\n",
        "﻿Our labels, v2;\r\n\r\nweather;file\r\n rain ;2015_00001.png\r\nrain;C:\\x\\2015_00002.png\r\n;\r\n",
        ',name,weather\n0,"2015_00001.png","rain"\n1,"2015_00002.png","rain"',
        "Made in May, by us\nimage,weather\n2015_00001,rain\n2015_00002,rain\n2015_00003,NaN",
        "name\tweather\n2015_00001.png\train\n2015_00002.png\train",
    ],
)
def test_slices_from_a_csv_reach_stored_runs_without_inference(tiny, blob, text):
    [before] = run(blob)
    calls()
    lb.add_dataset("tiny", tiny, slices=write("slices.csv", text))
    after = lb.get_run(before.run)
    assert {name: each.images for name, each in after.slices.items() if name not in before.slices} == {
        "weather=rain": 2
    }
    assert calls() == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2015_00001.png,rain", "needs a header"),
        ("id,weather\n7,rain", "no column holds"),
        ("image,weather\n2015_0001,fog\n2015_00002,rain", "line 2: x has no image"),
        ("image,weather\n2015_00001.png,rain\n2015_99999.png,fog", "line 3: x has no image"),
        ("image,weather\n2015_00001.png,rain\n2015_00001,fog", "line 3: this image is listed earlier"),
    ],
)
def test_a_bad_csv_is_named(tiny, text, message):
    with pytest.raises(lb.LowbenchError, match=message):
        opened(tiny, write("slices.csv", text))


def test_a_split_from_a_list_of_names(tiny, blob):
    run(blob)
    calls()
    listing = write("paper.txt", "name\r\nimages/2015_00002.jpg 1,2,3,4,0\r\n\r\n2015_00001\r\n")
    [first] = run(blob, split=listing)
    assert (first.images, first.board.split, first.status, calls()) == (2, "paper.txt", "ranked", {})
    [second] = run(blob, split=write(listing, "2015_00003.png"))
    assert (second.images, second.board.split != first.board.split) == (1, True)
    listing.unlink()
    assert run(blob, split="paper.txt")[0].run == first.run
    with pytest.raises(lb.LowbenchError, match="names 1 image that tiny lacks: 2015_99999"):
        run(blob, split=write(listing, "2015_99999.png"))
    with pytest.raises(lb.LowbenchError, match="one file for each split"):
        run(blob, split=write(listing, "0,2015_00001.png,train\n1,2015_00002.png,test"))


def test_short_names_in_a_csv_are_told_from_its_index():
    coco_file("set/labels.json", *({"file_name": f"{number}.jpg"} for number in range(3)))
    table = write("slices.csv", ",image,weather\n0,2,fog\n1,0,rain\n2,1,rain")
    assert opened("set", table).split().slices["weather=fog"].tolist() == [False, False, True]


def test_an_export_never_lands_inside_its_dataset(tiny):
    with pytest.raises(lb.LowbenchError, match="lies inside the dataset"):
        lb.export_dataset("tiny", tiny / "enhanced")
    with pytest.raises(lb.LowbenchError, match="lies inside the dataset"):
        lb.darken_dataset("tiny", out=tiny / "dark")


def test_a_yolo_export_takes_each_splits_role_from_its_name(tiny):
    lists = [write("paper_test.txt", "2015_00001"), write("paper.train", "2015_00002")]
    back = opened(lb.export_dataset("tiny", "out", format="yolo", splits=lists))
    assert [back.split(name).samples[0].name for name in ("test", "train")] == ["2015_00001.png", "2015_00002.png"]
    with pytest.raises(lb.LowbenchError, match="train, val and test"):
        lb.export_dataset("tiny", "other", format="yolo", splits=[lists[0], "test"])


@pytest.fixture
def namesakes():
    """A YOLO dataset with an a.png in both splits."""
    for split, level in (("train", 10), ("val", 20)):
        picture(f"set/images/{split}/a.png", level=level), write(f"set/labels/{split}/a.txt", "0 0.5 0.5 0.5 0.5")
    return write("set/data.yaml", "train: images/train\nval: images/val\nnames: [person]")


def test_a_namesake_from_another_split_stands_in_for_nothing(namesakes, blob):
    lb.add_dataset("x", namesakes)
    picture("enhanced/train/a.png")
    with pytest.raises(lb.LowbenchError, match="lacks 1 image"):
        lb.run("x", plugins=blob, detectors="blob", enhancers="folder:path=enhanced")
    Path("set/images/val/a.png").unlink()
    write("set/val.txt", "./images/val/a.png")
    with pytest.raises(lb.LowbenchError, match="no such image"):
        opened(write(namesakes, "train: images/train\nval: val.txt\nnames: [person]"))


def test_a_path_that_exists_comes_first_and_an_unlabelled_split_is_not_swapped_for_train(namesakes, blob):
    shutil.copytree("set", "other")
    assert (
        "other"
        in opened(write("set/other.yaml", f"path: ../other\n{namesakes.read_text()}")).samples[0].image.file.path
    )
    shutil.rmtree("set/labels/val")
    assert lb.add_dataset("x", namesakes).notes == ["No label was found for the split val."]
    with pytest.raises(lb.LowbenchError, match="x / val has no labelled object"):
        lb.run("x", plugins=blob)


def test_a_stored_list_survives_new_extensions_and_never_shrinks(namesakes):
    picture("set/images/val/b.png")
    lb.add_dataset("x", namesakes)
    lb.export_dataset("x", "out", splits=write("mine.txt", "val/a.png\nb.png"))
    renamed = Path("set/images/val/b.png").rename("set/images/val/b.jpg")
    assert lb.dataset_stats("x").splits["mine.txt"].images == 2
    renamed.unlink()
    assert "mine.txt" not in lb.dataset_stats("x").splits
