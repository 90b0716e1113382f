"""Writes a study's tables, figures and data into a folder."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from lowbench.common import folders
from lowbench.common.errors import LowbenchError
from lowbench.reports import charts, tables
from lowbench.studies.findings import FeatureStudy, Study

_DATA = "study.json"

Findings = TypeVar("Findings", Study, FeatureStudy)


class Filed(NamedTuple):
    study: Study | FeatureStudy
    folder: Path


def places(out: str | os.PathLike[str] | None, study: str, dataset: str) -> list[Path]:
    """The site reads the last. Ask before the work, so that a folder of the user's is refused at once."""
    own = folders.home() / "studies" / f"{study}-{dataset}"
    if not out:
        return [own]
    target = folders.absolute(out)
    is_ours = (target / _DATA).is_file() and f'"name": "{study}"'.encode() in (target / _DATA).read_bytes()[:100]
    if target.exists() and (target.is_file() or (any(target.iterdir()) and not is_ours)):
        raise LowbenchError(f"{target} holds other things than this study's report. Choose an empty or a new folder.")
    target.mkdir(parents=True, exist_ok=True)
    return [target, own]


def write(study: Findings, files: Mapping[str, bytes], targets: Sequence[Path]) -> Findings:
    """Returns the study with its files."""
    files = {_DATA: msgspec.json.format(msgspec.json.encode(study), indent=1), **files}
    for target, (name, content) in itertools.product(targets, files.items()):
        with folders.replacing(target / name) as file:
            file.write(content)
    return msgspec.structs.replace(study, files=[str(targets[0] / name) for name in files])


def filed() -> list[Filed]:
    """The last report of each study on each dataset."""
    found = []
    for file in sorted(folders.home().glob(f"studies/*/{_DATA}")):
        kind: Any = FeatureStudy if file.parent.name.startswith("features-") else Study
        with contextlib.suppress(OSError, msgspec.DecodeError):  # running the study again mends it
            found.append(Filed(msgspec.json.decode(file.read_bytes(), type=kind), file.parent))
    return found


def report(
    readable: list[tables.Table], figures: list[charts.Chart], pictures: Mapping[str, bytes] = {}
) -> dict[str, bytes]:
    files = {f"{chart.name}.{kind}": charts.draw(chart, kind) for chart in figures for kind in ("svg", "pdf")} | dict(
        pictures
    )
    shown = "".join(f"\n![{name}]({name})\n" for name in files if not name.endswith(".pdf"))
    return {
        "report.md": (tables.markdown(readable) + shown).encode(),
        "tables.tex": tables.latex(readable).encode(),
    } | files


def scores_csv(study: Study) -> dict[str, bytes]:
    headers = ["trainer", "mix", "seeds", "metric", "condition", "images", "value", "low", "high"]
    return {"scores.csv": tables.as_csv([headers, *_rows(study)]).encode()}


def _rows(study: Study) -> Iterator[list[object]]:
    for found in study.trainers:
        for row in found.rows:
            for metric, own in row.scores.items():
                for name, score in own.items():
                    place = [found.trainer, row.mix, len(row.seeds), metric, name, study.conditions[name]]
                    yield [*place, score.value, score.low, score.high]
