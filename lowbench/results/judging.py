"""From runs' resamples to comparisons, with intervals that hold for a whole table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lowbench.results.comparisons import Comparison, Difference, Explanation, Family, Group, Named
from lowbench.results.pairing import Pair
from lowbench.results.resamples import WHOLE, Resampled
from lowbench.scoring import bootstrap, differences
from lowbench.scoring.bootstrap import LEAST_IMAGES_IN_A_SLICE, LEAST_IMAGES_OF_A_CLASS, Draws
from lowbench.scoring.protocols import PROTOCOLS
from lowbench.store.records import Board


@dataclass(frozen=True)
class _Cell:
    pair: int
    section: str
    row: str
    metric: str
    a: Draws
    b: Draws


def comparisons(
    pairs: Sequence[Pair],
    draws: Mapping[str, Resampled],
    slice_sizes: Mapping[str, int],
    seed: int,
    explanation: Explanation | None = None,
) -> list[Comparison]:
    """A comparison with an explanation is one in full: it has every headline metric of every slice and class."""
    first, in_full = pairs[0][0], explanation is not None
    board, protocol = first.board, PROTOCOLS[first.board.protocol]
    cells = []
    for number, (a, b) in enumerate(pairs):
        own_a, own_b = draws[a.run], draws[b.run]
        cells += [_Cell(number, "overall", "", m, own_a[WHOLE][m], own_b[WHOLE][m]) for m in own_a[WHOLE]]
        for name in slice_sizes:
            metrics = protocol.headline if in_full else [protocol.slice_metric]
            cells += [_Cell(number, "slices", name, m, own_a[name][m], own_b[name][m]) for m in metrics]
        for label, name in enumerate(board.classes if in_full and board.task == "detection" else ()):
            for metric in protocol.headline:
                own = (each[WHOLE][metric].of_class(label) for each in (own_a, own_b))
                cells.append(_Cell(number, "classes", name, metric, *own))

    # Differences from the first run are a family of their own, so that the other pairs do not widen their intervals.
    leading = [cell for cell in cells if pairs[cell.pair][0] is first]
    others = cells[len(leading) :]
    judgements = [None] * len(cells) if board.demo else [*_judged(leading, board), *_judged(others, board)]
    scope = "overall, by size, by slice and by class" if in_full else "from raw for this model"
    family = Family(
        f"all differences {scope}" + ", and apart from those for all from baselines" * bool(others),
        sum(map(bool, judgements)),
        cells[0].a.resampled.shape[1],
        seed,
    )
    tables: list[dict[str, dict[str, Group]]] = [{"overall": {}, "slices": {}, "classes": {}} for _ in pairs]
    for cell, judgement in zip(cells, judgements, strict=True):
        images = int(cell.a.holders[0]) if cell.section == "classes" else slice_sizes.get(cell.row, first.images)
        group = tables[cell.pair][cell.section].setdefault(cell.row, Group(images, {}))
        group.metrics[cell.metric] = _difference(cell, judgement, board)
    return [
        Comparison(
            a=Named(a.run, a.name),
            b=Named(b.run, b.name),
            model=first.stages[-1].label,
            board=board,
            images=first.images,
            metrics=table["overall"][""].metrics,
            slices=table["slices"],
            classes=table["classes"],
            family=family,
            explanation=explanation,
            warnings=[f"{each.name} was trained on images of this split." for each in (a, b) if each.trained_on_images],
        )
        for (a, b), table in zip(pairs, tables, strict=True)
    ]


def _judged(cells: Sequence[_Cell], board: Board) -> list[differences.Judgement | None]:
    primary = [cell.section == "overall" and cell.metric in PROTOCOLS[board.protocol].headline for cell in cells]
    found = differences.judge([cell.b - cell.a for cell in cells], primary)
    return [None if bootstrap.is_too_thin(c.metric, c.a) else each for c, each in zip(cells, found, strict=True)]


def _difference(cell: _Cell, judgement: differences.Judgement | None, board: Board) -> Difference:
    a, b, draws = cell.a.value, cell.b.value, cell.a
    delta = None if a is None or b is None else b - a
    if judgement is None:
        if board.demo or delta is None:
            reason = "demo data" if board.demo else "no objects"
        elif draws.photographs < LEAST_IMAGES_IN_A_SLICE:
            reason = f"under {LEAST_IMAGES_IN_A_SLICE} images"
        elif bootstrap.is_too_thin(cell.metric, draws):
            reason = f"a class in under {LEAST_IMAGES_OF_A_CLASS} images"
        else:
            reason = f"{'' if cell.section == 'classes' else 'every class '}in under {LEAST_IMAGES_OF_A_CLASS} images"
        return Difference(a, b, delta, no_verdict=reason)
    left_out = [board.classes[label] for label in np.flatnonzero((draws.holders > 0) & ~draws.supported)]
    estimate = judgement.estimate
    return Difference(
        a, b, delta, judgement.low, judgement.high, judgement.verdict, estimate.se, estimate.value, left_out
    )
