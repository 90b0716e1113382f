import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import lowbench as lb
from helpers import COMMAND, MEMORY, calls, cli, plugin, wait_for, write
from lowbench.studies import advice
from lowbench.studies.quantities import Measured, Quantity

SMALL = {"size": 20, "ratios": ["D100N00", "D50N50"], "only_classes": "car", "quiet": True}


@pytest.fixture
def memory():
    return write("models/memory.py", MEMORY)


def test_the_study_finds_what_was_planted_and_resumes_after_a_kill(bdd, memory):
    options = [
        "-d",
        "bdd",
        "--trainer=memory",
        f"--plugin={memory}",
        "--size=20",
        "--ratio=D100N00,D50N50",
        "--seeds=2",
    ]
    options = ["study", "day-night", *options, "--only-classes=car"]
    with subprocess.Popen(
        [*COMMAND, *options], env=os.environ | {"STALL": "1"}, stderr=subprocess.PIPE, text=True
    ) as process:
        log = Path(os.environ["CALL_LOG"])
        wait_for(lambda: log.exists() and log.read_text().count("epoch1") == 5, 200)
        process.kill()
        assert "8 of 8 trainings to do, about" in process.stderr.read()
    calls()

    assert "For 50% night: unclear" in cli(*options, "--out=report").stdout
    assert calls() == {"epoch0": 3, "epoch1": 4}
    study = lb.study_day_night("bdd", trainers="memory", plugins=memory, seeds=2, dusk=0, **SMALL)
    assert calls() == {}

    assert study.conditions == {"daytime": 40, "night": 40, "mixed": 80, "dawn/dusk": 5}
    [found] = study.trainers
    assert [[row.scores["ap50"][name].value for name in ("daytime", "night")] for row in found.rows] == [[1, 0], [1, 1]]
    assert [each.mix for each in found.recommendations] == ["D50N50", "D50N50"]
    effects = json.loads(Path("report/study.json").read_text())["trainers"][0]["added_effect"]
    assert [effects["D50N50"][name]["value"] for name in ("night", "dawn/dusk")] == [0, 1]
    assert "with dawn/dusk" in Path("report/curves-ap50.svg").read_text()
    one_seed = lb.study_day_night("bdd", trainers="memory", plugins=memory, seeds=1, **SMALL)
    assert [each.mix for each in one_seed.trainers[0].recommendations] == [None, None]

    results = lb.run("bdd", mixes="D50N50", plugins=memory)
    assert [(each.origin.mix, each.origin.seed) for each in results] == [("D50N50", 0), ("D50N50", 1)]
    assert '<option value="D50N50+dusk">' in results.leaderboard.read_text()


def test_predictions_of_an_outside_trainer_enter_the_study(bdd):
    frames = json.loads((bdd / "labels/bdd100k_labels_images_val.json").read_text())
    for mix in lb.mix("bdd", size=20, ratios=SMALL["ratios"]):
        found = [
            f | {"labels": [f["labels"][0] | {"score": 1}]} for f in frames if mix.counts[f["attributes"]["timeofday"]]
        ]
        for seed in (0, 1):
            lb.score(write("p.json", json.dumps(found)), "bdd", name=f"net-{mix.name}", mix=mix.name, seed=seed)
    [found] = lb.study_day_night("bdd", only_classes="car", night_share=0).trainers
    assert (found.trainer, [row.seeds for row in found.rows]) == ("net", [[0, 1], [0, 1]])
    assert [each.mix for each in found.recommendations] == ["D50N50", "unclear"]


def test_a_detector_that_was_trained_through_an_enhancer_is_a_detector_like_any_other(bdd, memory):
    files = [memory, plugin("enhancer", "lift", "return image + 7")]
    model = lb.train("bdd", "memory", enhancer="lift", plugins=files, name="mine")
    assert calls()["lift"] == 70 and model.images == 62 and not (model.folder / "checkpoint.pt").exists()
    raw, lifted = lb.run("bdd", detectors="mine", enhancers="lift", plugins=files)
    assert (raw.metrics["ap"], lifted.metrics["ap"], lifted.name, lifted.status) == (0, 1, "lift+mine", "ranked")
    assert lb.run("bdd", split="train", detectors="mine", plugins=files)[0].status == "trained-on-split"
    with pytest.raises(lb.LowbenchError, match="trained in another way"):
        lb.train("bdd", "memory", plugins=files, name="mine")


def test_another_folder_of_enhanced_images_trains_anew(bdd, memory):
    for name in ("gamma", "he"):
        lb.apply(bdd / "images", name, enhancer=name, workers=0)
    first, second = (
        lb.train("bdd", "memory", enhancer=f"folder:path={name}", plugins=memory, workers=0) for name in ("gamma", "he")
    )
    assert (first.folder / "seen.json").read_text() != (second.folder / "seen.json").read_text()


def test_the_report_takes_the_run_behind_the_enhancer_that_a_model_was_trained_with(bdd, memory):
    files = [memory, plugin("enhancer", "lift", "return image + 7")]
    lb.mix("bdd", size=20, ratios="D50N50")
    lb.train("bdd", "memory", mix="D50N50", enhancer="lift", plugins=files, workers=0)
    lb.run("bdd", mixes="D50N50", plugins=files, workers=0)
    [found] = lb.study_day_night("bdd", only_classes="car").trainers
    assert (found.trainer, found.rows[0].scores["ap50"]["night"].value) == ("lift+memory (from scratch)", 1)


def test_a_failed_training_is_in_the_report_and_withholds_the_recommendation(bdd):
    flaky = write("flaky.py", MEMORY.replace("        first =", "        assert job.seed != 2\n        first ="))
    study = lb.study_day_night("bdd", trainers="memory", plugins=flaky, dusk=0, out="report", workers=0, **SMALL)
    assert len(study.failures) == 2 and [each.mix for each in study.trainers[0].recommendations] == [None, None]
    assert "D50N50, seed 2" in Path("report/report.md").read_text()


def quantity(mix, values, errors=(0, 0)):
    return Quantity.of(mix, [Measured(value, list(errors), 1e6) for value in values])


def test_over_seeds_alone_the_interval_is_welchs():
    a, b = [0.30, 0.34, 0.31], [0.25, 0.26, 0.20, 0.28]
    expected = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert (quantity("a", a) - quantity("b", b)).interval() == pytest.approx(tuple(expected))


def test_intervals_cover_and_equal_mixes_are_seldom_told_apart():
    rng, covered, named = np.random.default_rng(0), [], []
    for _ in range(600):
        mixes = {
            mix: quantity(mix, 0.3 + rng.normal(0, 0.005) + rng.normal(0, 0.01, 3), rng.normal(0, 0.005, 200))
            for mix in "abcde"
        }
        low, high = mixes["a"].interval()
        covered.append(low <= 0.3 <= high)
        named.append(advice.best("", {mix: [each] for mix, each in mixes.items()}).mix != "unclear")
    assert 0.93 < np.mean(covered) < 0.99 and np.mean(named) < 0.05
