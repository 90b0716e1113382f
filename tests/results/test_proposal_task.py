import json
import re

import lowbench as lb
from helpers import calls, cli, plugin, run, site_text, write

LOOSE = "x1, y1, x2, y2 = bright_box(image)\nreturn lb.Proposals([[0, 0, 2, 2], [x1, y1, x2, y2 + 10]], [2, 1])"


def test_a_detector_is_scored_as_a_proposer_from_the_same_predictions(tiny, blob):
    detector, proposer = run(blob, detectors="blob", proposers="blob")
    assert calls() == {"blob": 6}
    assert (detector.name, detector.board.task, detector.metrics["ap"]) == ("blob", "detection", 1)
    assert (proposer.name, proposer.board.task, proposer.metrics["detection_rate"]) == ("blob@proposals", "proposal", 1)
    assert [each.run for each in run(blob, detectors="blob", protocol="proposals")] == [proposer.run]


def test_proposals_from_elsewhere_need_no_class_numbering(tiny):
    rows = [{"image_id": "2015_00001", "category_id": 1, "bbox": [5, 8, 30, 40], "score": 3}]
    scored = lb.score(write("boxes.json", json.dumps(rows)), "tiny", name="theirs", protocol="proposals")
    assert (scored.metrics["detection_rate"], scored.dropped_labels) == (1 / 6, [])


def test_curves_reach_the_result_the_terminal_and_the_page(tiny):
    results = run(plugin("proposer", "loose", LOOSE))
    [curves] = [result.slices["light=Low"].curves for result in results]
    assert curves["iou"]["detection_rate"] == [1] * 7 + [0] * 4  # the IoU is 0.8
    assert curves["boxes"]["hits_per_proposal"][:3] == [0, 0.5, 0.5]
    assert re.search(r"^0\.85 +0\.0 +0\.00000 +2\.0", cli("runs", "show", "loose").stdout, re.MULTILINE)
    page = site_text(results.leaderboard, "boards/*.html")
    assert page.count("<title>loose: 100.0% at 0.8</title>") == page.count("<title>loose: 0.0% at 0.85</title>") == 3


def test_a_comparison_of_proposers_counts_objects_and_no_false_positives(tiny):
    lost = plugin("enhancer", "black", "return image * 0")
    raw, black = run(plugin("proposer", "loose", LOOSE), lost)
    explanation = lb.compare(raw, black).explanation
    assert (explanation.total.objects_lost, explanation.total.false_positives_added) == (6, None)
    assert "Objects lost" in cli("compare", raw.run, black.run).stdout
