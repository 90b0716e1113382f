"""Splits and mixes of a bright and a dark dataset that hold equally many images of each class."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from lowbench.common import digests
from lowbench.common.errors import LowbenchError
from lowbench.data.dataset import ALL, Dataset, Sample, Split
from lowbench.data.joining import SOURCE, SOURCES
from lowbench.store.records import Design, Mix
from lowbench.studies import leaks

PER_CLASS = (250, 150)
RATIOS = [*((10 - dark, dark) for dark in range(11)), (10, 10), (0, 5)]

Ratio = tuple[int, int]
"""Bright and dark, in tenths of the images that a class has for training in one source."""
_Pools = dict[tuple[str, str], list[Sample]]


class Parts(NamedTuple):
    train: Split
    validation: Split
    test: Split


def ratios(texts: Sequence[str]) -> list[Ratio]:
    found = set()
    for text in (part.strip() for each in texts for part in each.split(",")):
        if not (parts := re.fullmatch(r"(10|\d):(10|\d)", text)) or text == "0:0":
            raise LowbenchError(f"Cannot read the ratio '{text}'. Write bright:dark in tenths, as in 7:3 or 10:10.")
        found.add((int(parts[1]), int(parts[2])))
    return sorted(found, key=lambda ratio: (sum(ratio) != 10, -ratio[0], ratio[1])) or RATIOS


def parts(dataset: Dataset, classes: Sequence[str], per_class: Sequence[int] | None, seed: int) -> Parts:
    """The datasets' own splits, or with `per_class` new ones, in which the rest of each class is for testing.

    Copies of a training image leave validation and test, and not the reverse, so that the classes stay equal.
    """

    def of_classes(name: str) -> Split:
        whole = dataset.split(name) if name in dataset.splits else Split(dataset, name, [])
        return replace(whole, samples=[sample for sample in whole.samples if sample.label in classes])

    if per_class is None:
        train, validation, test = map(of_classes, ("train", "val", dataset.default_split))
    else:
        pools, ends = _pools(of_classes(ALL), seed).values(), (0, per_class[0], sum(per_class), None)
        train, validation, test = (
            Split(dataset, name, sorted((each for pool in pools for each in pool[start:end]), key=lambda s: s.serial))
            for name, start, end in zip(("train", "val", "test"), ends, ends[1:], strict=False)
        )
    validation = leaks.unlike(validation, train.samples)
    return Parts(train, validation, leaks.unlike(test, train.samples + validation.samples))


def draw(
    data: Parts, classes: Sequence[str], wanted: Sequence[Ratio], per_class: Sequence[int], seed: int
) -> list[Mix]:
    """A mix with more of a source holds the images that one with less has. The last mix is the shuffled control."""
    pools, aside, dataset = _pools(data.train, seed), _pools(data.validation, seed), data.train.dataset
    for side, source in enumerate(SOURCES):
        needed = max(_quota(ratio, per_class[0])[side] for ratio in wanted)
        if short := [f"{name} {len(pools[source, name])}" for name in classes if len(pools[source, name]) < needed]:
            raise LowbenchError(
                f"Each class needs {needed} {source} training images, and these have fewer: {', '.join(short)}. "
                "Leave them out with --only-classes, or split anew with --per-class TRAIN,VAL."
            )
    design = Design(SOURCE, SOURCES, per_class[0] * len(classes), per_class[1] * len(classes), [], seed)
    family = digests.of_value(data.train.digest, data.validation.digest, design)[:12]

    def taken(groups: _Pools, ratio: Ratio, size: int) -> list[Sample]:
        quotas = zip(SOURCES, _quota(ratio, size), strict=True)
        return sorted(
            (each for source, n in quotas for name in classes for each in groups[source, name][:n]),
            key=lambda s: s.serial,
        )

    mixes = []
    for ratio in wanted:
        own, validation = taken(pools, ratio, per_class[0]), taken(aside, ratio, per_class[1])
        if not own:
            raise LowbenchError(f"{ratio[0]}:{ratio[1]} of {per_class[0]} images is no image at all.")
        lists = [[each.name for each in samples] for samples in (own, validation)]
        mixes.append(
            Mix(
                name=f"{ratio[0]}:{ratio[1]}",
                id=digests.of_value(lists, ratio)[:12],
                dataset=dataset.name,
                family=family,
                design=design,
                standard=False,
                share=round(100 * ratio[0] / sum(ratio)),
                added=len(own) - design.size,
                counts={source: sum(each.attributes[SOURCE] == source for each in own) for source in SOURCES},
                instances=dict(Counter(each.label or "" for each in own)),
                spread={},
                images=lists[0],
                validation=lists[1],
            )
        )
    middle = min(mixes, key=lambda mix: (abs(mix.added), abs(mix.share - 50)))
    return [
        *mixes,
        msgspec.structs.replace(
            middle, name=f"{middle.name} shuffled", id=digests.of_value(middle.id)[:12], shuffled=True
        ),
    ]


def _quota(ratio: Ratio, size: int) -> tuple[int, int]:
    bright = (size * ratio[0] + 5) // 10
    return bright, (size * sum(ratio) + 5) // 10 - bright


def _pools(split: Split, seed: int) -> _Pools:
    pools: _Pools = defaultdict(list)
    for row in split.scattered("mix", seed):
        sample = split.samples[row]
        pools[sample.attributes[SOURCE], sample.label or ""].append(sample)
    return pools
