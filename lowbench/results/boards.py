"""Which board a run enters."""

from collections.abc import Sequence

from lowbench.common import digests
from lowbench.common.errors import LowbenchError, unknown
from lowbench.data import classes
from lowbench.data.dataset import Split
from lowbench.scoring.protocols import PROPOSALS, PROTOCOLS
from lowbench.store.records import Board


def for_each_kind(split: Split, only_classes: Sequence[str], protocol_name: str) -> dict[str, Board]:
    """The board of detectors, and that of proposers, which have one protocol only."""
    dataset = split.dataset
    if not len(split.objects):
        raise LowbenchError(f"{split.title} has no labelled object, so nothing can be scored on it.")
    if protocol_name not in PROTOCOLS:
        raise LowbenchError(unknown("protocol", protocol_name, PROTOCOLS))
    chosen = PROTOCOLS[protocol_name]
    if not set(chosen.without) <= set(dataset.classes):
        raise LowbenchError(
            f"{chosen.name} leaves out {' and '.join(chosen.without)}, which {dataset.name} lacks. Use voc."
        )
    wanted = classes.choose(only_classes, dataset.classes) if only_classes else dataset.classes
    class_set = [name for name in wanted if name not in chosen.without]
    if not class_set:
        raise LowbenchError(f"{chosen.name} leaves out every class that was asked for.")
    return {
        kind: Board(
            digests.of_value(dataset.name, split.name, split.digest, class_set, protocol.task, protocol.name)[:12],
            dataset.name,
            split.name,
            split.digest,
            len(split.samples),
            class_set,
            protocol.task,
            protocol.name,
            dataset.demo,
            dataset.partial,
        )
        for kind, protocol in (("detector", chosen), ("proposer", PROPOSALS))
    }
