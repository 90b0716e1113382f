"""Files in which users list a dataset's images: splits, and CSV tables of attributes."""

import csv
import re
from collections import Counter

import msgspec

from lowbench.common.errors import LowbenchError, count, some
from lowbench.data import slicing
from lowbench.data.dataset import USUAL_SPLITS, Dataset, split_name
from lowbench.data.files import File
from lowbench.data.names import IMAGE_SUFFIXES, NameIndex, place_finder

_HEADING_OF_NAMES = re.compile(r"im(age|g)|name|file|path|stem", re.IGNORECASE)

Row = tuple[tuple[int, str], list[str]]
"""A line's number and text, and its cells."""


class _Lookup:
    def __init__(self, dataset: Dataset, file: File) -> None:
        self._file, self.samples = file, dataset.listed
        self.index = NameIndex((sample.name, number) for number, sample in enumerate(self.samples))

    def one_image(self, name: str) -> list[int]:
        """Several samples only where splits repeat one image."""
        found = self.index.find(name)
        if len({(self.samples[each].name, self.samples[each].photograph) for each in found}) > 1:
            namesakes = some([self.samples[each].name for each in found])
            raise LowbenchError(f"{self._file}: '{name}' fits several images: {namesakes}.")
        return found


def with_csv(dataset: Dataset, file: File) -> Dataset:
    """The file has a column of image names, and a header that names each other column's attribute."""
    lookup, table = _Lookup(dataset, file), _table(file)
    matches = Counter(
        (column, cell.lower().endswith(IMAGE_SUFFIXES))
        for _, row in table
        for column, cell in enumerate(row)
        if lookup.index.find(cell)
    )
    if not matches:
        raise LowbenchError(f"{file}: no column holds the file names or stems of {dataset.name}'s images.")
    # A row index comes first, and fits names such as 1.jpg just as well.
    column, _ = max(matches, key=lambda key: (key[1], matches[key], key[0]))
    start = _header_row(file, table, column, lookup)
    header = table[start][1]
    values: list[dict[str, str]] = [{} for _ in lookup.samples]
    for line, row in table[start + 1 :]:
        if any(row[len(header) :]) or len(row) <= column:
            raise file.bad_line(*line, f"the header has {len(header)} columns")
        if not (found := lookup.one_image(row[column])):
            raise file.bad_line(*line, f"{dataset.name} has no image '{row[column]}'")
        own = {name: cell for at, (name, cell) in enumerate(zip(header, row, strict=False)) if at != column and name}
        for sample in found:
            if values[sample] not in ({}, own):
                raise file.bad_line(*line, "this image is listed earlier with other values")
            values[sample] = own
    return slicing.with_attributes(dataset, values[: len(dataset.samples)])


def listed_names(file: File, dataset: Dataset) -> list[str]:
    """The images of a list with one on each line, as the dataset spells them."""
    lookup, names, unknown, splits = _Lookup(dataset, file), set(), [], set()
    for position, (_, line) in enumerate(file.lines()):
        # Lists for training often carry an index before the name, or labels after it.
        fields = re.split(r"[\s,;]+", line.replace('"', ""))
        guesses = (line, *(each for each in fields if each.lower().endswith(IMAGE_SUFFIXES)), fields[0])
        if found := next(filter(None, map(lookup.one_image, guesses)), None):
            names.add(lookup.samples[found[0]].name)
            splits |= set(map(split_name, fields)) & set(USUAL_SPLITS)
        elif line.strip(",;") and not line.startswith("#") and (position or re.search(r"\d\d|\.\w", line)):
            unknown.append(line[:80])  # but a first line such as "name" is a header
    if unknown:
        raise LowbenchError(f"{file} names {count(len(unknown), 'image')} that {dataset.name} lacks: {some(unknown)}.")
    if len(splits) > 1:
        raise LowbenchError(f"{file} lists images for {' and '.join(sorted(splits))}. Give one file for each split.")
    if not names:
        raise LowbenchError(f"{file} lists no image.")
    return sorted(names)


def with_splits(dataset: Dataset, lists: dict[str, list[str]]) -> Dataset:
    """A list is a split only while the dataset has every image of it."""
    if not lists:
        return dataset
    place_of = place_finder([sample.name for sample in dataset.listed])
    splits, notes = dict(dataset.splits), list(dataset.notes)
    for split, names in lists.items():
        found = [place_of(name) for name in names]
        if lost := [name for name, place in zip(names, found, strict=True) if place is None]:
            notes.append(f"The split {split} cannot be used, since the dataset no longer has {some(lost)}.")
        else:
            splits[split] = sorted(place for place in found if place is not None and place < len(dataset.samples))
    return msgspec.structs.replace(dataset, splits=splits, listed_splits=[*dataset.listed_splits, *lists], notes=notes)


def _table(file: File) -> list[Row]:
    lines = list(file.lines(keep_spaces=True))
    last = [line for _, line in lines[-20:] if line.strip(",;\t| ")]

    def fit(delimiter: str) -> tuple[int, int]:
        """A decimal comma splits some rows, and the delimiter splits all."""
        widths = [len(row) for row in csv.reader(last, delimiter=delimiter)]
        return sum(width > 1 for width in widths), widths[-1] if widths else 0

    try:
        delimiter = max(";\t|,", key=fit)
        reader = csv.reader((f"{line}\n" for _, line in lines), delimiter=delimiter, skipinitialspace=True)
        rows = [(lines[reader.line_num - 1], [" ".join(cell.split()) for cell in row]) for row in reader]
    except csv.Error as error:
        raise LowbenchError(f"{file}: {error}.") from error
    return [row for row in rows if any(row[1])]


def _header_row(file: File, table: list[Row], column: int, lookup: _Lookup) -> int:
    """Titles may stand above it, and a mistyped first image below it."""
    first = next(at for at, (_, row) in enumerate(table) if len(row) > column and lookup.index.find(row[column]))
    rows = {at: row for at, (_, row) in enumerate(table[:first]) if len(row) > column}
    possible = [at for at, row in rows.items() if any(row[:column] + row[column + 1 :])]
    named = [at for at in possible if _HEADING_OF_NAMES.search(rows[at][column]) and " " not in rows[at][column]]
    if len(possible) != 1 and not named:
        raise LowbenchError(f"{file} needs a header such as 'image,weather' above its first image.")
    return (named or possible)[0]
