"""Which runs may be compared, and which are when none is named."""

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


def against_baselines(results: Sequence[Result]) -> list[list[Pair]]:
    """For each model on each board: every variant against raw, then against each classical baseline."""
    by_id = {result.run: result for result in results}
    variants = defaultdict(list)
    for result in results:
        if result.control in by_id and result.status in ("ranked", "trained-on-split"):
            variants[result.control].append(result)
    tables = []
    for control, found in variants.items():
        found.sort(key=lambda result: (not _is_classical(result), result.name))
        pairs = [(by_id[control], variant) for variant in found]
        for place, baseline in enumerate(filter(_is_classical, found)):
            pairs += [(baseline, variant) for variant in found[place + 1 :]]
        tables.append(pairs)
    return sorted(tables, key=lambda pairs: pairs[0][0].board.demo)


def _is_classical(result: Result) -> bool:
    return len(result.stages) == 2 and result.stages[0].classical
