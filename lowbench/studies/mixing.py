"""Draws training lists of equal size that differ in their light, and as little as possible in anything else."""

import bisect
from dataclasses import replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from lowbench.common import digests
from lowbench.common.errors import LowbenchError, count, some
from lowbench.data.dataset import Dataset, Split
from lowbench.data.names import stem
from lowbench.store.records import Design, Mix
from lowbench.studies import designs, leaks, standard_mixes

Rows = NDArray[np.int64]


class Mixer:
    """The training images of each value, in the seeded order in which validation takes the first."""

    def __init__(self, train: Split, attribute: str, values: list[str], seed: int) -> None:
        self._train, self._attribute, self._values, self._seed = train, attribute, values, seed
        self._column = np.array([sample.attributes.get(attribute, "") for sample in train.samples], dtype=str)
        self._instances, order = train.instances(), train.scattered_photographs("mix", seed)
        self._pools = [order[self._column[order] == value] for value in values]
        names = [stem(sample.name) for sample in train.samples]
        self._labels = digests.of_value(names, self._column.tolist(), self._instances.astype("<u4").tobytes())
        """A digest of all that balancing sees."""

    def design(self, size: int, shares: list[int], validation: int | None) -> Design:
        def sized(images: int) -> Design:
            aside = round(designs.VALIDATION_SHARE * images) if validation is None else validation
            return Design(self._attribute, self._values, images, aside, shares, self._seed)

        def is_too_large(images: int) -> bool:
            needed = _quotas(images, shares).max(axis=0) + _quotas(sized(images).validation, shares).max(axis=0)
            return bool((needed > [len(pool) for pool in self._pools[:2]]).any())

        if is_too_large(size):
            largest = bisect.bisect_left(range(1, size), True, key=is_too_large)
            have = " and ".join(
                f"{len(pool):,} {value}" for pool, value in zip(self._pools[:2], self._values, strict=False)
            )
            advice = f"The largest size that can be filled is {largest:,}: --size {largest}."
            raise LowbenchError(
                f"{self._train.title} has {have} images, too few for these mixes of {size:,} and their validation "
                f"lists. {advice if largest else 'No size can be filled: lower --validation, or choose other ratios.'}"
            )
        design = sized(size)
        standard = msgspec.structs.replace(design, shares=designs.SHARES)
        return standard if set(shares) <= set(designs.SHARES) and self._is_standard(standard) else design

    def family(self, design: Design) -> str:
        return digests.of_value(self._labels, design, [len(pool) for pool in self._pools])[:12]

    def most_added(self, design: Design) -> int:
        pool = len(self._pools[2]) if self._pools[2:] else 0
        return bisect.bisect_right(range(1, pool + 1), pool, key=lambda added: added + _aside(added, design))

    def draw(self, design: Design) -> list[Mix]:
        aside = _quotas(design.validation, design.shares)
        chosen = standard_mixes.rows(len(self._column)) if self._is_standard(design) else self._balanced(design)
        validation = [np.concatenate([pool[:n] for pool, n in zip(self._pools, row, strict=False)]) for row in aside]
        return self._mixes(design, chosen, validation, 0)

    def _balanced(self, design: Design) -> list[Rows]:
        from lowbench.studies import balancing

        aside = _quotas(design.validation, design.shares).max(axis=0)
        pools = [pool[taken:] for pool, taken in zip(self._pools, aside, strict=False)]
        quotas = _quotas(design.size, design.shares)
        chosen = balancing.choose([self._instances[pool] for pool in pools], quotas, design.seed)
        return [np.concatenate([pool[rows] for pool, rows in zip(pools, own, strict=True)]) for own in chosen]

    def with_added(self, mixes: list[Mix], added: int) -> list[Mix]:
        """The same images go into every mix, which keeps the balance and makes the pairs comparable."""
        design = mixes[0].design
        if added > (most := self.most_added(design)):
            lacks = (
                f"has enough {self._values[2]} images for at most --dusk {most}"
                if self._values[2:]
                else "has no third value to add: give one with --by ATTRIBUTE=A,B,C"
            )
            raise LowbenchError(f"{self._train.title} {lacks}.")
        row_of = {sample.name: row for row, sample in enumerate(self._train.samples)}
        aside, pool = _aside(added, design), self._pools[2]
        chosen = [np.r_[[row_of[name] for name in mix.images], pool[aside : aside + added]] for mix in mixes]
        validation = [np.r_[np.array([row_of[name] for name in mix.validation], int), pool[:aside]] for mix in mixes]
        return self._mixes(design, chosen, validation, added)

    def _is_standard(self, design: Design) -> bool:
        return self.family(design) == standard_mixes.FAMILY

    def _mixes(self, design: Design, chosen: list[Rows], validation: list[Rows], added: int) -> list[Mix]:
        dataset, samples = self._train.dataset, self._train.samples
        instances = np.array([self._instances[rows].sum(axis=0) for rows in chosen])
        spread = np.ptp(instances, axis=0) / np.maximum(instances.mean(axis=0), 1e-9)
        mixes = []
        for share, rows, aside, own in zip(design.shares, chosen, validation, instances, strict=True):
            lists = [[samples[row].name for row in np.sort(each)] for each in (rows, aside)]
            mixes.append(
                Mix(
                    name=designs.name(share, design.values, added),
                    id=digests.of_value([list(map(stem, each)) for each in lists])[:12],
                    dataset=dataset.name,
                    family=self.family(design),
                    design=design,
                    standard=self._is_standard(design),
                    share=share,
                    added=added,
                    counts={value: int((self._column[rows] == value).sum()) for value in design.values},
                    instances=dict(zip(dataset.classes, own.tolist(), strict=True)),
                    spread=dict(zip(dataset.classes, spread.tolist(), strict=True)),
                    images=lists[0],
                    validation=lists[1],
                )
            )
        return mixes


def splits_of(mix: Mix, dataset: Dataset, scored_on: Split) -> tuple[Split, Split]:
    """Its training and validation images, provided that none is in the other list or is scored on."""
    train = leaks.training_split(dataset)
    by_name = {sample.name: sample for sample in train.samples}
    if lost := [name for name in (*mix.images, *mix.validation) if name not in by_name]:
        raise LowbenchError(f"{train.title} no longer has {count(len(lost), 'image')} of {mix.name}: {some(lost)}.")
    own, aside = (replace(train, samples=[by_name[name] for name in names]) for names in (mix.images, mix.validation))
    leaks.require_apart(f"The mix {mix.name}", own.samples, "its validation list", aside.samples)
    leaks.require_apart(f"The mix {mix.name}", own.samples + aside.samples, scored_on.title, scored_on.samples)
    return own, aside


def _quotas(size: int, shares: list[int]) -> NDArray[np.int64]:
    first = (size * np.array(shares) + 50) // 100
    return np.column_stack([first, size - first])


def _aside(added: int, design: Design) -> int:
    return round(added * design.validation / design.size)
