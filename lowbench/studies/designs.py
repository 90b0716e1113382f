"""From what users write for ratios and slices to the design of a family of mixes."""

import re
from collections.abc import Sequence

from lowbench.common.errors import LowbenchError, unknown
from lowbench.data.dataset import Dataset

SIZE = 20_000
SHARES = [100, 70, 50, 30, 0]
VALIDATION_SHARE = 0.12
DUSK_SHARE = 0.175

_TIMES = ("^day", "^night", "dusk|dawn|twilight")


def choice(dataset: Dataset, by: str | None) -> tuple[str, list[str]]:
    """The attribute, and the two values to mix, then one to add if there is any. By default, the time of day."""
    if by is None:
        for attribute, values in dataset.attributes.items():
            found = [next((each for each in values if re.search(time, each, re.IGNORECASE)), "") for time in _TIMES]
            if all(found[:2]):
                return attribute, list(filter(None, found))
        known = "; ".join(f"{name}={','.join(values)}" for name, values in dataset.attributes.items())
        hint = f"It has {known}." if known else "Give it slices with `lowbench data add --slices`."
        raise LowbenchError(f"{dataset.name} has no time of day. Say what to mix with --by ATTRIBUTE=A,B. {hint}")
    attribute, _, listed = (part.strip() for part in by.partition("="))
    if attribute not in dataset.attributes:
        raise LowbenchError(unknown("attribute", attribute, dataset.attributes))
    known_values = {value.casefold(): value for value in dataset.attributes[attribute]}
    values = [value.strip().casefold() for value in listed.split(",")] if listed else list(known_values)
    if len(values) != len(set(values)) or len(values) not in ((2, 3) if listed else (2,)):
        raise LowbenchError(f"--by takes two values, as in {attribute}=A,B, of: {', '.join(known_values.values())}.")
    if stranger := next((value for value in values if value not in known_values), None):
        raise LowbenchError(unknown(f"value of {attribute}", stranger, known_values.values()))
    return attribute, [known_values[value] for value in values]


def shares(ratios: Sequence[str], values: Sequence[str]) -> list[int]:
    """The first value's percentage in each of D70N30, N30D70 or 70:30, the highest first."""
    first, second = _letters(values)
    patterns = (
        rf"{first}(?P<a>\d+){second}(?P<b>\d+)",
        rf"{second}(?P<b>\d+){first}(?P<a>\d+)",
        r"(?P<a>\d+):(?P<b>\d+)",
    )
    found = set()
    for ratio in (part.strip() for text in ratios for part in text.split(",")):
        parts = next(filter(None, (re.fullmatch(pattern, ratio[:20], re.IGNORECASE) for pattern in patterns)), None)
        a, b = (int(parts["a"]), int(parts["b"])) if parts else (0, 0)
        if not a + b or (100 * a % (a + b) if ":" in ratio else a + b != 100):
            raise LowbenchError(
                f"Cannot read the ratio '{ratio}'. Write whole percentages, as in {name(70, values)} or 70:30."
            )
        found.add(100 * a // (a + b))
    return sorted(found, reverse=True) or SHARES


def name(share: int, values: Sequence[str], added: int = 0) -> str:
    first, second = _letters(values)
    suffix = "+" + re.sub(r"\W+", "-", values[2].rpartition("/")[2].lower()) if added else ""
    return f"{first}{share:02}{second}{100 - share:02}{suffix}"


def _letters(values: Sequence[str]) -> tuple[str, str]:
    first, second = (value[0].upper() for value in values[:2])
    return (first, second) if first != second and (first + second).isalpha() else ("A", "B")
