"""Which board a run enters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lowbench.common import digests
from lowbench.common.errors import LowbenchError, unknown
from lowbench.data import classes
from lowbench.data.dataset import ALL, Dataset, Split
from lowbench.scoring.protocols import PROTOCOLS, Protocol
from lowbench.store.records import Board

_COMMON = 1000
"""The training instances that make a class common."""


@dataclass(frozen=True)
class Boards:
    """The boards of one split, under what the user has asked for."""

    split: Split
    protocol: Protocol
    classes: list[str] | None

    @classmethod
    def of(cls, split: Split, only_classes: Sequence[str], protocol_name: str | None) -> "Boards":
        dataset = split.dataset
        if not len(split.objects):
            raise LowbenchError(f"{split.title} has no labelled object, so nothing can be scored on it.")
        if (name := (protocol_name or dataset.protocol).lower()) not in PROTOCOLS:
            raise LowbenchError(unknown("protocol", name, PROTOCOLS))
        protocol = PROTOCOLS[name]
        if not set(protocol.without) <= set(dataset.classes):
            raise LowbenchError(
                f"{name} leaves out {' and '.join(protocol.without)}, which {dataset.name} lacks. Use voc."
            )
        boards = cls(split, protocol, class_set(dataset, only_classes))
        if not boards.board().classes:
            raise LowbenchError(f"{name} leaves out every class that was asked for.")
        return boards

    def board(self, protocol: Protocol | None = None, usual_classes: Sequence[str] | None = None) -> Board:
        """`usual_classes` count unless the user has chosen."""
        split, dataset, protocol = self.split, self.split.dataset, protocol or self.protocol
        wanted = self.classes or usual_classes or dataset.classes
        names = [name for name in dataset.classes if name in wanted and name not in self.protocol.without]
        return Board(
            digests.of_value(dataset.name, split.name, split.digest, names, protocol.task, protocol.name)[:12],
            dataset.name,
            split.name,
            split.digest,
            len(split.samples),
            names,
            protocol.task,
            protocol.name,
            dataset.demo,
            dataset.partial,
            dataset.release,
        )

    def for_detector(self, labels: Iterable[str] | None, trained_classes: Sequence[str] | None = None) -> Board:
        """A detector that names exactly the dataset's COCO classes is ranked on those."""
        dataset = self.split.dataset
        if self.protocol.task != "detection":
            return self.board()
        is_coco = set(dataset.map_labels(labels or ()).values()) == set(dataset.coco_classes or ())
        return self.board(usual_classes=trained_classes or (dataset.coco_classes if is_coco else None))


def class_set(dataset: Dataset, names: Sequence[str]) -> list[str] | None:
    """From names of classes, or the name of a set."""
    if len(names) == 1 and not dataset.map_labels(names):
        if names[0] == "common":
            return _common_classes(dataset)
        if found := {ALL: dataset.classes, "coco": dataset.coco_classes}.get(names[0]):
            return found
    return classes.choose(names, dataset.classes) if names else None


def _common_classes(dataset: Dataset) -> list[str]:
    """By all of the training labels, so that leaving out missing images does not change the set."""
    counts = dataset.training_instances or dataset.split("train").instances().sum(axis=0).tolist()
    if max(counts) < _COMMON:
        raise LowbenchError(
            f"No class of {dataset.name} has {_COMMON:,} training instances; the most is {max(counts):,}. "
            "Choose the classes with --only-classes, or keep all with --only-classes all."
        )
    return [name for name, count in zip(dataset.classes, counts, strict=True) if count >= _COMMON]
