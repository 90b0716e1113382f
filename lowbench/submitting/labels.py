"""Finds the labels that a submission was made for, among the datasets of this machine."""

from collections.abc import Iterable
from dataclasses import replace

import msgspec

from lowbench.common.errors import LowbenchError, NotReady, count, some
from lowbench.data import bdd100k, exdark
from lowbench.data.dataset import Dataset, Split
from lowbench.data.names import place_finder
from lowbench.submitting.manifest import Data


def find(data: Data, datasets: Iterable[Dataset]) -> Split:
    """By its digest, whatever its name is here. It comes without images, so that every machine gets the same scores."""
    refusal = None
    for dataset in datasets:
        standard = [dataset.split(name) for name in dataset.splits if name not in dataset.listed_splits]
        try:
            split = _standard(data, standard) if data.images is None else _listed(data, dataset, standard)
        except LowbenchError as error:
            refusal = refusal or (error if dataset.name == data.dataset and not dataset.partial else None)
            continue
        samples = [msgspec.structs.replace(sample, image=None, original=None) for sample in split.samples]
        return replace(
            split, dataset=msgspec.structs.replace(split.dataset, name=_public_name(data, dataset)), samples=samples
        )
    raise refusal or NotReady(
        f"The labels of {data.dataset} / {data.split} are not here. Add them with `lowbench data add`, or with "
        "`lowbench data fetch exdark --labels-only`."
    )


def _public_name(data: Data, dataset: Dataset) -> str:
    """Never the name that it has on this machine, so that verifying rewrites no one's board."""
    is_known = dataset.format == bdd100k.FORMAT or (
        dataset.format == exdark.FORMAT and not exdark.changed_splits(dataset)
    )
    return dataset.format if is_known else data.dataset


def _standard(data: Data, splits: list[Split]) -> Split:
    for split in splits:
        if split.name == data.split and split.digest == data.digest:
            return split
    other = next((split.title for split in splits if split.digest == data.digest), None)
    raise LowbenchError(
        f"It was made for another split than {data.dataset} / {data.split} as it is here: "
        + (f"its digest is that of {other}." if other else "the images or the labels differ.")
    )


def _listed(data: Data, dataset: Dataset, standard: list[Split]) -> Split:
    """It is named for the smallest standard split that holds it, so that no submitter names a board."""
    names = data.images or []
    place_of = place_finder([sample.name for sample in dataset.samples])
    if strangers := [name for name in names if place_of(name) is None]:
        raise LowbenchError(
            f"Its split has {count(len(strangers), 'image')} that {dataset.name} lacks: {some(strangers)}."
        )
    wanted = {dataset.samples[place].name for place in map(place_of, names) if place is not None}
    for home in sorted(standard, key=lambda split: len(split.samples)):
        part = replace(home, samples=[sample for sample in home.samples if sample.name in wanted])
        if len(part.samples) == len(names) and part.digest == data.digest:
            is_partial = dataset.partial or len(part.samples) < len(home.samples)
            return replace(part, dataset=msgspec.structs.replace(dataset, partial=is_partial))
    raise LowbenchError("It was made for another split: its digest is not that of the labels of the images it lists.")
