import re

import pytest

import lowbench as lb
from helpers import BLOB, plugin, run, write
from lowbench.reports import wording


def test_a_board_ranks_its_runs_and_shows_differences_and_support(tiny, blob):
    page = run(blob, plugin("enhancer", "a-black", "return image * 0")).leaderboard.read_text()
    assert re.findall(r'<th scope="row"[^>]*>([\w+-]+)', page)[:2] == ["blob", "a-black+blob"]
    for expected in ("0.0<small>−100.0</small>", "Low<small>3 images</small>", "Car<small>0 objects</small>", "n/a"):
        assert expected in page
    assert not re.search(r"mAP|https?:|<script", page)


def test_other_classes_make_another_board_and_the_demo_is_marked(tiny, blob):
    run(blob), run(blob, only_classes="People")
    assert "Demo data" not in lb.leaderboard().read_text()
    page = lb.run(plugins=blob, quiet=True).leaderboard.read_text()
    assert re.findall(r"<h2>(.*)</h2>", page) == ["tiny / test", "tiny / test", "demo / test (demo data)"]


def test_users_text_stays_text(tiny):
    marked_up = BLOB.replace("Detector('blob', load, ", "Detector('<script>x</script>', load, licence='<img src=x>'")
    page = run(write("marked.py", marked_up)).leaderboard.read_text()
    assert "&lt;script&gt;x" in page and "&lt;img src=x&gt;" in page
    assert "<script" not in page and "<img" not in page


def test_a_page_for_publishing_shows_no_local_folder(tiny, blob, tmp_path):
    file = plugin("enhancer", "e", parameters="weights: 'Path', mode='a'")
    run(blob, file, detectors="blob", enhancers=f"e:weights={write('alice/lr=0.1/best.pt', 'w')},mode=x/y")
    page = lb.leaderboard("public").read_text()
    assert "alice" not in page and "lr=" not in page and "e:weights=…/best.pt,mode=x/y+blob" in page


@pytest.mark.parametrize(
    ("value", "raw", "text"), [(0.5, 0.25, "+25.0"), (0.2, 0.25, "−5.0"), (0.24999, 0.25, "±0.0"), (None, 0.2, "")]
)
def test_differences_are_in_points(value, raw, text):
    assert wording.difference("ap", value, raw) == text


def test_a_page_of_the_users_own_is_never_overwritten():
    assert lb.leaderboard("public") == lb.leaderboard("public")
    theirs = write("public/index.html", "mine")
    with pytest.raises(lb.LowbenchError, match="not written by lowbench"):
        lb.leaderboard("public")
    assert theirs.read_text() == "mine"
