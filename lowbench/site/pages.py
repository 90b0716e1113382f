"""Renders the stored runs as one static page."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from lowbench.common import folders
from lowbench.site import wording
from lowbench.store.records import Board, Result

_LOCAL_FOLDER = re.compile(r"(?<==)(?:[/\\~]|[A-Za-z]:[/\\]|\.\.[/\\])[^=]*[/\\]|(?<==)/")


@dataclass(frozen=True)
class Standings:
    board: Board
    ranked: list[Result]
    superseded: list[Result]

    @property
    def slices(self) -> dict[str, list[str]]:
        """The slices' names, by attribute."""
        by_attribute = defaultdict(list)
        for name in self.ranked[0].slices:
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
    environment.filters["shown"] = (lambda text: _LOCAL_FOLDER.sub("…/", text)) if publishing else str
    text = environment.get_template("index.html").render(
        standings=_standings(results),
        by_id={result.run: result for result in results},
        limited=sum(result.status == "limited" for result in results),
        wording=wording,
    )
    page = folder / "index.html"
    with folders.replacing(page) as file:
        file.write(text.encode())
    return page


def _standings(results: Sequence[Result]) -> list[Standings]:
    boards: dict[str, Standings] = {}
    for result in reversed(results):
        if result.status != "limited":
            standings = boards.setdefault(result.board.id, Standings(result.board, [], []))
            (standings.ranked if result.status == "ranked" else standings.superseded).append(result)
    for standings in boards.values():
        standings.ranked.sort(key=_rank)
    return sorted(boards.values(), key=lambda standings: standings.board.demo)


def _rank(result: Result) -> tuple[float, str]:
    return -(result.metrics[wording.HEADLINE_METRICS[result.board.task][0]] or 0), result.name
