"""Made-up detectors over real or made-up labels."""

from dataclasses import dataclass

import numpy as np

from lowbench.scoring.matching import Predicted, Truth


@dataclass(frozen=True)
class Labels:
    truth: Truth
    images: int
    classes: int


def made_up_labels(images: int, objects_an_image: float, classes: int, rng: np.random.Generator) -> Labels:
    count = round(images * objects_an_image)
    shares = 1 / np.arange(1, classes + 1)
    label = rng.choice(classes, count, p=shares / shares.sum()).astype(np.int32)
    xywh = _anywhere(count, rng)
    image = np.sort(rng.integers(images, size=count)).astype(np.int32)
    return Labels(Truth(image, label, xywh, xywh[:, 2] * xywh[:, 3], np.zeros(count, bool)), images, classes)


def related_detectors(
    labels: Labels, boxes_an_image: int, gain: float, rng: np.random.Generator, likeness: float = 0.9
) -> tuple[Predicted, Predicted]:
    """Two detectors that share most of their luck, as one network does before and after an enhancer.

    Each image has a difficulty that all its boxes share. Every object gets a box, a second looser one, and
    a confidence that rises with the fit. The rest is clutter. `gain` makes the second detector better.
    """
    truth = labels.truth
    objects = len(truth.image)
    clutter = max(labels.images * boxes_an_image - 2 * objects, 0)
    clutter_image = rng.integers(labels.images, size=clutter).astype(np.int32)
    clutter_label, clutter_boxes = rng.choice(truth.label, clutter), _anywhere(clutter, rng)
    shapes = [(labels.images,), (objects,), (objects,), (objects, 4), (objects, 4), (clutter,)]
    shared = [rng.standard_normal(shape) for shape in shapes]

    def detector(skill: float) -> Predicted:
        image_luck, luck, doubt, slip, second_slip, clutter_luck = (
            np.sqrt(likeness) * common + np.sqrt(1 - likeness) * rng.standard_normal(common.shape) for common in shared
        )
        ease = skill + 0.6 * image_luck[truth.image] + 0.8 * luck
        looseness = 0.1 * np.exp(-0.5 * ease)[:, None]
        logits = [1.5 * ease + 0.5, 1.5 * ease - 3 + doubt, 1.3 * clutter_luck - 4.5 - 0.3 * image_luck[clutter_image]]
        return Predicted(
            np.concatenate([truth.image, truth.image, clutter_image]),
            np.concatenate([truth.label, truth.label, clutter_label]),
            np.vstack(
                [_moved(truth.xywh, looseness * slip), _moved(truth.xywh, 2 * looseness * second_slip), clutter_boxes]
            ),
            1 / (1 + np.exp(-np.concatenate(logits))),
        )

    return detector(0), detector(gain)


def _moved(xywh: np.ndarray, slip: np.ndarray) -> np.ndarray:
    return np.hstack([xywh[:, :2] + xywh[:, 2:] * slip[:, :2], xywh[:, 2:] * np.exp(slip[:, 2:])])


def _anywhere(count: int, rng: np.random.Generator) -> np.ndarray:
    size = (np.exp(rng.normal(4, 0.8, (count, 1)) + rng.normal(0, 0.3, (count, 2)))).clip(4, 700)
    return np.hstack([rng.random((count, 2)) * ((1280, 720) - size), size])


def as_coco(labels: Labels, predicted: Predicted) -> tuple[dict, list[dict]]:
    """The ground truth and the results, as COCO's JSON has them. Images have ExDark's two attributes."""

    def rows(boxes: Truth | Predicted, name: str, values: np.ndarray) -> list[dict]:
        columns = zip(boxes.image.tolist(), boxes.label.tolist(), boxes.xywh.tolist(), values.tolist(), strict=True)
        return [{"image_id": i + 1, "category_id": c + 1, "bbox": box, name: value} for i, c, box, value in columns]

    objects = rows(labels.truth, "area", labels.truth.area)
    truth = {
        "images": [
            {"id": i + 1, "file_name": f"{i + 1:06}.jpg", "width": 1280, "height": 720}
            | {"light": f"type{i % 10}", "place": "indoor" if i % 7 < 3 else "outdoor"}
            for i in range(labels.images)
        ],
        "categories": [{"id": label + 1, "name": f"class{label}"} for label in range(labels.classes)],
        "annotations": [row | {"id": number, "iscrowd": 0} for number, row in enumerate(objects, 1)],
    }
    return truth, rows(predicted, "score", predicted.score)
