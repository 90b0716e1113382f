"""Which runs may be compared, and which are when none is named."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

from lowbench.common.errors import LowbenchError, some
from lowbench.store.records import Result

Pair = tuple[Result, Result]


def require_alike(a: Result, b: Result, pixels: tuple[str | None, str | None]) -> None:
    first, second = a.board, b.board
    odd_classes = sorted(set(first.classes) ^ set(second.classes))
    for differs, reason in (
        (first.dataset != second.dataset, f"datasets ({first.dataset} and {second.dataset})"),
        (first.split != second.split, f"splits ({first.split} and {second.split})"),
        (
            first.split_digest != second.split_digest,
            f"versions of the split {first.split}: its images or labels changed",
        ),
        (first.task != second.task, f"tasks ({first.task} and {second.task})"),
        (first.protocol != second.protocol, f"protocols ({first.protocol} and {second.protocol})"),
        (first.classes != second.classes, f"class sets (only one has {some(odd_classes)})"),
        (a.images != b.images, f"parts of the split ({a.images:,} and {b.images:,} images, because of --limit)"),
        (None not in pixels and pixels[0] != pixels[1], "pixels: the image files changed between them"),
    ):
        if differs:
            raise LowbenchError(f"{a.name} and {b.name} cannot be compared: they were scored on different {reason}.")


def against_raw(results: Sequence[Result]) -> list[list[Pair]]:
    """For each model on each board: every variant against raw, the classical ones first."""
    by_id = {result.run: result for result in results}
    tables = defaultdict(list)
    for result in results:
        if result.control in by_id and result.status in ("ranked", "trained-on-split"):
            tables[result.control].append((by_id[result.control], result))
    in_order = (sorted(pairs, key=lambda pair: (not _is_classical(pair[1]), pair[1].name)) for pairs in tables.values())
    return sorted(in_order, key=lambda pairs: pairs[0][0].board.demo)


def against_baselines(results: Sequence[Result]) -> list[list[Pair]]:
    """The same, then every variant against each classical baseline."""
    return [
        pairs + [pair for pair in itertools.combinations((b for _, b in pairs), 2) if _is_classical(pair[0])]
        for pairs in against_raw(results)
    ]


def _is_classical(result: Result) -> bool:
    return len(result.stages) == 2 and result.stages[0].classical
