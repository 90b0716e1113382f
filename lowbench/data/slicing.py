"""Attributes that slice a dataset, from its labels or from the user's table."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import msgspec

from lowbench.data.dataset import Dataset

MAX_VALUES = 50

_NO_VALUE = ("", "nan", "n/a", "#n/a", "null")
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\u200b\ufeff]")
# Tables show the first attribute where there is room for one. These come first whatever a file's order.
_OF_LIGHT = ("exposure", "light", "time")
_ROBOFLOW_VERSION = re.compile(r"(.+)\.rf\.[0-9A-Za-z]+\.\w+")


def photograph(dataset: str, name: str, otherwise: str) -> str:
    """Roboflow's augmented versions of one photograph share the start of their names."""
    version = _ROBOFLOW_VERSION.fullmatch(name)
    return f"{dataset}/{version[1] if version else otherwise}"


def with_attributes(dataset: Dataset, values: Sequence[dict[str, str]]) -> Dataset:
    """Add each sample's `values`. Spellings that differ only in letter case are one value."""
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    cleaned = [
        {
            (attribute := key.strip().replace("=", "-")): spellings[attribute].setdefault(text.casefold(), text)
            for key, value in row.items()
            if key.strip() and (text := _plain(value)).casefold() not in _NO_VALUE
        }
        for row in values
    ]
    kept = {key: sorted(found.values(), key=_naturally) for key, found in spellings.items() if len(found) <= MAX_VALUES}
    kept = {key: kept[key] for key in _OF_LIGHT if key in kept} | kept
    samples = [
        msgspec.structs.replace(
            sample,
            attributes={
                key: text for key, text in sample.attributes.items() if key in dataset.attributes and key not in kept
            }
            | {key: text for key, text in row.items() if key in kept},
        )
        for sample, row in zip(dataset.samples, cleaned, strict=True)
    ]
    notes = [f"'{key}' has over {MAX_VALUES} values, so it makes no slices." for key in spellings if key not in kept]
    return msgspec.structs.replace(
        dataset, samples=samples, attributes=dataset.attributes | kept, notes=dataset.notes + notes
    )


def _plain(text: str) -> str:
    """Without terminal colours and control characters, and with full-width letters as plain ones."""
    return (
        text.strip()
        if text.isascii() and text.isprintable()
        else _UNSEEN.sub("", unicodedata.normalize("NFKC", text)).strip()
    )


def _naturally(text: str) -> list[tuple[int, str]]:
    return [(len(part) if part.isdecimal() else 0, part.casefold()) for part in re.split(r"(\d+)", text)]
