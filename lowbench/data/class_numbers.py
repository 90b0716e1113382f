"""What the class numbers in a file of predictions mean. Where that is not certain, it is refused."""

import itertools
import re
from pathlib import Path

from lowbench.common.errors import LowbenchError, some
from lowbench.data import classes, coco_names, files, yolo
from lowbench.data.dataset import Dataset

_TITLE = re.compile(
    r"\b(classes|labels|names|categories)\b|^(id\W+)?(class|name|category|class.name|class.list)$|:$", re.IGNORECASE
)
_NUMBERED = re.compile(r"(\d{1,9})\s*[\s,;:.]\s*(\D.*)")


def names_of(numbers: set[int], dataset: Dataset, wanted: str | None, is_yolo: bool) -> dict[int, str]:
    """The whole numbering, which holds every one of `numbers`."""
    from_zero = is_yolo or (0 in numbers and dataset.format != "coco")
    own_ids = range(len(dataset.classes)) if from_zero else dataset.class_ids
    known = {"dataset": dict(zip(own_ids, dataset.classes, strict=True)), "coco80": dict(enumerate(coco_names.NAMES))}
    of_json = {"coco91": coco_names.OFFICIAL_IDS, "coco80+1": dict(enumerate(coco_names.NAMES, 1))}
    if wanted is None:
        return _the_only(known if is_yolo else known | of_json, numbers, dataset)
    if wanted in known | of_json:
        return covering((known | of_json)[wanted], numbers)
    path, plus, first = wanted.rpartition("+") if wanted.endswith(("+0", "+1")) else (wanted, "", "0")
    names = _names_in(Path(path), list(known | of_json))
    if isinstance(names, dict):
        return covering(names, numbers)
    if plus or is_yolo:
        return covering(dict(enumerate(names, int(first))), numbers)
    # Ultralytics counts from 1 in JSON, and most other tools from 0.
    return _the_only({f"{path}+{start}": dict(enumerate(names, start)) for start in (0, 1)}, numbers, dataset)


def covering(names: dict[int, str], numbers: set[int]) -> dict[int, str]:
    if strangers := [str(number) for number in sorted(numbers - names.keys())]:
        known = f"{min(names)} to {max(names)}"
        raise LowbenchError(f"The classes are numbered {known}, but the predictions hold {some(strangers)}.")
    return names


def _the_only(numberings: dict[str, dict[int, str]], numbers: set[int], dataset: Dataset) -> dict[int, str]:
    """Any of those that fit, provided that they all lead to the same classes."""
    fitting = {key: names for key, names in numberings.items() if numbers <= names.keys()}
    mappings = {key: classes.map_labels(names.values(), dataset.classes) for key, names in fitting.items()}
    disputed = [n for n in sorted(numbers) if len({mappings[key].get(names[n]) for key, names in fitting.items()}) > 1]
    if fitting and not disputed:
        return next(iter(fitting.values()))
    reason = f"no known numbering has {min(numbers)} to {max(numbers)}"
    if disputed:
        reason = f"{disputed[0]} is " + ", ".join(
            f"'{names[disputed[0]]}' under {key}" for key, names in fitting.items()
        )
    raise LowbenchError(
        f"The class numbering is ambiguous: {reason}. Say which with --classes {' or '.join(fitting or numberings)}, "
        "or give --classes a file with one name on each line."
    )


def _names_in(path: Path, choices: list[str]) -> list[str] | dict[int, str]:
    """By their numbers, where the file gives those."""
    if not path.is_file():
        raise LowbenchError(f"--classes must be one of {', '.join(choices)}, or a file of names, not '{path}'.")
    file = files.one(path)
    if path.suffix.lower() in (".yaml", ".yml"):
        return yolo.class_names(file)
    lines = [text for _, line in file.lines() if (text := line.strip(",; ")) and not line.startswith("#")]
    # A title would shift every class by one.
    lines = list(itertools.dropwhile(_TITLE.search, lines))
    lines = re.split(r"\s*[,;]\s*", lines[0]) if len(lines) == 1 and not _NUMBERED.fullmatch(lines[0]) else lines
    if not lines:
        raise LowbenchError(f"{path} names no class.")
    numbered = {int(found[1]): found[2].strip("\"'") for line in lines if (found := _NUMBERED.fullmatch(line))}
    if lines[2:] and len(numbered) == len(lines) - 1 and not _NUMBERED.fullmatch(lines[0]):
        del lines[0]
    return numbered if len(numbered) == len(lines) else [line.strip("\"'") for line in lines]
