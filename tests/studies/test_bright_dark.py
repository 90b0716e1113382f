import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from msgspec.structs import replace
from PIL import Image
from sklearn import metrics

import lowbench as lb
from helpers import COMMAND, cli, cli_json, plugin, wait_for, write
from lowbench.data import demo, exdark, files, images, joining, likeness
from lowbench.data.dataset import Dataset, Sample
from lowbench.studies import class_mixes, probing

FIVE = ["Car", "People", "Motorbike", "Bicycle", "Dog"]


@pytest.fixture
def sets(shared):
    lb.add_dataset("exdark", shared / "exdark", partial=True)
    lb.add_dataset("coco", shared / "coco")
    return lb.bright_dataset("coco", "exdark")


def generated(name, test_images):
    roles = ["train"] * 250 + ["val"] * 150 + ["test"] * test_images
    samples = [
        Sample(f"{c}{n}", f"{name}/{c}{n}", {"role": role}, b"", label=c)
        for c in exdark.CLASSES
        for n, role in enumerate(roles)
    ]
    splits = {role: [row for row, each in enumerate(samples) if each.attributes["role"] == role] for role in set(roles)}
    return Dataset(
        name=name, format="", classes=exdark.CLASSES, class_ids=[], attributes={}, samples=samples, splits=splits
    )


def test_the_thirteen_mixes_have_the_papers_counts_and_no_overlap():
    parts = class_mixes.parts(joining.join(generated("coco", 250), generated("exdark", 200)), exdark.CLASSES, None, 0)
    *mixes, control = class_mixes.draw(parts, exdark.CLASSES, class_mixes.ratios([]), class_mixes.PER_CLASS, 0)
    assert [mix.name for mix in mixes] == [f"{10 - n}:{n}" for n in range(11)] + ["10:10", "0:5"]
    for mix in mixes:
        tenths = dict(zip(("bright", "dark"), map(int, mix.name.split(":")), strict=True))
        for names, each in ((mix.images, 25), (mix.validation, 15)):
            counted = Counter(name.rstrip("0123456789") for name in set(names))
            assert counted == Counter(
                {f"{source}/{c}": each * n for source, n in tenths.items() for c in exdark.CLASSES}
            )
    lists = [{name for mix in mixes for name in getattr(mix, role)} for role in ("images", "validation")]
    assert len(lists[0] | lists[1] | {each.name for each in parts.test.samples}) == 6000 + 3600 + 5400
    assert (control.images, control.shuffled) == (mixes[5].images, True)


def sample_of(picture, name, **options):
    picture.save(name, **options)
    return Sample(name, name, {}, b"", images.measure(files.one(Path(name))))


