import csv
import io
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import lowbench as lb
from helpers import cli, cli_json, plugin, run, write
from synthetic import as_coco, made_up_labels, related_detectors

MARKUP = r"=1+1 <b>$x_{ | \input{y} [a](b) 100%"


@pytest.fixture
def pair():
    """Runs `a` and a clearly better `b`. Of 250 images, four hold class2, and each light type has 25."""
    rng = np.random.default_rng(0)
    labels = made_up_labels(250, 3, 2, rng)
    a, b = related_detectors(labels, 10, 0.8, rng)
    truth, _ = as_coco(labels, a)
    truth["categories"].append({"id": 3, "name": "class2"})
    truth["annotations"] += [{"image_id": image, "category_id": 3, "bbox": [1, 1, 9, 9]} for image in range(1, 5)]
    lb.add_dataset("made", write("made/instances.json", json.dumps(truth)))
    files = [write(f"{name}.json", json.dumps(as_coco(labels, each)[1])) for name, each in (("a", a), ("b", b))]
    return [lb.score(file, "made", name=file.stem, classes="dataset") for file in files]


def everything(found):
    groups = [found, *found["slices"].values(), *found["classes"].values()]
    return [each for group in groups for each in group["metrics"].values()]


def test_the_differences_are_b_minus_a_and_verdicts_follow_the_intervals(pair):
    a, b = pair
    found = cli_json("compare", "a", b.run[:6])

    assert list(found["metrics"]) == ["ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large"]
    for name, each in found["metrics"].items():
        assert each["delta"] == pytest.approx(b.metrics[name] - a.metrics[name])
    assert (found["metrics"]["ap50"]["verdict"], found["metrics"]["ap50"]["left_out"]) == ("better", ["class2"])
    indoor = found["slices"]["place=indoor"]
    assert indoor["metrics"]["ap"]["b"] == pytest.approx(b.slices["place=indoor"].metrics["ap"])
    small, thin = found["slices"]["light=type0"]["metrics"]["ap50"], found["classes"]["class2"]["metrics"]["ap50"]
    assert (small["verdict"], small["low"], small["no_verdict"]) == (None, None, "under 30 images")
    assert (thin["verdict"], thin["no_verdict"]) == (None, "in under 5 images")
    judged = [each for each in everything(found) if each["verdict"]]
    assert len(judged) == found["family"]["size"] == 18
    for each in judged:
        assert each["low"] <= each["delta"] + 1e-12 and each["delta"] - 1e-12 <= each["high"]
        assert each["verdict"] == ("better" if each["low"] > 0 else "worse" if each["high"] < 0 else "unclear")

    total = found["explanation"]["total"]
    gained = (b.metrics["recall"] - a.metrics["recall"]) * a.objects
    assert total["objects_gained"] - total["objects_lost"] == round(gained) > 0
    assert cli_json("compare", "a", "b") == found


def test_swapping_the_runs_mirrors_the_result_and_a_run_equals_itself(pair):
    forward, backward, same = (lb.compare(*names).metrics["ap"] for names in ("ab", "ba", "aa"))
    assert (backward.low, backward.high) == pytest.approx((-forward.high, -forward.low))
    assert (backward.verdict, same.verdict, same.low, same.high) == ("worse", "unclear", 0, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "voc"}, r"protocols \(coco and voc\)"),
        ({"only_classes": "class0,class1"}, r"class sets \(only one has class2\)"),
        ({"split": "all"}, r"splits \(test and all\)"),
    ],
)
def test_unlike_runs_are_refused_with_the_reason(pair, options, message):
    lb.score("b.json", "made", name="c", classes="dataset", **options)
    assert re.search(message, cli("compare", "a", "c", status=2).stderr)
    lb.score("a.json", "made", name="a", classes="dataset", **options)
    assert lb.compare("a", "c", resamples=100).metrics["ap50"].delta > 0  # of the two runs called a, the like one


def test_a_limited_run_or_changed_labels_are_refused(tiny, blob):
    [part], [whole] = run(blob, limit=3), run(blob)
    with pytest.raises(lb.LowbenchError, match="--limit"):
        lb.compare(part, whole)
    write(tiny / "ExDark_Annno/People/2015_00001.png.txt", "People 1 1 5 5")
    with pytest.raises(lb.LowbenchError, match="has changed since"):
        lb.compare(whole, whole)


