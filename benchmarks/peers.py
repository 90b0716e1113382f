"""The other side of `models.py`. It runs in an environment of its own, which need not hold lowbench.

It reads images from an .npz file, and writes each one's output and the seconds that all took to another.
"""

import sys
import tempfile
import time

import cv2
import numpy as np


def bm3d(sigma: str):
    import bm3d

    return lambda image: (255 * bm3d.bm3d_rgb(image / 255, float(sigma) / 255)).round().clip(0, 255).astype(np.uint8)


def edgeboxes(_: str):
    finder = cv2.ximgproc.createEdgeBoxes(maxBoxes=1000)

    def propose(image: np.ndarray) -> np.ndarray:
        """On plain colour gradients, thinned by Canny's rule, since the edge forest is not free to use."""
        smooth = cv2.GaussianBlur(image, (0, 0), 1)
        dx, dy = (cv2.Sobel(smooth, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
        channel = (dx * dx + dy * dy).argmax(axis=2)[..., None]
        dx, dy = (np.take_along_axis(each, channel, 2)[..., 0] for each in (dx, dy))
        magnitude = cv2.magnitude(dx, dy)
        thin = cv2.Canny(dx.astype(np.int16), dy.astype(np.int16), 0, 0, L2gradient=True) > 0
        edges = (magnitude / max(np.percentile(magnitude, 99), 1)).clip(0, 1) * thin
        boxes = finder.getBoundingBoxes(edges.astype(np.float32), (np.arctan2(dy, dx) % np.pi).astype(np.float32))[0]
        xywh = np.reshape(boxes, (-1, 4))
        return np.hstack([xywh[:, :2] - 1, xywh[:, :2] + xywh[:, 2:]])

    return propose


def bing(model_folder: str):
    finder, scratch = cv2.saliency.ObjectnessBING_create(), tempfile.TemporaryDirectory()
    finder.setTrainingPath(model_folder)

    def propose(image: np.ndarray) -> np.ndarray:
        finder.setBBResDir(f"{scratch.name}/")
        boxes = finder.computeSaliency(np.ascontiguousarray(image[..., ::-1]))[1].reshape(-1, 4)
        return boxes[np.argsort(finder.getobjectnessValues().ravel(), kind="stable")[:1000]] - (1, 1, 0, 0)

    return propose


def main(name: str, argument: str, source: str, target: str) -> None:
    if name != "bm3d":
        cv2.setNumThreads(1)
    function, images = globals()[name](argument), list(np.load(source).values())
    function(images[0][:64, :64].copy())
    started = time.perf_counter()
    outputs = [function(image) for image in images]
    np.savez(target, time.perf_counter() - started, *outputs)


if __name__ == "__main__":
    main(*sys.argv[1:])
