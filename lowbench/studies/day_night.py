"""The day/night study's conclusions, from its runs."""

from collections.abc import Mapping, Sequence

import numpy as np

from lowbench.data.dataset import MIXED, Split
from lowbench.scoring.matching import Flags
from lowbench.store.records import Design, Mix, Result
from lowbench.studies import advice, measuring
from lowbench.studies.findings import Advice, TrainerFindings
from lowbench.studies.quantities import Quantity


def conditions(split: Split, design: Design) -> dict[str, Flags]:
    first, second, *third = (
        split.slices.get(f"{design.attribute}={value}", np.zeros(len(split.samples), bool)) for value in design.values
    )
    names = [*design.values[:2], MIXED, *design.values[2:]]
    found = zip(names, [first, second, split.half_and_half(first, second), *third], strict=True)
    return {name: members for name, members in found if members.any()}


def conclude(
    trainer: str,
    cells: Sequence[tuple[Mix, Sequence[Result]]],
    measurer: measuring.Measurer,
    metric: str,
    night_share: float,
) -> TrainerFindings:
    rows, grids = zip(*(measurer.row(mix, results) for mix, results in cells), strict=True)
    scores = {row.mix: grid.get(metric, {}) for row, grid in zip(rows, grids, strict=True)}
    plain = {row.share: row.mix for row in rows if not row.added}
    effects = {
        plain[row.share]: {name: own - scores[plain[row.share]][name] for name, own in scores[row.mix].items()}
        for row in rows
        if row.added and row.share in plain
    }
    family = sum(each.errors is not None for own in effects.values() for each in own.values())
    return TrainerFindings(
        trainer,
        list(rows),
        {mix: {name: measuring.difference(each, family) for name, each in own.items()} for mix, own in effects.items()},
        _recommend(scores, cells[0][0].design.values, night_share),
    )


def _recommend(scores: Mapping[str, Mapping[str, Quantity]], values: Sequence[str], night_share: float) -> list[Advice]:
    third = values[2:]
    day, night = sorted(values[:2], key=lambda value: value.casefold().startswith("night"))
    any_mix, own_goal = next(iter(scores.values())), f"{night_share:.0%} {night}"
    if day not in any_mix or night not in any_mix:
        return [
            Advice(goal, None, f"it needs scores for both {day} and {night}")
            for goal in ("the worst condition", own_goal)
        ]
    judged = [day, night, *(name for name in third if name in any_mix and any_mix[name].errors is not None)]
    return [
        advice.best(
            f"the worst of {', '.join(judged)}", {mix: [own[name] for name in judged] for mix, own in scores.items()}
        ),
        advice.best(
            own_goal, {mix: [(1 - night_share) * own[day] + night_share * own[night]] for mix, own in scores.items()}
        ),
    ]
