"""Do the intervals hold? Simulates pairs of detectors on ExDark's real test labels and slices.

python benchmarks/calibration.py EXDARK_FOLDER [--trials 500]
"""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from lowbench.common.reporter import Reporter
from lowbench.data import reading
from lowbench.scoring import bootstrap, differences
from lowbench.scoring.evaluation import Evaluation
from lowbench.scoring.matching import Truth
from lowbench.scoring.protocols import COCO
from synthetic import Labels, related_detectors

BOXES_AN_IMAGE = 12
POPULATION_COPIES = 150


class World:
    """ExDark's test split as the population that each trial draws its images from, light type by light type."""

    def __init__(self, folder: Path) -> None:
        split = reading.open_dataset("exdark", folder, False, Reporter(quiet=True)).split("test")
        self.objects, self.classes = split.objects, len(split.dataset.classes)
        self.starts = np.searchsorted(split.object_images, np.arange(len(split.samples) + 1))
        self.lights = [members for name, members in split.slices.items() if name.startswith("light=")]
        self.slices = np.array([np.ones(len(split.samples), bool), *split.slices.values()])

    def pair(self, chosen: np.ndarray, gain: float, likeness: float, rng: np.random.Generator) -> list[Evaluation]:
        counts = np.diff(self.starts)[chosen]
        rows = self.objects[
            np.repeat(self.starts[chosen] - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        ]
        image = np.repeat(np.arange(len(chosen), dtype=np.int32), counts)
        truth = Truth(image, rows["label"].copy(), rows["xywh"].copy(), rows["area"].copy(), rows["crowd"].copy())
        detectors = related_detectors(Labels(truth, len(chosen), self.classes), BOXES_AN_IMAGE, gain, rng, likeness)
        return [Evaluation(truth, each, len(chosen), self.classes, COCO) for each in detectors]

    def cells(self, evaluation: Evaluation, chosen: np.ndarray, sampler: bootstrap.Bootstrap) -> list[bootstrap.Draws]:
        """Those of `lowbench compare`'s table. The second is the overall AP50."""
        [draws] = sampler.draw([evaluation], list(self.slices[:, chosen]), by_size=True)
        by_class = [draws[0][name].of_class(label) for label in range(self.classes) for name in COCO.headline]
        return [each for metrics in draws for each in metrics.values()] + by_class

    def true_cells(self, gain: float, likeness: float) -> tuple[list[bootstrap.Draws], list[bootstrap.Draws]]:
        chosen = np.tile(np.arange(self.slices.shape[1]), POPULATION_COPIES)
        sampler = bootstrap.Bootstrap(np.arange(len(chosen)), 1, 0)
        a, b = (
            self.cells(each, chosen, sampler) for each in self.pair(chosen, gain, likeness, np.random.default_rng(0))
        )
        return a, [second - first for first, second in zip(a, b, strict=True)]


def trial(world: World, gain: float, likeness: float, true_a: float, true: list[np.ndarray], seed: int) -> dict:
    rng = np.random.default_rng([1, seed])
    chosen = np.concatenate([rng.choice(np.flatnonzero(light), light.sum()) for light in world.lights])
    sampler = bootstrap.Bootstrap(np.arange(len(chosen)), 1000, seed)
    a, b = (world.cells(each, chosen, sampler) for each in world.pair(chosen, gain, likeness, rng))
    cells = [second - first for first, second in zip(a, b, strict=True)]
    judgements = differences.judge(cells, [index < len(COCO.headline) for index in range(len(cells))])
    judged = [(j, value[cell.supported].mean()) for j, cell, value in zip(judgements, cells, true, strict=True) if j]
    alone = [low <= value <= high for j, value in judged for low, high in [j.estimate.interval()]]
    low, high = bootstrap.estimate(a[1], a[1].holders > 0).interval()
    return {
        "every interval of the table covers": all(j.low <= value <= j.high for j, value in judged),
        "one difference's own interval covers, mean over the table": np.mean(alone),
        "the overall AP50 difference's own interval covers": alone[1],
        "a single run's AP50 interval covers": low <= true_a <= high,
        "any verdict in the table is better or worse": any(j.verdict != "unclear" for j, _ in judged),
        "the overall AP50 is called better": judgements[1].verdict == "better",
    }


def simulate(world: World, gain: float, likeness: float, trials: int, pool: ProcessPoolExecutor) -> tuple[float, dict]:
    """The true difference in AP50, and the share of the trials in which each thing happened."""
    a, cells = world.true_cells(gain, likeness)
    true = [cell.measured * (gain != 0) for cell in cells]  # without a gain it is 0 by symmetry
    outcomes = list(pool.map(partial(trial, world, gain, likeness, a[1].value, true), range(trials), chunksize=10))
    return true[1].mean(), {name: np.mean([each[name] for each in outcomes]) for name in outcomes[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exdark", type=Path)
    parser.add_argument("--trials", type=int, default=500)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["LOWBENCH_HOME"], ProcessPoolExecutor() as pool:
        world = World(arguments.exdark.absolute())
        for gain, likeness in ((0, 0.9), (0, 0.99), (0.125, 0.9), (0.125, 0.75)):
            difference, shares = simulate(world, gain, likeness, arguments.trials, pool)
            print(f"True gain in AP50 {100 * difference:.2f} points, correlation {likeness}, {arguments.trials} trials")
            for name, share in shares.items():
                print(f"  {share:6.1%}  {name}", flush=True)


if __name__ == "__main__":
    main()
