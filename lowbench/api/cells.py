"""What every study does: trains each trainer on each mix with each seed, and scores what comes out."""

import contextlib
import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lowbench.common.errors import NotReady, count, some
from lowbench.common.reporter import Reporter
from lowbench.running.messages import Event, Finished, Request
from lowbench.running.trainings import Coach, Lesson
from lowbench.store.records import Mix, Result, TrainedModel
from lowbench.studies.findings import Advice, Study, TrainerFindings

if TYPE_CHECKING:
    from lowbench.running.cluster import Cluster

_LEAST_SIZE_OF_A_FINDING = 1000

_Cell = tuple[int, Coach, Lesson]
OnCluster = contextlib.AbstractContextManager["Cluster | None"]

Grouped = dict[str, list[tuple[Mix, list[Result]]]]
"""By trainer: each mix with its runs, in the order of their seeds."""


@dataclass
class Cells:
    coaches: Sequence[Coach]
    lessons: Sequence[Lesson]
    seeds: int
    reporter: Reporter
    seconds: float | None = None
    failures: list[tuple[str, str]] = field(default_factory=list)
    """Each with its trainer."""
    trained: list[TrainedModel] = field(default_factory=list)

    def estimate(self) -> None:
        """Says what is left to do, and how long that will take."""
        total = 0.0
        for coach in self.coaches:
            left = [lesson for lesson in self.lessons for seed in range(self.seeds) if not coach.finished(lesson, seed)]
            line = f"{coach.label}: {len(left)} of {count(len(self.lessons) * self.seeds, 'training')} to do"
            if left:
                images = sum(len(lesson.train.samples) for lesson in left)
                seconds = coach.estimate(self.lessons[0]) * images / len(self.lessons[0].train.samples)
                line += f", about {timedelta(seconds=round(seconds))} without validation and scoring"
                total += seconds
            self.reporter.say(line)
        self.seconds = total

    def work(self, score: Callable[[list[TrainedModel]], list[Result]], on_cluster: OnCluster) -> list[Result]:
        """Seed by seed, so that a study that is stopped early has every mix. A failure costs only its own cell."""
        cells = list(itertools.product(range(self.seeds), self.coaches, self.lessons))
        with on_cluster as cluster:
            if cluster:
                self._spread(
                    [(seed, coach, lesson) for seed, coach, lesson in cells if not coach.finished(lesson, seed)],
                    cluster,
                )
        for seed, coach, lesson in cells:
            if known := coach.finished(lesson, seed):
                self.trained.append(known)
            elif not cluster:
                with self._tried(seed, coach, lesson):
                    self.trained.append(coach.train(lesson, seed))
                    score(self.trained[-1:])
        if not self.trained:
            raise NotReady("No training finished.")
        results = score(self.trained)
        scored = {each.origin for each in results}
        self.failures += [
            (o.trainer, f"{o.mix}, seed {o.seed}") for each in self.trained if (o := each.origin) not in scored
        ]
        return results

    def _spread(self, cells: list[_Cell], cluster: "Cluster") -> None:
        cluster.send(coach.loaded for coach in self.coaches)
        waiting, running = deque(cells), dict[int, _Cell]()

        def supply() -> Request | None:
            if not waiting:
                return None
            seed, coach, lesson = cell = waiting.popleft()
            running[id(request := coach.request(lesson, seed))] = cell
            return request

        def handle(request: Request, event: Event) -> None:
            seed, coach, lesson = cell = running.pop(id(request))
            if isinstance(event, Finished):
                with self._tried(*cell):
                    coach.accept(lesson, seed, event)
            else:
                waiting.appendleft(cell)
            self.reporter.advance("Trainings", len(cells) - len(waiting) - len(running), len(cells))

        cluster.drive(supply, handle)

    @contextlib.contextmanager
    def _tried(self, seed: int, coach: Coach, lesson: Lesson) -> Iterator[None]:
        try:
            yield
        except NotReady as error:
            self.failures.append((coach.label, f"{lesson.mix and lesson.mix.name}, seed {seed}"))
            self.reporter.problem(f"{self.failures[-1][1]}: {error}")

    def qualified(self, study: Study) -> Study:
        """With what went wrong. What is left of a trainer's cells is no fair sample, and so gives no advice."""
        versions = defaultdict(set)
        for model in self.trained:
            versions[model.origin.trainer].add(model.identities[-1].key)
        failures, failed = [f"{trainer} on {cell}" for trainer, cell in self.failures], dict(self.failures)
        notes = [f"These failed, and are missing: {some(failures, 5)}."] * bool(failures) + [
            f"The models of {trainer} were not all trained with the same versions of lowbench and its libraries."
            for trainer, keys in versions.items()
            if len(keys) > 1
        ]

        def withheld(found: TrainerFindings) -> TrainerFindings:
            none = [
                Advice(each.goal, None, "some of its trainings failed", [], each.scores)
                for each in found.recommendations
            ]
            return replace(found, recommendations=none) if found.trainer in failed else found

        return replace(
            study,
            trainers=list(map(withheld, study.trainers)),
            notes=study.notes + notes,
            failures=study.failures + failures,
            estimated_seconds=self.seconds,
        )


def size_notes(size: int) -> list[str]:
    note = f"With {size:,} images in a mix, this is a demonstration and not a finding."
    return [note] if size < _LEAST_SIZE_OF_A_FINDING else []


def grouped(results: Iterable[Result], mixes: Sequence[Mix]) -> Grouped:
    """`results` has the newest last, which counts where a cell has several. Recipes of one label get their ids."""
    cells: dict[tuple[str, str], dict[str | None, dict[int, Result]]] = defaultdict(lambda: defaultdict(dict))
    for result in results:
        if origin := result.origin:
            cells[origin.trainer, origin.recipe][origin.mix_id][origin.seed] = result
    labels = Counter(trainer for trainer, _ in cells)
    return {
        trainer + f" {recipe[:6]}" * (labels[trainer] > 1): [
            (mix, [own[mix.id][seed] for seed in sorted(own[mix.id])]) for mix in mixes if own[mix.id]
        ]
        for (trainer, recipe), own in cells.items()
    }
