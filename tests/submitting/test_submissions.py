import bz2
import hashlib
import json
import re
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

import lowbench as lb
from helpers import BLOB, calls, cli, cli_json, contents, entered, make_exdark, plugin, run, site_text, write
from lowbench.scoring import reference

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture
def submitted(tiny, blob):
    run(blob, plugin("enhancer", "e", "return image * (image.shape[1] > 81)"))
    return lb.submit("e+blob", licence="MIT", authors="A team", quiet=True)


def edit(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    write(folder / "manifest.json", json.dumps(manifest))


def repack(folder, content):
    """As a submitter would who also mends the digest."""
    (folder / "predictions.jsonl.bz2").write_bytes(content)
    edit(folder, lambda manifest: manifest["run"].update(sha256=hashlib.sha256(content).hexdigest()))


def rewrite(folder, change):
    repack(folder, bz2.compress(change(bz2.decompress((folder / "predictions.jsonl.bz2").read_bytes()))))


def test_a_submission_is_rescored_from_labels_alone_and_runs_no_code(submitted, tiny, tmp_path, monkeypatch):
    assert sorted(contents(submitted)) == ["control.jsonl.bz2", "manifest.json", "predictions.jsonl.bz2"]
    assert tmp_path.name not in (submitted / "manifest.json").read_text()
    expected = lb.get_run("e+blob").metrics
    assert [each.status for each in lb.verify(quiet=True)] == ["rescored"]  # a run is no rerun of itself
    with_images, _ = contents(submitted), calls()

    monkeypatch.setenv("LOWBENCH_HOME", "elsewhere")
    assert "not rescored" in cli("verify", status=1).stderr
    shutil.rmtree(tiny / "ExDark")
    lb.add_dataset("tiny", tiny)
    [found] = cli_json("verify", submitted)
    assert (found["status"], found["metrics"]) == ("rescored", expected) and 0 < expected["ap"] < 1
    assert contents(submitted) == with_images and not calls()


@pytest.mark.parametrize(("box", "mark"), [("bright_box(image)", "reproduced"), ("[0, 0, 1, 1]", "rescored")])
def test_only_a_rerun_that_agrees_makes_it_reproduced(submitted, tiny, blob, monkeypatch, box, mark):
    monkeypatch.setenv("LOWBENCH_HOME", "elsewhere")
    lb.add_dataset("tiny", tiny)
    time.sleep(1)  # dates are kept to the second
    run(write(blob, BLOB.replace("[bright_box(image)]", f"[{box}]")), "models/e.py")
    assert lb.verify(quiet=True)[0].status == mark
    assert f">{mark}</td>" in lb.leaderboard(submissions="submissions").read_text()


def link_outside(folder):
    (folder / "predictions.jsonl.bz2").rename("outside.bz2")
    (folder / "predictions.jsonl.bz2").symlink_to(Path("outside.bz2").absolute())


FAULTS = {
    "sha256: it is truncated": lambda f: (f / "control.jsonl.bz2").write_bytes(b"BZh9"),
    "is truncated, or no bzip2": lambda f: repack(f, (f / "predictions.jsonl.bz2").read_bytes()[:-30]),
    "manifest.json: Input data was truncated": lambda f: write(f / "manifest.json", '{"format": 1, '),
    "manifest.json is missing": lambda f: (f / "manifest.json").unlink(),
    "partial: it lacks 1 image": lambda f: rewrite(f, lambda text: text.partition(b"\n")[2]),
    "listed twice": lambda f: rewrite(f, lambda text: text * 2),
    "no image of the split": lambda f: rewrite(f, lambda text: text.replace(b"00002", b"77777")),
    "oversized once unpacked": lambda f: repack(f, bz2.compress(b" " * (8 << 20)) * 2000),
    "line 3: Expected `float` >= 0": lambda f: rewrite(f, lambda text: text.replace(b"30.0", b"-30.0")),
    "line 1: JSON is malformed": lambda f: rewrite(f, lambda text: text.replace(b"0.9", b"NaN")),
    "one score and one label": lambda f: rewrite(f, lambda text: text.replace(b"[0.9]", b"[]")),
    "made for another split than": lambda f: edit(f, lambda m: m["data"].update(digest="0" * 64)),
    "digest is that of tiny / test": lambda f: edit(f, lambda m: m["data"].update(split="val")),
    "labels of the images it lists": lambda f: edit(f, lambda m: m["data"].update(images=["2015_00001.png"])),
    "'../x.bz2' is a path": lambda f: edit(f, lambda m: m["run"].update(file="../x.bz2")),
    "must be a .bz2 file": lambda f: edit(f, lambda m: m["run"].update(file="scores.json")),
    "is a path or a link": link_outside,
    "unknown field `metrics`": lambda f: edit(f, lambda m: m["run"].update(metrics={"ap": 1})),
    "format 2": lambda f: edit(f, lambda m: m.update(format=2)),
    "needs its raw control": lambda f: edit(f, lambda m: m.update(control=None)),
    "There is no class 'Ghost'": lambda f: edit(f, lambda m: m["data"].update(classes=["Ghost"])),
}


def test_a_faulty_submission_is_refused_with_the_reason_and_changes_nothing(submitted):
    lb.verify(quiet=True)
    site = contents(lb.leaderboard(submissions="submissions").parent)
    for number, (reason, spoil) in enumerate(FAULTS.items()):
        spoil(folder := Path(shutil.copytree(submitted, f"case{number}/entry")))
        before = contents(folder), Path("home/lowbench.db").read_bytes()
        [found] = lb.verify(folder, quiet=True)
        assert found.status == "refused" and reason in found.reason, (reason, found.reason)
        assert (contents(folder), Path("home/lowbench.db").read_bytes()) == before
        with pytest.raises(lb.LowbenchError):
            lb.leaderboard(submissions=folder)
    assert contents("leaderboard") == site
    assert "refused" in cli("verify", folder, status=2).stderr


def test_a_submitted_score_is_replaced_and_an_unverified_entry_is_not_published(submitted):
    with pytest.raises(lb.LowbenchError, match="not rescored"):
        lb.leaderboard(submissions="submissions")
    lb.verify(quiet=True)
    honest = (submitted / "scores.json").read_text()
    write(submitted / "scores.json", honest.replace('"rescored"', '"reproduced"').replace('"ap":0.', '"ap":0.99'))
    assert "not what its predictions give" in cli("verify", "--check", status=2).stderr
    lb.verify(quiet=True)
    assert (submitted / "scores.json").read_text() == honest and cli("verify", "--check")


def test_no_submission_changes_or_hides_anothers_entry(submitted, tiny, blob):
    edit(copy := Path(shutil.copytree(submitted, "submissions/zed")), lambda m: m["credit"].update(authors=["Zed"]))
    assert [each.status for each in lb.verify(quiet=True)] == ["rescored", "refused"]
    assert lb.verify(copy, quiet=True)[0].status == "rescored"
    assert "hold the same run" in cli("leaderboard", "--submissions", "submissions", status=2).stderr
    shutil.copy(copy / "manifest.json", "submissions"), shutil.rmtree(copy)
    assert "holds a manifest beside" in cli("verify", status=2).stderr
    Path("submissions/manifest.json").unlink()

    # Another machine's control, and an enhancer that has seen the split.
    run(write(blob, BLOB.replace("[0.9]", "[0.9001]")), plugin("enhancer", "leaky"))
    lb.submit("leaky+blob", licence="MIT", trained_on="tiny/test", quiet=True), lb.verify(quiet=True)
    front = lb.leaderboard(submissions="submissions")
    assert re.findall(r'data-place="\d"><a[^>]*>([^<]*)', front.read_text()) == ["blob", "e+blob"]
    assert "trained on this split: leaky+blob." in front.read_text() and "fine-tuned" not in site_text(front)


def test_a_disagreement_with_pycocotools_refuses(submitted, monkeypatch):
    real = reference.evaluated
    monkeypatch.setattr(reference, "evaluated", lambda *a, **k: real(*a, **k | {"recThrs": np.linspace(0, 1, 3)}))
    assert "pycocotools disagree" in lb.verify(quiet=True)[0].reason


@pytest.mark.parametrize("protocol", ["coco", "voc", "proposals"])
def test_shortened_numbers_and_a_listed_split_keep_every_score(eighty, protocol):
    rng = np.random.default_rng(0)
    rows = [
        {"image_id": f"2015_{i + 1:05}", "category_name": "person", "score": 0.5 + rng.random() / 1e5}
        | {"bbox": (np.array([5 + i, 8, 30, 40]) + rng.normal(0, 2, 4)).tolist()}
        for i in [*range(60)] * 5
    ]
    listing = write("some.txt", "\n".join({row["image_id"] for row in rows}))
    result = lb.score(write("p.json", json.dumps(rows)), "eighty", name="n", split=listing, protocol=protocol)
    [found] = lb.verify(lb.submit("n", licence="MIT", quiet=True), quiet=True)
    assert found.metrics == result.metrics
    front = lb.leaderboard(submissions="submissions")
    assert "A partial split: only 60 images" in front.read_text() and "--split images.txt" in site_text(front)


def test_what_cannot_be_submitted(tiny, blob):
    limited, whole = run(blob, limit=2)[0], run(blob)[0]
    assert "--limit" in cli("submit", limited.run, status=2).stderr
    assert "blob states no licence" in cli("submit", whole.run, status=2).stderr
    assert not Path("submissions").exists()
    folder = Path(cli_json("submit", "blob", "--licence", "MIT")["path"])
    edit(folder, lambda manifest: manifest["credit"].update(authors=["Typed in"]))
    assert "already" in cli("submit", "blob", "--licence", "MIT", status=2).stderr
    assert "Typed in" in (folder / "manifest.json").read_text()


def test_a_model_that_was_trained_on_the_split_is_not_ranked(eighty, tmp_path, monkeypatch):
    entered("leaky"), lb.submit("leaky", licence="MIT", trained_on="exdark/test", quiet=True)
    monkeypatch.setenv("LOWBENCH_HOME", "elsewhere")
    lb.add_dataset("another-name", make_exdark(tmp_path / "copy", 80), quiet=True)
    assert lb.verify(quiet=True)[0].status == "rescored"
    page = lb.leaderboard(submissions="submissions").read_text()
    assert "Not ranked: trained on this split: leaky" in page and "another-name" not in page


def test_the_published_site_is_what_the_submissions_give():
    built = lb.leaderboard("fresh", submissions=REPOSITORY / "submissions")
    assert contents(built.parent) == contents(REPOSITORY / "leaderboard"), "run `make leaderboard`"
    assert "no one can rule out" in built.read_text() and not Path("home").exists()


def test_a_published_submission_has_the_scores_of_a_plain_loop(shared):
    [seed] = (REPOSITORY / "submissions").glob("*gamma*")
    stated = [each["result"]["metrics"] for each in json.loads((seed / "scores.json").read_text())["runs"]]
    lb.add_dataset("exdark", shared / "exdark", quiet=True)
    [found] = lb.verify(shutil.copytree(seed, "copy"), quiet=True)
    assert found.status == "rescored" and found.metrics == pytest.approx(stated[1], abs=1e-12)
    file = shared / "cases/exdark-detr/gamma.json"
    plain = lb.score(
        file,
        "exdark",
        name="plain",
        split=write("s.txt", "\n".join(json.loads((seed / "manifest.json").read_text())["data"]["images"])),
        only_classes="Car,People",
        quiet=True,
    )
    assert found.metrics["ap"] == pytest.approx(plain.metrics["ap"], abs=0.001)
