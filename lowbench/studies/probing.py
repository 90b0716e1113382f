"""Numbers for two claims about a network's features: that light separates images, and that lamps steal attention."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from scipy import stats
from sklearn import linear_model, manifold, model_selection, pipeline, preprocessing

from lowbench.data.dataset import OBJECT, Sample
from lowbench.plugin.outputs import Image
from lowbench.studies.findings import BRIGHTEST_SHARE, Score

Vectors = NDArray[np.float32]
Floats = NDArray[np.float64]

LEAST_IMAGES = 5
_FOLDS = 5
_WORKING_SIDE = 256


@dataclass(frozen=True)
class Seen:
    """One image, and what the network made of it."""

    sample: Sample
    image: Image
    boxes: NDArray[np.int64]
    activation: Vectors
    answer: str
    ratio: float

    @property
    def is_right(self) -> bool:
        return self.answer == self.sample.label


def answers(features: Vectors, labels: Sequence[object], groups: NDArray[np.int64], seed: int) -> NDArray[np.generic]:
    """Each image's label by a logistic regression that saw no image of its group."""
    order = np.random.default_rng(seed).permutation(groups.max() + 1)
    folds = model_selection.PredefinedSplit(order[groups] % _FOLDS)
    model = pipeline.make_pipeline(
        preprocessing.StandardScaler(), linear_model.LogisticRegression(C=0.01, class_weight="balanced", max_iter=500)
    )
    return np.asarray(model_selection.cross_val_predict(model, features, np.array(labels), cv=folds))


def told_apart(first: Vectors, second: Vectors, seed: int) -> Floats:
    """For each pair of rows, the share of the two that is placed in the right set.

    A pair is of one class, or is one photograph, and stays in one fold. So neither can give the set away.
    """
    sides, pairs = np.repeat([0, 1], len(first)), np.tile(np.arange(len(first)), 2)
    right = answers(np.vstack([first, second]), sides.tolist(), pairs, seed) == sides
    return np.asarray(right.reshape(2, -1).mean(axis=0))


def accuracy(pairs: Floats) -> Score:
    """With Wilson's interval, which takes the images for independent."""
    bounds = stats.binomtest(round(2 * pairs.sum()), 2 * len(pairs)).proportion_ci(method="wilson")
    return Score(float(pairs.mean()), float(bounds.low), float(bounds.high))


def mean(values: Floats) -> Score:
    half = float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))
    return Score(float(values.mean()), float(values.mean()) - half, float(values.mean()) + half)


def geometric_mean(ratios: Floats) -> Score:
    logs = mean(np.log(ratios))
    return Score(*np.exp(np.array([logs.value, logs.low, logs.high], float)).tolist())


def embedding(features: Vectors, seed: int) -> Floats:
    perplexity = min(30, (len(features) - 1) / 3)
    return np.asarray(manifold.TSNE(perplexity=perplexity, metric="cosine", random_state=seed).fit_transform(features))


def small(image: Image) -> Image:
    (picture := PIL.Image.fromarray(image)).thumbnail((_WORKING_SIDE, _WORKING_SIDE))
    return np.asarray(picture)


def spread_over(activation: Vectors, image: Image) -> Vectors:
    return np.asarray(PIL.Image.fromarray(activation).resize(image.shape[1::-1], PIL.Image.Resampling.BILINEAR))


def boxes_of(sample: Sample, label: int, size: tuple[int, int], image: Image) -> NDArray[np.int64]:
    """Those of the image's own class, as corners in the pixels of its small copy."""
    objects = np.frombuffer(sample.objects, OBJECT)
    corners = objects["xywh"][objects["label"] == label].reshape(-1, 2, 2).cumsum(axis=1) * image.shape[1::-1] / size
    return np.hstack([np.floor(corners[:, 0]), np.ceil(corners[:, 1])]).clip(0).astype(np.int64)


def attention(image: Image, activation: Vectors, boxes: NDArray[np.int64]) -> float:
    """Mean activation on the brightest pixels, over that inside the boxes. NaN where either is not above 0."""
    luma, inside, heat = (
        np.asarray(PIL.Image.fromarray(image).convert("L")),
        np.zeros(image.shape[:2], bool),
        spread_over(activation, image),
    )
    for left, top, right, bottom in boxes:
        inside[top:bottom, left:right] = True
    on_lights = heat[luma >= np.quantile(luma, 1 - BRIGHTEST_SHARE)].mean()
    return (
        float(on_lights / heat[inside].mean()) if inside.any() and min(on_lights, heat[inside].mean()) > 0 else np.nan
    )
