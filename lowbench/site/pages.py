"""Renders the stored runs as one static page."""

import base64
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import jinja2
import msgspec

from lowbench.common import folders
from lowbench.common.errors import LowbenchError
from lowbench.plugin import parameters
from lowbench.reports import charts, proposal_charts, wording
from lowbench.scoring.protocols import PROTOCOLS
from lowbench.store.records import Board, Result

_MARK = '<meta name="generator" content="lowbench">'
_OUTSIDE_THE_PROJECT = re.compile(r"[/\\~]|[A-Za-z]:[/\\]|\.\.[/\\]")


@dataclass(frozen=True)
class Standings:
    board: Board
    ranked: list[Result]
    flagged: list[Result]
    superseded: list[Result]

    @property
    def newest(self) -> Result:
        return (self.ranked or self.flagged or self.superseded)[0]

    @property
    def slices(self) -> dict[str, list[str]]:
        """The names of the slices that every ranked run has, by attribute."""
        by_attribute = defaultdict(list)
        for name in self.newest.slices if self.ranked else ():
            if all(name in result.slices for result in self.ranked):
                by_attribute[name.partition("=")[0]].append(name)
        return by_attribute


def write(results: Sequence[Result], folder: Path, publishing: bool) -> Path:
    """`results` has the newest last. A page for `publishing` shows no local folder."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lowbench.site"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = folder / "index.html"
    if publishing and page.is_file() and _MARK.encode() not in page.read_bytes():
        raise LowbenchError(f"{page} was not written by lowbench, and would be lost. Choose another folder.")
    results = list(map(_without_folders, results)) if publishing else results
    text = environment.get_template("index.html").render(
        standings=_standings(results),
        by_id={result.run: result for result in results},
        limited=sum(result.status == "limited" for result in results),
        mixes=_mixes(results),
        wording=wording,
        proposal_charts=proposal_charts,
        embedded=_embedded,
        protocols=PROTOCOLS,
    )
    with folders.replacing(page) as file:
        file.write(text.encode())
    return page


def _mixes(results: Sequence[Result]) -> dict[str, str]:
    """By run. Mixes that share a name get their ids too."""
    found = {each.run: (each.origin.mix, each.origin.mix_id) for each in results if each.origin and each.origin.mix}
    times = Counter(name for name, _ in set(found.values()))
    return {run: f"{name}@{key}" if times[name] > 1 else name for run, (name, key) in found.items()}


def _embedded(chart: charts.Chart) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(charts.draw(chart, 'svg')).decode()}"


def _without_folders(result: Result) -> Result:
    name, stages = result.name, []
    for stage, model in zip(result.stages, result.definition.stages, strict=True):
        label = stage.label
        for value in parameters.parse(label)[1].values() if label != model.name else ():
            if _OUTSIDE_THE_PROJECT.match(value):
                label = label.replace(value, f"…/{PureWindowsPath(value).name}")  # it knows both kinds of slash
        name = name.replace(stage.label, label)
        stages.append(msgspec.structs.replace(stage, label=label))
    return msgspec.structs.replace(result, name=name, stages=stages)


def _standings(results: Sequence[Result]) -> list[Standings]:
    boards: dict[str, Standings] = {}
    for result in reversed(results):
        if result.status != "limited":
            standings = boards.setdefault(result.board.id, Standings(result.board, [], [], []))
            {"ranked": standings.ranked, "superseded": standings.superseded}.get(
                result.status, standings.flagged
            ).append(result)
    for standings in boards.values():
        standings.ranked.sort(key=_rank)
    return sorted(boards.values(), key=lambda standings: standings.board.demo)


def _rank(result: Result) -> tuple[float, str]:
    return -(result.metrics[PROTOCOLS[result.board.protocol].headline[0]] or 0), result.name
