"""The study of features as tables."""

from lowbench.reports import study_tables
from lowbench.reports.tables import Table
from lowbench.studies.findings import BRIGHTEST_SHARE, FeatureStudy

_MEANINGS = {"bright": "light alone", "darkened bright": "source alone"}


def of_study(study: FeatureStudy) -> list[Table]:
    probes = [
        [
            f"{each.first} from {each.second}",
            "light and source" if (each.first, each.second) == ("bright", "dark") else _MEANINGS[each.first],
            each.enhancer or "none",
            study_tables.cell(each.accuracy),
        ]
        for each in study.probes
    ]
    closed = [
        f"{name} closes the gap between bright and dark by {' '.join(study_tables.difference(score)[:2])} points."
        for name, score in study.closed_by.items()
    ]
    method = (
        f"A cross-validated linear probe on {study.probes[0].images:,} images of each set, with equal classes. 50% is "
        f"chance. Darkened images are the bright ones at {study.stops:g} stops less, with simulated noise. "
        "An enhancer is applied to both sets."
    )
    ratios = [
        [
            each.source,
            each.answers,
            f"{each.images:,}",
            f"{each.ratio.value:.2f} [{each.ratio.low:.2f}, {each.ratio.high:.2f}]",
        ]
        for each in study.attention
    ]
    reading = (
        f"Mean activation on an image's brightest {BRIGHTEST_SHARE:.0%} of pixels, over that inside the "
        "boxes of its class. Above 1, lights draw more than objects. Geometric means over images, with 95% intervals."
    )
    return [
        Table(
            f"Can the features of {study.model} tell the images apart?",
            ["Telling", "They differ in", "Enhancer", "Accuracy, %"],
            probes,
            (0, 1, 2),
            [method, *closed],
        ),
        Table(
            "Do lights steal attention?",
            ["Source", "Answers", "Images", "Lights / objects"],
            ratios,
            (0, 1),
            [reading, *study.notes],
        ),
    ]
