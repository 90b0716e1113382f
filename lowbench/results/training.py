"""Whether a model was trained on images that it is scored on."""

import contextlib
from collections.abc import Callable

from lowbench.common.errors import LowbenchError
from lowbench.data.dataset import ORIGIN, Dataset, Sample, Split
from lowbench.plugin.identity import Identity
from lowbench.store.records import Result

# Datasets repeat a few pictures across their own splits, ExDark too. That must not flag every model that was
# trained on an exported copy of the training split.
_SHARE_OF_IDENTICAL_FILES = 0.01


def declaration_key(model: Identity) -> str:
    """Predictions made elsewhere have no code, and differ from split to split: only their name tells the model."""
    return model.key if model.code else f"named {model.name}"


def sources(result: Result, declared: dict[str, list[str]]) -> list[str]:
    """What each stage's plugin declares, and what the user has declared for it."""
    stages = zip(result.stages, result.definition.stages, strict=True)
    return sorted(
        {name for stage, model in stages for name in (*stage.training_data, *declared.get(declaration_key(model), ()))}
    )


class Overlaps:
    def __init__(self, dataset: Dataset, open_dataset: Callable[[str], Dataset | None]) -> None:
        self._dataset, self._open = dataset, open_dataset
        self._marks: dict[str, tuple[set[str], set[str]]] = {}

    def count(self, trained_on: list[str], split: Split) -> int:
        """How many of the split's images the sources cover. Each is DATASET, for all of it, or DATASET/SPLIT."""
        marks = [self._marks_of(source) for source in trained_on]
        if not any(photographs for photographs, _ in marks) and ORIGIN not in self._dataset.attributes:
            return 0
        same = [
            sample.attributes.get(ORIGIN) in trained_on or any(sample.photograph in own for own, _ in marks)
            for sample in split.samples
        ]
        identical = [any(_file(sample) in files for _, files in marks) for sample in split.samples]
        return sum(map(max, same, identical) if sum(identical) > _SHARE_OF_IDENTICAL_FILES * len(identical) else same)

    def _marks_of(self, source: str) -> tuple[set[str], set[str]]:
        if source not in self._marks:
            name, _, split = source.partition("/")
            dataset, samples = self._named(name), list[Sample]()
            if dataset:  # it need not be here, as with ImageNet, nor have that split
                with contextlib.suppress(LowbenchError):
                    samples = dataset.split(split).samples if split else dataset.samples
            files = {_file(sample) for sample in samples if dataset is not self._dataset} - {""}
            self._marks[source] = ({sample.photograph for sample in samples}, files)
        return self._marks[source]

    def _named(self, name: str) -> Dataset | None:
        """A plugin cannot know under which name the user has added ExDark."""
        own = {self._dataset.name.casefold()} | ({"exdark"} if self._dataset.format == "exdark" else set())
        return self._dataset if name.casefold() in own else self._open(name)


def _file(sample: Sample) -> str:
    picture = sample.original or sample.image
    return picture.sha256 if picture else ""
