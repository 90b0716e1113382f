"""Sorts runs onto their boards, and finds which are tied with the leader and what each enhancer does."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from lowbench.common import digests
from lowbench.common.memo import Memo
from lowbench.data.dataset import leading_slices
from lowbench.results import pairing
from lowbench.results.comparisons import Comparison
from lowbench.scoring.protocols import PROTOCOLS, Protocol
from lowbench.site.content import Content
from lowbench.store.records import Board, Result

T = TypeVar("T")


@dataclass
class Standings:
    board: Board
    ranked: list[Result] = field(default_factory=list)
    flagged: list[Result] = field(default_factory=list)
    superseded: list[Result] = field(default_factory=list)
    tied: list[str] = field(default_factory=list)
    """The runs that cannot be told from the leader."""
    effects: list[list[Comparison]] = field(default_factory=list)
    """For each model: every variant against raw."""

    @property
    def protocol(self) -> Protocol:
        return PROTOCOLS[self.board.protocol]

    @property
    def metric(self) -> str:
        return self.protocol.headline[0]

    @property
    def runs(self) -> list[Result]:
        return [*self.ranked, *self.flagged, *self.superseded]

    @property
    def slices(self) -> dict[str, list[str]]:
        """The names of the slices that every ranked run has, by attribute."""
        by_attribute = defaultdict(list)
        for name in _shared_slices(self.ranked) if self.ranked else ():
            by_attribute[name.partition("=")[0]].append(name)
        return by_attribute


def of(content: Content) -> list[Standings]:
    """Real data before the demo, detectors before the other tasks, and then the last used, or the largest submitted."""
    boards: dict[str, Standings] = {}
    for result in reversed(content.results):
        if result.status != "limited":
            own = boards.setdefault(result.board.id, Standings(result.board))
            {"ranked": own.ranked, "superseded": own.superseded}.get(result.status, own.flagged).append(result)
    for standings in boards.values():
        _settle(standings, content)

    def place(each: Standings) -> tuple[int, ...]:
        size = (each.board.partial, -len(each.ranked), -each.board.images) if content.submitted else ()
        return each.board.demo, each.board.task != "detection", not each.ranked, *size

    return sorted(boards.values(), key=place)


def _settle(standings: Standings, content: Content) -> None:
    ranked, metric = standings.ranked, standings.metric
    ranked.sort(key=lambda result: (-(result.metrics[metric] or 0), result.name, result.run))
    if standings.board.demo:
        return

    def remembered(subject: str, runs: Sequence[Result], kind: type[T], work: Callable[[], T]) -> T:
        if not content.local:
            return work()
        scores = [(each.run, each.name, each.intervals, [s.intervals for s in each.slices.values()]) for each in runs]
        state = digests.of_value(scores, digests.of_file(Path(__file__)))
        memo = Memo("standings", subject, tuple[str, kind])  # type: ignore[valid-type]
        known = memo.get()
        return (known if known and known[0] == state else memo.put((state, work())))[1]

    if ranked[1:]:
        standings.tied = remembered(standings.board.id, ranked, list[str], lambda: _tied(ranked, metric, content))
    for pairs in pairing.against_raw(standings.runs):
        runs = [pairs[0][0], *(variant for _, variant in pairs)]
        found = remembered(runs[0].run, runs, list[Comparison], lambda: _effects(pairs, runs, content))  # noqa: B023
        standings.effects.append(sorted(found, key=lambda each: -(each.metrics[metric].delta or 0)))
    standings.effects.sort(key=lambda group: (-(group[0].metrics[metric].a or 0), group[0].a.run))


def _tied(ranked: Sequence[Result], metric: str, content: Content) -> list[str]:
    from lowbench.results import resamples  # an unchanged board does not need Numba
    from lowbench.scoring import differences

    leader, *others = (
        resamples.unpack(content.resamples(each.run), metric)[resamples.WHOLE][metric] for each in ranked
    )
    judged = differences.judge([each - leader for each in others], [True] * len(others))
    return [run.run for run, each in zip(ranked[1:], judged, strict=True) if not each or each.verdict != "worse"]


def _effects(pairs: Sequence[pairing.Pair], runs: Sequence[Result], content: Content) -> list[Comparison]:
    from lowbench.results import judging, resamples

    draws = {each.run: resamples.unpack(content.resamples(each.run)) for each in runs}
    names = [name for name in leading_slices(_shared_slices(runs)) if all(name in own for own in draws.values())]
    return judging.comparisons(pairs, draws, {name: runs[0].slices[name].images for name in names}, 0)


def _shared_slices(results: Sequence[Result]) -> list[str]:
    return [name for name in results[0].slices if all(name in result.slices for result in results)]
