"""Puts a site together from its pages."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from lowbench.common import digests
from lowbench.common.errors import count, some
from lowbench.reports import commands, proposal_charts, wording
from lowbench.scoring.protocols import PROTOCOLS
from lowbench.site import board_parts, effects, facets, gallery, places, plots, run_parts, standings, study_parts
from lowbench.site.content import Content
from lowbench.site.folder import Files, Part
from lowbench.site.ranking import Ranking
from lowbench.site.sheets import Sheet
from lowbench.site.standings import Standings
from lowbench.store.records import Result

FRONT = "index.html"

_TEMPLATES = Path(__file__).parent / "templates"


class Site:
    def __init__(self, content: Content) -> None:
        self._content, self._boards = content, standings.of(content)
        self._facets = facets.of([result for each in self._boards for result in each.runs])
        self._rankings = [Ranking(each, self._facets, content.submitted) for each in self._boards]
        self._studies = {f"studies/{each.folder.name}": study_parts.of(each, content.local) for each in content.studies}

    def parts(self) -> dict[str, Part]:
        found = {
            "assets": Part(lambda: {name: (_TEMPLATES / name).read_text("utf-8") for name in ("site.css", "site.js")})
        }
        ranked = [ranking.ranked() for ranking in self._rankings]
        for board, ranking, sheet in zip(self._boards, self._rankings, ranked, strict=True):
            found[board.board.id] = Part(functools.partial(self._board, board, ranking, sheet))
            by_id = {result.run: result for result in board.runs}
            for result in board.runs:
                found |= self._of_run(result, by_id.get(result.control or ""))
        found |= {place: Part(functools.partial(self._study, place)) for place in self._studies}
        return found | {"front": Part(lambda: self._front(ranked))}

    def _front(self, ranked: Sequence[Sheet]) -> Files:
        return self._page(
            FRONT,
            "index.html",
            boards=list(zip(self._boards, ranked, strict=True)),
            studies=self._studies,
            facets={each.run: self._facets[each.run] for board in self._boards for each in board.ranked},
            limited=sum(result.status == "limited" for result in self._content.results),
        )

    def _board(self, board: Standings, ranking: Ranking, ranked: Sheet) -> Files:
        groups = {
            "enhancement": [s for at, group in enumerate(board.effects) for s in effects.of_model(at, group, board)],
            "breakdowns": ranking.breakdowns(),
            "unranked": ranking.unranked(),
            "make_up": board_parts.make_up(board),
        }
        place, listed = places.of_board(board.board), self._listed(board.runs[0])
        files = self._page(
            place,
            "board.html",
            [*[ranked] * bool(ranked.rows), *(sheet for group in groups.values() for sheet in group)],
            standings=board,
            ranked=ranked,
            speed=board_parts.speed(board),
            curves=board_parts.proposal_curves(board),
            facets={each.run: self._facets[each.run] for each in board.runs},
            listed=listed,
            **groups,
        )
        return {**files, f"{place.removesuffix('.html')}/images.txt": "\n".join([*listed, ""])} if listed else files

    def _of_run(self, result: Result, raw: Result | None) -> dict[str, Part]:
        local, memo = self._content.local, gallery.memo(result)
        drawn = memo.stamp() if local and raw else None
        state = digests.of_value(_code(), result, raw, drawn) if local else ""

        def page() -> Files:
            tables = run_parts.tables(result, raw)
            return self._page(
                places.of_run(result.run),
                "run.html",
                list(tables.values()),
                result=result,
                raw=raw,
                tables=tables,
                curves=run_parts.curves(result, raw),
                stages=run_parts.provenance(result),
                entry=self._content.submitted.get(result.run),
                command=commands.reproducing(result, "images.txt" if self._listed(result) else None),
                has_gallery=bool(drawn),
            )

        def pictures() -> Files:
            examples = memo.get() or []
            files = {
                f"gallery/{result.run}/{number}-{side}.jpg": picture
                for number, example in enumerate(examples)
                for side, picture in enumerate(example.pictures)
            }
            shown = self._page(places.of_gallery(result.run), "gallery.html", result=result, raw=raw, examples=examples)
            return {**shown, **files}

        return {result.run: Part(page, state)} | ({f"gallery {result.run}": Part(pictures, state)} if drawn else {})

    def _study(self, place: str) -> Files:
        study = self._studies[place]
        pictures = {f"{place}/{name}": content for name, (_, content) in study.pictures.items()}
        return {**self._page(f"{place}.html", "study.html", study.sheets, study=study), **pictures}

    def _listed(self, result: Result) -> list[str] | None:
        entry = self._content.submitted.get(result.run)
        return entry.manifest.data.images if entry else None

    def _page(self, place: str, template: str, sheets: Sequence[Sheet] = (), **values: Any) -> Files:
        """With each sheet's downloads, in a folder of the page's name."""
        folder = place.removesuffix(".html")
        shared = {"root": "../" * place.count("/"), "own": quote(folder), "local": self._content.local}
        text = _templates().get_template(template).render(**shared, submitted=bool(self._content.submitted), **values)
        return {place: text} | {
            f"{folder}/{name}": each for sheet in sheets for name, each in sheet.downloads().items()
        }


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.tests["web_address"] = lambda text: bool(re.fullmatch(r"https?://[^\s\\]+", text))
    environment.globals |= {"wording": wording, "places": places, "protocols": PROTOCOLS, "count": count, "some": some}
    environment.globals |= {"lay_out": plots.lay_out, "answer_of": effects.answer, "filters": facets}
    environment.globals["most_lines"] = proposal_charts.MOST_LINES
    return environment


@functools.cache
def _code() -> list[str]:
    return [digests.of_path(Path(__file__).parents[1] / package) for package in ("site", "reports")]