def test_a_smaller_darker_recompressed_copy_is_a_near_duplicate_and_nothing_else_is():
    photos = [Image.fromarray(each.load()) for each in demo.PHOTOS.values()]
    originals = [sample_of(each, f"{n}.png") for n, each in enumerate(photos)]
    copies = [
        sample_of(each.resize((320, 240)).point(lambda v: v // 4), f"{n}.jpg", quality=60)
        for n, each in enumerate(photos)
    ]
    black = [sample_of(Image.new("RGB", (80, 80)), "black.png")]
    assert list(likeness.pairs(originals + black, copies + black)) == [(n, n) for n in range(6)]


def test_a_resized_copy_of_a_training_image_leaves_the_test_split():
    cat, coffee = (Image.fromarray(demo.PHOTOS[name].load()) for name in ("cat", "coffee"))
    samples = [replace(sample_of(each, f"{n}.jpg"), label="Cat") for n, each in enumerate((cat, cat.reduce(2), coffee))]
    dataset = replace(generated("set", 1), samples=samples, splits={"train": [0], "test": [1, 2]})
    assert [each.name for each in class_mixes.parts(dataset, ["Cat"], None, 0).test.samples] == ["2.jpg"]


def test_a_coco_detector_is_ranked_only_on_bright_images_that_it_has_not_seen(shared):
    lb.add_dataset("exdark", shared / "exdark", partial=True)
    lb.add_dataset("any-name", shared / "coco")
    lb.bright_dataset("any-name", "exdark", name="bright", per_class=(1, 0, 8))
    file = plugin("detector", "net", "return lb.Detections([], [], [])", spec="training_data=['coco/train']")
    assert [lb.run("bright", split=each, plugins=file)[0].status for each in ("test", "unseen")] == [
        "trained-on-split",
        "ranked",
    ]


def test_the_bright_set_has_one_class_an_image_and_no_dark_or_borrowed_picture(shared):
    borrowed = sorted((shared / "coco/images/val2017").iterdir())[0]
    write("dark/ExDark_Annno/2015_00001.jpg.txt", "% bbGt version=3")
    write("dark/imageclasslist.txt", "2015_00001.jpg 5 1 1 3")
    lb.add_dataset("coco", shared / "coco")
    chosen = []
    for name, picture in (("a", Image.fromarray(demo.PHOTOS["cat"].load())), ("b", Image.open(borrowed).reduce(2))):
        picture.save("dark/2015_00001.jpg")
        lb.add_dataset("dark", "dark")
        summary = lb.bright_dataset("coco", "dark", name=name, out=name)
        documents = [
            json.loads(file.read_text()) for file in Path(name, "annotations").iterdir() if "unseen" not in file.name
        ]
        chosen.append([image["file_name"] for each in documents for image in each["images"]])
    assert set(chosen[0]) - set(chosen[1]) == {borrowed.name} and len(set(chosen[1])) == len(chosen[1])
    assert list(summary.splits["all"].classes) == exdark.CLASSES
    assert [name for name in summary.splits["all"].slices if "brightness" in name] == ["brightness=bright"]
    for document in documents:
        boxes = {(each["image_id"], exdark.CLASSES[each["category_id"] - 1]) for each in document["annotations"]}
        assert {(each["id"], each["image_class"]) for each in document["images"]} <= boxes
    again = lb.bright_dataset("coco", "dark", name="again")
    assert again.splits["test"].digest == summary.splits["test"].digest
    train, test = (next(Path("b/images", split).iterdir()) for split in ("train", "test"))
    Image.open(train).save(test, quality=50)
    assert any("nearly identical" in remark.what for remark in lb.check_dataset("b").remarks)


def test_a_last_layer_beats_shuffled_labels_and_its_scores_are_scikit_learns(sets):
    options = {"backbone": "resnet18.a1_in1k", "only_classes": FIVE, "workers": 0}
    study = lb.study_bright_dark(
        "exdark", "coco-bright", last_layer=True, ratios="5:5", per_class=(4, 1), seeds=2, **options
    )
    [found] = study.trainers
    real, control = (row.scores["balanced_accuracy"]["both"].value for row in found.rows)
    assert real > control + 0.15 and not study.published

    counts = np.sum(list(found.confusion["5:5"].values()), axis=0)
    truth, answers = (np.repeat(index.ravel(), counts.ravel()) for index in np.indices(counts.shape))
    assert real == pytest.approx(metrics.balanced_accuracy_score(truth, answers))
    assert found.rows[0].scores["accuracy"]["both"].value == pytest.approx(metrics.accuracy_score(truth, answers))
    run, shuffled = (row.runs[0] for row in found.rows)
    assert lb.get_run(run).board.task == "classification" and "Balanced accuracy" in cli("runs", "show", run).stdout
    assert cli_json("compare", shuffled, run)["metrics"]["balanced_accuracy"]["delta"] > 0
    assert "Ranked by Balanced accuracy" in lb.leaderboard().read_text()

    features = lb.study_features(
        "exdark", "coco-bright", model=lb.get_run(run).name, enhancers="he", per_class=4, workers=0
    )
    assert [(each.first, each.second) for each in features.probes[:2]] == [
        ("bright", "dark"),
        ("bright", "darkened bright"),
    ]
    with pytest.raises(lb.LowbenchError, match="not trained on Cat"):
        lb.study_features("exdark", "coco-bright", model=lb.get_run(run).name, only_classes="Car,Cat")
    assert features.images["bright"] == 4 + 4 + 2 + 2 + 2  # three classes have only two that it did not learn from
    assert len(features.probes) == 6 and {"tsne.png", "activation.png"} <= {Path(each).name for each in features.files}


def test_full_fine_tuning_learns_and_resumes_after_a_kill(sets):
    options = [
        "study",
        "bright-dark",
        "-d",
        "exdark",
        "--bright",
        "coco-bright",
        "--only-classes=Cat,Boat",
        "--ratio=0:10",
    ]
    options += ["--trainer=timm:model=resnet18.a1_in1k,epochs=10,batch=4", "--per-class=3,1", "--seeds=1"]
    trained = Path(os.environ["LOWBENCH_HOME"], "trained")
    with subprocess.Popen([*COMMAND, *options], stderr=subprocess.DEVNULL) as process:
        checkpoint = wait_for(lambda: next(trained.glob("*/checkpoint.pt"), None), 200)
        process.kill()
    [found] = cli_json(*options)["trainers"]
    epochs = [line.split()[0] for line in checkpoint.with_name("validation.txt").read_text().splitlines()]
    assert epochs.count("1") == 1 and epochs[-1] == "10"
    assert found["rows"][0]["scores"]["balanced_accuracy"]["both"]["value"] > 0.8
    tuned = torch.load(checkpoint.with_name("classifier.pt"))["backbone"]["conv1.weight"]
    assert not torch.equal(tuned, timm.create_model("resnet18.a1_in1k", pretrained=True).conv1.weight)


def test_the_probe_is_at_chance_for_one_distribution_and_finds_a_shift():
    first, second = np.random.default_rng(0).normal(size=(2, 200, 30)).astype(np.float32)
    alike, apart = (probing.accuracy(probing.told_apart(first, second + shift, 0)) for shift in (0, 1))
    assert alike.low < 0.5 < alike.high and apart.low > 0.95


def test_attention_is_activation_on_the_lights_over_that_in_the_boxes():
    image, activation = np.zeros((100, 100, 3), np.uint8), np.ones((100, 100), np.float32)
    image[:10, :20], activation[:10, :20], activation[50:, 50:] = 255, 6, 2
    assert probing.attention(image, activation, np.array([[50, 50, 100, 100]])) == 3
    assert np.isnan(probing.attention(image, activation, np.empty((0, 4), int)))


def test_stats_give_the_papers_figures(shared):
    lb.add_dataset("exdark", shared / "exdark")
    whole = cli_json("data", "stats", "exdark", "--out", "figure.svg")["splits"]["all"]
    assert sum(int(objects) * n for objects, n in whole["objects_per_image"].items()) == 23_710
    assert whole["objects_per_image"]["0"] == 1 and sum(whole["image_classes"].values()) == 7363
    assert whole["class_shares"]["People"] == whole["classes"]["People"] / 23_710
    assert "Twilight" in Path("figure.svg").read_text()
