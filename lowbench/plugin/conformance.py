"""Tries a model on made-up scenes, for the mistakes that plugins usually make."""

from collections.abc import Callable, Iterator
from typing import Literal

import msgspec
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from lowbench.plugin.outputs import Detections, Image, Output, Proposals

Call = Callable[[Image, int], Output]
Boxes = NDArray[np.float64]

_SUBJECT = 300
_BACKGROUND = 8
_BEST = 5


class Finding(msgspec.Struct, frozen=True):
    check: str
    status: Literal["passed", "failed", "untested"]
    detail: str = ""


class _Scene(msgspec.Struct, frozen=True):
    """The subject at one place on an empty canvas."""

    width: int
    height: int
    left: int
    top: int

    def draw(self, subject: Image) -> Image:
        canvas = np.full((self.height, self.width, 3), _BACKGROUND, np.uint8)
        canvas[self.top : self.top + subject.shape[0], self.left : self.left + subject.shape[1]] = subject
        return canvas

    def relative(self, boxes: Boxes) -> Boxes:
        return boxes - np.array([self.left, self.top] * 2, np.float64)


_NEAR, _FAR = _Scene(704, 704, 16, 100), _Scene(704, 704, 260, 384)
_WIDE, _TALL = _Scene(1101, 421, 640, 60), _Scene(421, 1101, 60, 640)

_MISREADINGS: dict[str, Callable[[Boxes], Boxes]] = {
    "left, top, width, height (xywh)": lambda b: np.hstack([b[:, :2], b[:, :2] + b[:, 2:]]),
    "centre, width, height (cxcywh)": lambda b: np.hstack([b[:, :2] - b[:, 2:] / 2, b[:, :2] + b[:, 2:] / 2]),
    "top, left, bottom, right (yxyx)": lambda b: b[:, [1, 0, 3, 2]],
}


