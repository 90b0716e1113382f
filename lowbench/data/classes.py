"""From a detector's names for classes to a dataset's."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from lowbench.common.errors import LowbenchError, unknown

ALIASES = (
    ("person", "people", "pedestrian"),
    ("motorcycle", "motorbike", "motor"),
    ("bicycle", "bike"),
    ("diningtable", "table"),
)


def map_labels(labels: Iterable[str], classes: Sequence[str], aliases: Mapping[str, str] = {}) -> dict[str, str]:
    """The class of each label that has one. A class's own name comes before an alias."""
    by_name = {**aliases, **{_plain(name): name for name in classes}}
    for group in ALIASES:
        if target := next((by_name[alias] for alias in group if alias in by_name), None):
            by_name = dict.fromkeys(group, target) | by_name
    return {label: by_name[_plain(label)] for label in sorted(labels) if _plain(label) in by_name}


def choose(names: Sequence[str], classes: Sequence[str]) -> list[str]:
    """The classes that `names` stand for, in the dataset's order."""
    mapping = map_labels(names, classes)
    for name in names:
        if name not in mapping:
            raise LowbenchError(unknown("class", name, classes))
    return [name for name in classes if name in mapping.values()]


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFC", name)).casefold()