def test_with_no_run_named_each_variant_meets_raw_and_the_classical_baselines(tiny, blob):
    assert "No run of an enhancer" in cli("compare", status=2).stderr
    proposer = plugin("proposer", "boxes", "return lb.Proposals([bright_box(image)], [1])")
    files = blob, proposer, plugin("enhancer", "mine"), plugin("denoiser", "calm")
    run(*files, detectors="blob", enhancers=["mine", "he", "gamma"], workers=0)
    run(*files, proposers="boxes", denoisers="calm", workers=0)
    found = [(each["a"]["name"], each["b"]["name"].partition("+")[0]) for each in cli_json("compare")]
    to_raw = [("blob", "gamma"), ("blob", "he"), ("blob", "mine")]
    assert found == [*to_raw, ("gamma+blob", "he"), ("gamma+blob", "mine"), ("he+blob", "mine"), ("boxes", "calm")]
    assert re.search(r"mine +gamma +100.0 +100.0 +±0.0 +none", cli("compare", "--out", "all.svg").stdout)


def test_predictions_from_elsewhere_can_name_their_control(pair):
    lb.score("b.json", "made", name="b", classes="dataset", control="a")
    [found] = lb.compare_to_baselines()
    assert (found.a.name, found.b.name, found.metrics["ap50"].verdict) == ("a", "b", "better")


def test_the_demo_gets_no_verdict_or_interval(blob):
    raw, enhanced = lb.run(plugins=blob, detectors="blob", enhancers="gamma")
    assert {each["no_verdict"] for each in everything(cli_json("compare", raw.run, enhanced.run))} == {"demo data"}
    assert raw.intervals == {}


def test_every_format_holds_the_numbers_and_keeps_names_as_text(pair):
    lb.score("b.json", "made", name=MARKUP, classes="dataset")
    files = [f"out.{suffix}" for suffix in ("md", "csv", "json", "tex", "svg", "pdf")]
    terminal = cli("compare", "a", MARKUP, *(f"--out={file}" for file in files)).stdout
    markdown, table, found, latex, svg = (Path(file).read_text() for file in files[:5])
    ap50 = json.loads(found)["metrics"]["ap50"]
    interval = f"[+{100 * ap50['low']:.1f}, +{100 * ap50['high']:.1f}]"

    assert MARKUP in terminal and interval in terminal
    assert interval in markdown and r"\<b\>\$x\_{ \| \\input{y} [a\](b)" in markdown
    assert interval[1:] in latex and r"\textless{}b\textgreater{}\$x\_\{ \textbar{} \textbackslash{}input\{y\}" in latex
    assert latex.isascii() and latex.count(r"\toprule") == latex.count(r"\bottomrule") == 6
    [row] = [row for row in csv.DictReader(io.StringIO(table)) if (row["scope"], row["metric"]) == ("overall", "ap50")]
    assert (row["run_b"], float(row["low"]), row["left_out"]) == (f"'{MARKUP}", ap50["low"], "class2")
    assert not [node for node in ElementTree.fromstring(svg).iter() if node.tag.endswith("}b")]
    assert Path("out.pdf").read_bytes().startswith(b"%PDF")
    assert cli("compare", "a", MARKUP, "--format", "latex").stdout == latex


def test_a_control_holds_when_either_side_is_scored_again(pair):
    lb.score("b.json", "made", name="b", classes="dataset", control="a", trained_on="made")
    corrected = lb.score("b.json", "made", name="a", classes="dataset")
    replaced = lb.score("a.json", "made", name="b", classes="dataset")
    [found] = lb.compare_to_baselines()
    assert (found.a.run, found.b.run, found.metrics["ap50"].verdict) == (corrected.run, replaced.run, "worse")
    assert all(b"b was trained on" in lb.format_comparison([found], form) for form in ("csv", "markdown", "latex"))
    with pytest.raises(lb.LowbenchError, match="must be another run"):
        lb.score("a.json", "made", name="a", classes="dataset", control="a")
