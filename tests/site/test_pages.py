import csv
import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import lowbench as lb
from helpers import calls, cli, cli_json, contents, entered, plugin, run, site_text, write
from lowbench.common import privacy
from lowbench.reports import commands, wording
from lowbench.reports.charts import Chart, Line, Panel
from lowbench.site import plots


def sheet(result, name, front=None):
    path = (front or lb.leaderboard()).parent / "boards" / result.board.id / f"{name}.csv"
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_a_board_ranks_its_runs_and_shows_differences_and_support(tiny, blob):
    results = run(blob, plugin("enhancer", "a-black", "return image * 0"))
    rows = sheet(results[0], "ranking")
    assert [(row["Pipeline"], row["AP50"], row["Against raw"]) for row in rows] == [
        ("blob", "100.0", ""),
        ("a-black+blob", "0.0", "-100.0"),
    ]
    page = site_text(results.leaderboard, "boards/*.html")
    for expected in ("0.0<small>−100.0</small>", "Low<small>3 images</small>", "Car<small>0 objects</small>", "n/a"):
        assert expected in page
    assert "Too little data to tell" in page and not re.search(r"mAP|https?:", page)


def test_other_classes_make_another_board_and_the_demo_is_marked(tiny, blob):
    run(blob), run(blob, only_classes="People")
    assert "Demo data" not in lb.leaderboard().read_text()
    page = lb.run(plugins=blob, quiet=True).leaderboard.read_text()
    assert re.findall(r"<h2>.*Detectors on (.*)</a>", page) == ["tiny / test", "tiny / test", "demo / test (demo data)"]


def test_ties_and_verdicts_are_those_of_compare(eighty):
    raw = entered("raw", range(20))
    entered("best", [0], control="raw"), entered("nearly", [1, 2], control="raw")
    entered("hurts-in-low", [*range(20), *range(0, 70, 2)], control="raw")
    rows = sheet(raw, "ranking")
    assert [(row["Pipeline"], row["Marks"], row["Verdict"]) for row in rows] == [
        ("best", "leader", "better"),
        ("nearly", "tied", "better"),
        ("raw", "", ""),
        ("hurts-in-low", "", "worse"),
    ]
    compared = {each.b.name: each for each in lb.compare_to_baselines(quiet=True)}
    for row, heat in zip(sheet(raw, "forest0"), sheet(raw, "heat0"), strict=True):
        overall, low = compared[row["Input"]].metrics["ap"], compared[row["Input"]].slices["light=Low"].metrics["ap50"]
        shown = [row["AP50:95 low"], row["AP50:95 high"], heat["Low low"], heat["Low high"]]
        assert [float(each) / 100 for each in shown] == pytest.approx(
            [overall.low, overall.high, low.low, low.high], abs=1e-5
        )
    assert (heat["Low verdict"], heat["Ambient verdict"]) == ("worse", "unclear")
    assert re.search(r"Yes: best gains 2\d\.\d points", lb.leaderboard().read_text())


def test_a_site_for_publishing_has_no_picture_and_no_local_folder(tiny, blob, tmp_path):
    file = plugin("enhancer", "e", "return image * 0", parameters="weights: 'Path', mode='a'", folder="alice")
    run(blob, file, detectors="blob", enhancers=f"e:weights={write('alice b/lr=0.1/best.pt', 'w')},mode=x/y")
    assert list(lb.leaderboard(plugins=file, quiet=True).parent.rglob("*.jpg"))
    lb.leaderboard("public")
    files = contents("public")
    assert {Path(name).suffix for name in files} == {".html", ".css", ".js", ".json", ".csv", ".tex"}
    everything = b"".join(files.values()).decode()
    assert not re.search(rf"alice|lr=|{tmp_path.name}|gallery", everything)
    assert "e:weights=…/best.pt,mode=x/y+blob" in everything


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("/home/al ice/run", "…/run"),
        (r"y:weights=C:\Users\al\a.pt,size=3+hf:model=facebook/detr", "y:weights=…/a.pt,size=3+hf:model=facebook/detr"),
        ("a:w=~/x/a.pt+b:w=../al/b.pt (fine-tuned)", "a:w=…/a.pt+b:w=…/b.pt (fine-tuned)"),
        ("e:w=ckpt:/scratch/al/w.pt,all=[/al/b]", "e:w=ckpt:…/w.pt,all=[…/b]"),
        ("folder:path=/home/al/out/+detr", "folder:path=…/out/+detr"),
        (f"folder:path={Path.home()}", "folder:path=~"),
        ("exdark / test, https://example.org/a/b, dawn/dusk",) * 2,
    ],
)
def test_folders_are_taken_out_of_text(text, public):
    assert privacy.without_folders(text) == public