def examine(call: Call, photo: Image, random: bool) -> Iterator[Finding]:
    """`call` checks each output's shape, type and values itself, and raises where they are wrong."""
    picture = PIL.Image.fromarray(photo)
    scale = _SUBJECT / max(picture.size)
    subject = np.array(picture.resize((max(1, round(picture.width * scale)), max(1, round(picture.height * scale)))))
    outputs = {scene: call(scene.draw(subject), 0) for scene in (_NEAR, _FAR, _WIDE, _TALL)}
    for awkward in (np.array(picture.resize((203, 143))) // 8, np.zeros((64, 97, 3), np.uint8)):
        call(awkward, 0)
    yield Finding("shape, type and values", "passed")
    yield _repeatability(call, _NEAR.draw(subject), outputs[_NEAR], random)
    boxes = {
        scene: output.xyxy[np.argsort(-output.scores, kind="stable")]
        for scene, output in outputs.items()
        if isinstance(output, Proposals)
    }
    # A proposer may have only a few sizes of window, and those change with the size at which it works.
    across_shapes = 0.7 if isinstance(outputs[_NEAR], Detections) else 0.4
    yield _geometry(boxes, across_shapes) if boxes else _channel_order(call, subject)


def _repeatability(call: Call, image: Image, first: Output, random: bool) -> Finding:
    check = "same output twice"
    if not _same(first, call(image, 0)):
        detail = "the output differs between two calls: the model keeps state, or has a generator of its own"
        return Finding(check, "failed", f"{detail} (use ctx.rng)")
    if not random and not _same(first, call(image, 1)):
        detail = "the output differs between two calls with different seeds. Is model.eval() missing?"
        return Finding(check, "failed", f"{detail} If it is meant to, give the spec random=True")
    return Finding(check, "passed")


def in_batches(call: Callable[[list[Image], int], list[Output]], photo: Image) -> Finding:
    """Rounding may differ with the size of a batch, so the same image is given beside two different others."""
    image = np.array(PIL.Image.fromarray(photo).resize((320, 240)))
    beside_dark, beside_bright = (call([image, other], 0)[0] for other in (image[::-1] // 8, ~image))
    detail = "an image's output depends on the others in its batch. Is model.eval() missing, or a mean taken over all?"
    return Finding("batches", "passed") if _same(beside_dark, beside_bright) else Finding("batches", "failed", detail)


def _same(a: Output, b: Output) -> bool:
    if isinstance(a, Detections) and isinstance(b, Detections) and a.labels != b.labels:
        return False
    if isinstance(a, Proposals) and isinstance(b, Proposals):
        return np.array_equal(a.xyxy, b.xyxy) and np.array_equal(a.scores, b.scores)
    return np.array_equal(np.asarray(a), np.asarray(b))


def _channel_order(call: Call, subject: Image) -> Finding:
    check = "channel order"
    # Blue is the mirror image of red, so that the test survives any change of tone or white balance.
    grey = subject.mean(axis=2)
    given = (np.dstack([grey, np.full_like(grey, 128), 255 - grey]) / 3).astype(np.uint8)
    output = np.asarray(call(given, 0), dtype=np.float64)
    agreement = ((output[..., 0] - output[..., 2]) * (grey - grey.mean())).mean()
    if agreement < -0.1 * grey.var():
        return Finding(check, "failed", "red and blue are swapped: images come in and go out as RGB")
    return Finding(check, "passed")


def _geometry(boxes: dict[_Scene, Boxes], least_iou: float) -> Finding:
    check = "box coordinates"
    everything = np.vstack(list(boxes.values()))
    if len(everything) == 0:
        return Finding(check, "untested", "it found nothing; give a picture of its objects with --image")
    if everything.max() <= 2:
        return Finding(check, "failed", "the boxes look normalised: multiply them by the width and height")
    near = _NEAR.relative(boxes[_NEAR])
    if _agree(near, _FAR.relative(boxes[_FAR])):
        for scene in (_WIDE, _TALL):
            if len(boxes[scene]) and not _agree(near, scene.relative(boxes[scene]), least_iou):
                detail = f"the boxes are shifted on a non-square image ({scene.width}×{scene.height})"
                return Finding(check, "failed", f"{detail}: undo the resizing and padding on each axis")
        return Finding(check, "passed")
    # Only a reading under which the boxes do follow the subject proves a mistake.
    for form, to_xyxy in _MISREADINGS.items():
        if _agree(_NEAR.relative(to_xyxy(boxes[_NEAR])), _FAR.relative(to_xyxy(boxes[_FAR]))):
            return Finding(check, "failed", f"the boxes look like {form}, not left, top, right, bottom")
    for scale in np.geomspace(1 / 8, 8, 61):
        if _agree(_NEAR.relative(boxes[_NEAR][:1] * scale), _FAR.relative(boxes[_FAR][:1] * scale), 0.8):
            detail = "the boxes are shifted, as if in the pixels of a resized image"
            return Finding(check, "failed", f"{detail}: scale them back to the image that was given")
    for scene, found in boxes.items():
        centres = (found[:_BEST, :2] + found[:_BEST, 2:]) / 2
        if ((centres < 0) | (centres > (scene.width, scene.height))).any():
            detail = f"boxes lie outside a {scene.width}×{scene.height} image"
            return Finding(check, "failed", f"{detail}. Are they shifted, or are width and height swapped?")
    detail = "its boxes do not follow the subject; give a picture of its objects with --image"
    return Finding(check, "untested", detail)


def _agree(first: Boxes, second: Boxes, least_iou: float = 0.7) -> bool:
    """Whether one of the best boxes of each scene covers the same part of the subject."""
    a, b = first[:_BEST, None], second[None, : 4 * _BEST]
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(axis=-1)
    union = (a[..., 2:] - a[..., :2]).prod(axis=-1) + (b[..., 2:] - b[..., :2]).prod(axis=-1) - shared
    on_subject = ((a > -0.2 * _SUBJECT) & (a < 1.2 * _SUBJECT)).all(axis=-1)
    return bool((on_subject & (shared > least_iou * union)).any())
