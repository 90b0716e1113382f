"""What people write without lowbench. `throughput.py` runs each as a process of its own."""

import itertools
import json
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image


def read(path: str) -> np.ndarray:
    with Image.open(path) as image:
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def detr() -> Callable[[np.ndarray], list[dict]]:
    import torch
    import transformers

    processor = transformers.AutoImageProcessor.from_pretrained("facebook/detr-resnet-50")
    model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()

    @torch.inference_mode()
    def detect(image: np.ndarray) -> list[dict]:
        outputs = model(**processor(images=Image.fromarray(image), return_tensors="pt"))
        [found] = processor.post_process_object_detection(outputs, threshold=0.001, target_sizes=[image.shape[:2]])
        rows = zip(*(found[name].tolist() for name in ("boxes", "scores", "labels")), strict=True)
        return [
            {"bbox": [x, y, right - x, bottom - y], "score": score, "category_name": model.config.id2label[label]}
            for (x, y, right, bottom), score, label in rows
        ]

    return detect


def loop(files: list[str]) -> None:
    detect = detr()
    rows = [row | {"image_id": Path(file).name} for file in files for row in detect(read(file))]
    Path("plain.json").write_text(json.dumps(rows))


def grid(files: list[str], enhancers: list[str], denoisers: list[str], weights: str) -> None:
    """Pipeline by pipeline. Each model is loaded once, and the enhancers and denoisers are lowbench's own."""
    import ultralytics

    from lowbench.common import machine
    from lowbench.plugin.batches import as_array
    from lowbench.plugin.loading import Conditions, LoadedModel
    from lowbench.running.catalog import Catalog
    from lowbench.running.pool import Pool

    conditions = Conditions(threads=machine.cores())
    catalog, yolo = Catalog([], Pool(0, conditions, print)), ultralytics.YOLO(weights)
    first, second = (
        [None, *(LoadedModel(catalog.model(name, [kind]), conditions, print) for name in names)]
        for kind, names in (("enhancer", enhancers), ("denoiser", denoisers))
    )
    detectors = [detr(), lambda image: yolo.predict(image[..., ::-1], conf=0.001, device="cpu", verbose=False)]
    for detect, enhancer, denoiser, file in itertools.product(detectors, first, second, files):
        image = read(file)
        for stage in filter(None, (enhancer, denoiser)):
            image = as_array(stage([image], 0)[0][0])
        detect(image)


def decode(files: list[str], threads: int) -> None:
    with ThreadPoolExecutor(threads) as pool:
        for _ in pool.map(lambda file: read(file).shape, files):
            pass


def yolo_val(weights: str, **options: object) -> None:
    import ultralytics

    ultralytics.YOLO(weights).val(plots=False, verbose=False, **options)


def untrained_yolo(path: str, classes: list[str]) -> None:
    """YOLOv5s, with outputs that depend on the picture."""
    import torch
    import ultralytics
    from ultralytics.nn.tasks import DetectionModel

    torch.manual_seed(0)
    model = ultralytics.YOLO("yolov5s.yaml")
    network = model.model = DetectionModel("yolov5s.yaml", nc=len(classes), verbose=False)
    network.names = dict(enumerate(classes))
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        network.train()(torch.rand(2, 3, 256, 256))
    model.save(path)


if __name__ == "__main__":
    name, arguments = json.loads(Path(sys.argv[1]).read_text())
    globals()[name](**arguments)
