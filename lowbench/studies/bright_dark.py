"""The bright/dark study's conclusions, from its runs."""

from collections.abc import Sequence

import numpy as np
from sqlite_utils import Database

from lowbench.data.dataset import Split
from lowbench.data.joining import SOURCE, SOURCES
from lowbench.scoring.matching import Flags
from lowbench.store import runs
from lowbench.store.records import Mix, Result
from lowbench.studies import advice, class_mixes, measuring
from lowbench.studies.findings import Advice, TrainerFindings

METRIC = "balanced_accuracy"
BOTH = "both"

# Loh and Chan (CVIU 2019), in percent, in the order of the ratios.
_PUBLISHED = {
    "bright": (62.75, 63.31, 62.16, 61.25, 61.50, 61.18, 59.89, 58.00, 57.27, 55.38, 46.30, 63.31, 40.46),
    "dark": (43.15, 48.89, 52.75, 55.05, 55.64, 58.45, 58.99, 59.54, 61.45, 62.27, 62.58, 63.71, 55.52),
}
PUBLISHED = {
    f"{bright}:{dark}": {source: round(values[place] / 100, 4) for source, values in _PUBLISHED.items()}
    for place, (bright, dark) in enumerate(class_mixes.RATIOS)
}


def conditions(split: Split) -> dict[str, Flags]:
    sources = {source: split.slices[key] for source in SOURCES if (key := f"{SOURCE}={source}") in split.slices}
    lights = {name: members for name, members in split.slices.items() if name.startswith("light=")}
    return sources | {BOTH: np.ones(len(split.samples), bool)} | lights


def gaps(split: Split, classes: Sequence[str]) -> list[str]:
    present = {(each.attributes[SOURCE], each.label) for each in split.samples}
    return [f"{source} {name}" for source in SOURCES for name in classes if (source, name) not in present]


def conclude(
    db: Database,
    trainer: str,
    cells: Sequence[tuple[Mix, Sequence[Result]]],
    measurer: measuring.Measurer,
    split: Split,
) -> TrainerFindings:
    rows, grids = zip(*(measurer.row(mix, results) for mix, results in cells), strict=True)
    scores = {row.mix: grid[METRIC] for row, grid in zip(rows, grids, strict=True)}
    control = next((scores[row.mix][BOTH] for row in rows if row.shuffled), None)
    real = [row for row in rows if not row.shuffled]
    same_size = {
        row.mix: [scores[row.mix][s] for s in SOURCES if s in scores[row.mix]] for row in real if not row.added
    }
    best = advice.best("the worse of bright and dark", same_size)
    if gaps(split, cells[0][1][0].board.classes):
        best = Advice(best.goal, None, "bright and dark are not tested on the same classes", scores=best.scores)
    return TrainerFindings(
        trainer,
        list(rows),
        recommendations=[best],
        over_control={row.mix: measuring.difference(scores[row.mix][BOTH] - control, len(real)) for row in real}
        if control
        else {},
        confusion={mix.name: _confusion(db, results, split) for mix, results in cells},
    )


def _confusion(db: Database, results: Sequence[Result], split: Split) -> dict[str, list[list[int]]]:
    classes = results[0].board.classes
    truth = np.array(
        [(SOURCES.index(each.attributes[SOURCE]), classes.index(each.label or "")) for each in split.samples]
    )
    counts = np.zeros((len(SOURCES), len(classes), len(classes)), int)
    for result in results:
        stored = runs.predictions_of(db, result.run)
        answers = np.array(
            [classes.index(result.mapping[name]) if name in result.mapping else -1 for name in stored.names]
        )[stored.label]
        np.add.at(counts, (*truth[answers >= 0].T, answers[answers >= 0]), 1)
    return dict(zip(SOURCES, counts.tolist(), strict=True))