def test_a_gallery_shows_what_changed_and_runs_a_plugin_file_only_when_it_is_named(tiny, blob):
    file = plugin("enhancer", "e", "return image * (image.shape[1] > 81)")
    enhanced = run(blob, file)[1]
    calls()
    page = lb.leaderboard(quiet=True).parent / "gallery" / f"{enhanced.run}.html"
    assert not calls() and "Both sides show the raw picture" in page.read_text()
    lb.leaderboard(plugins=file, quiet=True), lb.leaderboard(plugins=file, quiet=True)
    assert calls() == {"e": 2}
    text = " ".join(page.read_text().split())
    assert re.findall("<h3>(.*?)</h3>", text) == ["2015_00001.png", "2015_00002.png"]
    assert text.count("Before: 1 found, 0 missed, 0 false") == text.count("After: 0 found, 1 missed, 1 false") == 2
    pictures = contents(page.with_suffix(""))
    assert len(pictures) == 4 and pictures["0-0.jpg"] != pictures["0-1.jpg"]


def test_the_command_on_a_runs_page_gives_that_run(tiny, blob):
    files = [plugin("enhancer", "e", parameters="mode='a'"), plugin("denoiser", "d")]
    options = {"enhancers": "e:mode=it's", "denoisers": "d", "detectors": "blob", "protocol": "voc", "seed": 3}
    result = run(blob, *files, **options, denoise_first=True, only_classes="People")[-1]
    assert cli_json(*shlex.split(commands.reproducing(result))[1:])[-1]["run"] == result.run


def test_only_what_changed_is_written_and_a_removed_run_leaves_nothing(eighty):
    first, front = entered("first"), lb.leaderboard()
    page = front.parent / "runs" / f"{first.run}.html"
    stamp = page.stat().st_mtime_ns
    second = entered("second", [3])
    assert page.stat().st_mtime_ns == stamp and list(front.parent.rglob(f"{second.run}*"))
    lb.remove_runs("second")
    assert not list(front.parent.rglob(f"{second.run}*"))
    page.unlink()
    assert lb.leaderboard() and page.exists()


@pytest.mark.parametrize("name", ["index.html", "site.css"])
def test_a_file_of_the_users_own_is_never_overwritten(name):
    write("public/notes.txt", "mine")
    assert lb.leaderboard("public") == lb.leaderboard("public") and Path("public/notes.txt").exists()
    write(f"other/{name}", "mine")
    assert "not written by lowbench" in cli("leaderboard", "--out", "other", status=2).stderr
    assert contents("other") == {name: b"mine"}


@pytest.mark.parametrize(
    ("value", "raw", "text"), [(0.5, 0.25, "+25.0"), (0.2, 0.25, "−5.0"), (0.24999, 0.25, "±0.0"), (None, 0.2, "")]
)
def test_differences_are_in_points(value, raw, text):
    assert wording.difference("ap", value, raw) == text


@given(st.lists(st.tuples(st.floats(1e-5, 1e4), st.floats(0, 1)), min_size=1, max_size=6), st.booleans())
def test_every_mark_lies_within_its_panel(points, log_x):
    [plot], _ = plots.lay_out(Chart("", [Panel("", "", "", [Line("a", *zip(*points, strict=True), 0)], log_x=log_x)]))
    left, top, right, bottom = plot.frame
    assert len(plot.series[0].marks) == len(points) and 2 <= len(plot.y_ticks) <= 8
    for x, y in (map(float, place.split()) for place, _ in plot.series[0].marks):
        assert left <= x <= right and top <= y <= bottom
