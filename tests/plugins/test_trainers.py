import json
from pathlib import Path

import numpy as np
import pytest
import torch

import lowbench as lb
from helpers import bundled, write
from lowbench.data import demo
from lowbench.plugin.context import Context
from lowbench_plugins import _fitting, _ultralytics, _yolov7, yolo_trainers


def test_a_small_yolo_learns_real_images_from_scratch(shared):
    labels = json.loads((shared / "coco/annotations/instances_train2017.json").read_text())
    areas = {
        image["file_name"]: [a["bbox"][2] * a["bbox"][3] for a in labels["annotations"] if a["image_id"] == image["id"]]
        for image in labels["images"]
    }
    few = write("few.txt", "\n".join([name for name, own in areas.items() if min(own, default=0) > 15_000][:4]))
    lb.add_dataset("coco", shared / "coco")
    model = lb.train("coco", "ultralytics:model=yolov5n", split=few, validation=0, epochs=500, batch=4, image_size=96)
    assert lb.run("coco", split=few, detectors=model.name)[0].metrics["ap50"] > 0.5


@pytest.mark.parametrize("trainer", ["yolov7-tiny", "rtdetr", "fasterrcnn", "ultralytics:model=yolo26n"])
def test_each_trainer_takes_steps_validates_and_gives_a_detector(bdd, trainer):
    lb.mix("bdd", size=4, ratios="D50N50", validation=2)
    options = {"mix": "D50N50", "only_classes": "car,bus", "from_scratch": True, "workers": 0}
    model = lb.train("bdd", trainer, epochs=2, batch=2, image_size=128, **options)
    [result] = lb.run("bdd", mixes="D50N50", limit=2, workers=0)
    assert (result.name, result.board.classes, result.unnamed_classes) == (model.name, ["car", "bus"], [])


def job(folder, progress=lambda *_: None, labels=((0,), (1,), (0, 0), ())):
    photo, boxes = demo.PHOTOS["coffee"].load(), np.float32([[171, 17, 411, 307], [0, 0, 600, 400]])
    examples = [lb.Example(photo.copy, "", boxes[: len(own)], np.array(own, int)) for own in labels]
    Path(folder).mkdir(exist_ok=True)
    return lb.Training(
        ["a", "b"], examples, examples[:1], Path(folder), 0, True, progress, lambda _: np.array([0.5, 0.1])
    )


def test_a_job_that_resumes_ends_with_the_same_weights(monkeypatch):
    monkeypatch.setattr(_fitting, "_WORK_FOR_A_SAVE", 0)
    train, steps = (
        yolo_trainers.load(Context("cpu", 2, "float32", None, print), "yolov5n", epochs=4, batch=2, size=64),
        [],
    )

    def weights(*arguments):
        torch.manual_seed(0)
        return torch.load(train(job(*arguments)).parameters["weights"], weights_only=False)["model"].state_dict()

    with pytest.raises(ZeroDivisionError):
        weights("broken", lambda done, total: 1 / (done - 6))
    resumed, whole = weights("broken", lambda done, total: steps.append(done)), weights("whole")
    assert steps == [5, 6, 7, 8] and all(torch.equal(resumed[key], whole[key]) for key in whole)


def test_images_are_drawn_by_how_rare_and_how_poorly_found_their_classes_are():
    weights = _fitting.image_weights(job("folder"), np.array([0.5, 0.0]))
    np.testing.assert_allclose(weights, np.array([0.25 / 3, 1, 0.5 / 3, 0]) / 1.25, atol=1e-9)


def test_yolov7_tiny_has_the_parameters_of_the_original_before_its_head(monkeypatch):
    _ultralytics.library(Context("cpu", 1, "float32", None, print))
    from ultralytics.nn import modules, tasks

    monkeypatch.setattr(modules.Conv, "default_act", modules.Conv.default_act)
    network = tasks.DetectionModel(_yolov7.definition(), verbose=False)
    # The original reports 6,228,762 for 80 classes, of which its head has 230,906.
    assert sum(each.numel() for each in network.model[:-1].parameters()) == 6_228_762 - 230_906
    assert network.stride.tolist() == [8, 16, 32] and isinstance(network.model[0].act, torch.nn.LeakyReLU)


def constant_export(rows):
    from onnx import TensorProto, helper, numpy_helper, save

    node = helper.make_node("Constant", [], ["output"], value=numpy_helper.from_array(np.float32(rows)))
    given, output = (
        helper.make_tensor_value_info(*each)
        for each in (("images", TensorProto.FLOAT, [1, 3, 64, 64]), ("output", TensorProto.FLOAT, None))
    )
    graph = helper.make_graph([node], "constant", [given], [output])
    save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), "model.onnx")
    return "onnx:weights=model.onnx"


@pytest.mark.parametrize(
    "rows",
    [[[[20, 32, 20, 16, 0.5, 0, 0.8], [21, 32, 20, 16, 0.4, 0, 0.8]]], [[0, 10, 24, 30, 40, 1, 0.4]]],
    ids=["raw", "end2end"],
)
def test_onnx_reads_both_outputs_and_undoes_the_letterbox(rows):
    found = bundled(f"{constant_export(rows)},classes=cat,dog")(np.zeros((320, 640, 3), np.uint8))
    assert (found.xyxy.tolist(), found.labels, found.scores.tolist()) == (
        [[100, 80, 300, 240]],
        ["dog"],
        [pytest.approx(0.4)],
    )
    with pytest.raises(ValueError, match="classes"):
        bundled("onnx:weights=model.onnx,classes=cat")


def test_onnx_prepares_the_pixels_as_ultralytics_does():
    model = _ultralytics.library(Context("cpu", 1, "float32", None, print)).YOLO("yolov5n.yaml")
    image = demo.PHOTOS["coffee"].load()
    for module in model.model.modules():  # so that an untrained network's output depends on the pixels
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    model.model.train()(torch.tensor(image[:384, :384]).permute(2, 0, 1)[None] / 255)
    file = model.export(format="onnx", imgsz=96, simplify=False)
    [theirs] = type(model)(file).predict(image[..., ::-1].copy(), conf=0.001, imgsz=96, verbose=False)
    ours = bundled(f"onnx:weights={file}")(image)
    assert ours.labels[0] == theirs.names[int(theirs.boxes.cls[0])]
    np.testing.assert_allclose([*ours.xyxy[0], ours.scores[0]], theirs.boxes.data[0, :5], rtol=1e-3, atol=1e-4)
