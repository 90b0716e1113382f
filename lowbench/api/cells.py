"""What every study does: trains each trainer on each mix with each seed, and scores what comes out."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from lowbench.common.errors import NotReady, count
from lowbench.common.reporter import Reporter
from lowbench.running.trainings import Coach, Lesson
from lowbench.store.records import Mix, Result, TrainedModel

_LEAST_SIZE_OF_A_FINDING = 1000

Grouped = dict[str, list[tuple[Mix, list[Result]]]]
"""By trainer: each mix with its runs, in the order of their seeds."""


@dataclass
class Cells:
    coaches: Sequence[Coach]
    lessons: Sequence[Lesson]
    seeds: int
    reporter: Reporter
    failures: list[str] = field(default_factory=list)
    trained: list[TrainedModel] = field(default_factory=list)

    def estimate(self) -> float:
        """Says what is left to do, and returns its seconds."""
        total = 0.0
        for coach in self.coaches:
            left = [lesson for lesson in self.lessons for seed in range(self.seeds) if not coach.finished(lesson, seed)]
            line = f"{coach.label}: {len(left)} of {count(len(self.lessons) * self.seeds, 'training')} to do"
            if left:
                images = sum(len(lesson.train.samples) for lesson in left)
                seconds = coach.estimate(self.lessons[0]) * images / len(self.lessons[0].train.samples)
                line, total = (
                    f"{line}, about {timedelta(seconds=round(seconds))} without validation and scoring",
                    total + seconds,
                )
            self.reporter.say(line)
        return total

    def work(self, score: Callable[[list[TrainedModel]], list[Result]]) -> list[Result]:
        """Seed by seed, so that a study that is stopped early has every mix. A failure costs only its own cell."""
        for seed, coach, lesson in itertools.product(range(self.seeds), self.coaches, self.lessons):
            try:
                known = coach.finished(lesson, seed)
                self.trained.append(known or coach.train(lesson, seed))
            except NotReady as error:
                self.failures.append(f"{coach.label} on {lesson.mix and lesson.mix.name}, seed {seed}: {error}")
                self.reporter.problem(self.failures[-1])
            else:
                if not known:
                    score(self.trained[-1:])
        if not self.trained:
            raise NotReady("No training finished.")
        results = score(self.trained)
        scored = {each.origin for each in results}
        self.failures += [f"{model.name} could not be scored" for model in self.trained if model.origin not in scored]
        return results

    def notes(self) -> list[str]:
        versions = defaultdict(set)
        for model in self.trained:
            versions[model.origin.trainer].add(model.identities[-1].key)
        return [
            f"The models of {trainer} were not all trained with the same versions of lowbench and its libraries."
            for trainer, keys in versions.items()
            if len(keys) > 1
        ]


def size_notes(size: int) -> list[str]:
    return [f"With {size:,} images in a mix, this is a demonstration and not a finding."] * (
        size < _LEAST_SIZE_OF_A_FINDING
    )


def grouped(results: Iterable[Result], mixes: Sequence[Mix]) -> Grouped:
    """`results` has the newest last. Of a trainer's recipes, and of a cell's runs, the newest counts."""
    origins = [(result.origin, result) for result in results if result.origin]
    recipes = {origin.trainer: origin.recipe for origin, _ in origins}
    cells: dict[tuple[str, str | None], dict[int, Result]] = defaultdict(dict)
    for origin, result in origins:
        if origin.recipe == recipes[origin.trainer]:
            cells[origin.trainer, origin.mix_id][origin.seed] = result
    found = {
        trainer: [(mix, [own[seed] for seed in sorted(own)]) for mix in mixes if (own := cells[trainer, mix.id])]
        for trainer in recipes
    }
    return {trainer: own for trainer, own in found.items() if own}
