"""Boxes for the tests of scoring."""

import numpy as np

from lowbench.scoring.matching import Predicted, Truth


def truth_of(rows, crowd=()):
    """Rows of image, class, x, y, width, height."""
    table = np.array(rows, float).reshape(-1, 6)
    image, label = table[:, :2].astype(np.int32).T
    return Truth(image, label, table[:, 2:], table[:, 4] * table[:, 5], np.isin(np.arange(len(table)), crowd))


def predicted_of(rows):
    """Rows of image, class, x, y, width, height, score."""
    table = np.array(rows, float).reshape(-1, 7)
    return Predicted(*table[:, :2].astype(np.int32).T, table[:, 2:6], table[:, 6])


def generated(seed, images, classes, boxes, on_grid):
    """Crowded scenes. On a grid, IoUs and scores tie, and areas and IoUs fall exactly on their limits."""
    rng = np.random.default_rng(seed)

    def box():
        if on_grid:
            return [*rng.integers(0, 5, 2) * 8, *rng.choice([0, 16, 32, 40, 48, 64, 96, 128], 2)]
        return [*rng.uniform(-5, 60, 2), *rng.uniform(4, 150, 2)]

    objects = [[rng.integers(images), rng.integers(classes), *box()] for _ in range(rng.integers(0, 25))]
    found = []
    for _ in range(boxes):
        score = rng.integers(1, 6) / 5 if on_grid else rng.random()
        if objects and rng.random() < 0.6:
            image, label, *near = objects[rng.integers(len(objects))]
            jitter = rng.integers(0, 2, 4) * 8 if on_grid else rng.uniform(0, 6, 4)
            found.append([image, label, *(near + jitter), score])
        else:
            found.append([rng.integers(images), rng.integers(classes), *box(), score])
    crowd = np.flatnonzero(rng.random(len(objects)) < 0.15)
    return truth_of(objects, crowd), predicted_of(found), rng.random(images) < 0.5
