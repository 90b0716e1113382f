"""Each bundled detector against its own library's predictions, on weights made here."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lowbench as lb
from helpers import NETWORK_TRAP, cli, run, write
from lowbench.data import demo
from lowbench_plugins import _hub, _rcnn


@pytest.fixture
def photo(tmp_path):
    """A colourful, non-square picture, added as the one-image dataset `tiny`."""
    write("tiny/imageclasslist.txt", "2015_00001.png 11 1 1 3")
    write("tiny/2015_00001.png.txt", "People 1 1 50 50")
    Image.fromarray(demo.PHOTOS["garage"].load()).resize((320, 200)).save("tiny/2015_00001.png")
    lb.add_dataset("tiny", "tiny")
    return tmp_path / "tiny/2015_00001.png"


def assert_predicts(detector, xyxy, scores, labels):
    results = run(detectors=detector, enhancers="gamma:gamma=1")
    assert results.failures == []
    assert lb.export_run(results[1].run) == lb.export_run(results[0].run), "an enhancer that changes nothing"
    found = json.loads(lb.export_run(results[0].run))
    assert len(found) == len(scores) > 0
    ours = np.array([[*each["bbox"], 1000 * each["score"]] for each in found])
    ours[:, 2:4] += ours[:, :2]
    theirs = np.column_stack([xyxy, 1000 * np.asarray(scores)])
    # Near-ties may swap places, so each box is looked for among all.
    same_class = np.array([each["category_name"] for each in found])[:, None] == np.array(labels)
    close = (np.abs(ours[:, None] - theirs).max(axis=2) < 0.05) & same_class
    assert close.any(axis=0).mean() > 0.98
    return results[0].definition.stages[-1]


def vary_batch_norms(network, images):
    """An untrained network's signal dies out, and its output would not depend on the picture."""
    import torch

    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        network.train()(images)
    network.eval()


MAKE_YOLO = """
import json, sys, torch, ultralytics
from test_detectors import vary_batch_norms
torch.manual_seed(0)
model = ultralytics.YOLO(sys.argv[1])
vary_batch_norms(model.model, torch.rand(2, 3, 160, 160))
for name, parameter in model.model.model[-1].named_parameters():
    if "cv3" in name and name.endswith("2.bias"):
        parameter.data.fill_(-5)
model.save("made.pt")
[result] = ultralytics.YOLO("made.pt").predict(sys.argv[2], conf=0.001, max_det=300, imgsz=320, verbose=False)
boxes = result.boxes
xyxy = torch.hstack([boxes.xyxy[:, :2], boxes.xyxy[:, 2:].maximum(boxes.xyxy[:, :2])])  # none inside out
json.dump([xyxy.tolist(), boxes.conf.tolist(), [result.names[int(c)] for c in boxes.cls]], open("theirs.json", "w"))
"""


@pytest.mark.parametrize("architecture", ["yolov5n.yaml", "yolo26n.yaml"])
def test_yolo_equals_ultralytics_reading_the_file_and_stays_private(photo, tmp_path, monkeypatch, architecture):
    tests = Path(__file__).parent
    offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(tmp_path / "maker")}
    environment = os.environ | offline | {"PYTHONPATH": os.pathsep.join(map(str, (tests, tests.parent)))}
    subprocess.run([sys.executable, "-c", MAKE_YOLO, architecture, photo], check=True, env=environment)
    settings = write("user/Ultralytics/settings.json", '{"sync": true}')
    monkeypatch.setenv("XDG_CONFIG_HOME", str(settings.parents[1]))
    monkeypatch.setenv("PYTHONPATH", str(write("trap/sitecustomize.py", NETWORK_TRAP).parent))
    Path("made.pt").rename("yolov5s.pt")  # a name that Ultralytics would swap for a download

    identity = assert_predicts("yolo:weights=yolov5s.pt,size=320", *json.loads(Path("theirs.json").read_text()))

    assert identity.settings.items() >= {"min_score": 0.001, "max_boxes": 300}.items()
    assert identity.files == [] and identity.parameters["weights"].startswith("sha256:")
    assert not Path(os.environ["CALL_LOG"]).exists()
    assert [file.read_text() for file in settings.parent.iterdir()] == ['{"sync": true}']


@pytest.mark.parametrize("first", ["", "import ultralytics.utils.events as e; e.events.enabled = True;"])
def test_ultralytics_neither_reports_nor_installs(tmp_path, first):
    script = f"""{first}
import pathlib, types
from lowbench_plugins import _ultralytics
_ultralytics.library(types.SimpleNamespace(scratch=pathlib.Path("scratch").absolute()))
from ultralytics.utils import checks, events
print(events.events.enabled, checks.AUTOINSTALL)"""
    already = {"YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": str(tmp_path)} if first else {}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=os.environ | already)
    assert done.stdout.endswith("False False\n"), done.stderr


def test_faster_rcnn_equals_torchvisions_own_pretrained_path(photo, monkeypatch):
    import torch
    from torchvision.models import detection

    torch.manual_seed(0)
    made = detection.fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None)
    for name, parameter in made.named_parameters():  # damped, or rounding errors would grow from layer to layer
        if name.endswith(("bn3.weight", "bbox_pred.weight", "cls_score.weight")):
            parameter.data *= 0.05
    vary_batch_norms(made.backbone, torch.randn(2, 3, 128, 128))
    state = {name: value for name, value in made.state_dict().items() if "num_batches" not in name}
    torch.save(state, "made.pth")
    published = detection.FasterRCNN_ResNet50_FPN_Weights.COCO_V1
    assert published.url == _rcnn.COCO_WEIGHTS.url
    monkeypatch.setattr(type(published), "get_state_dict", lambda *_, **__: state)
    network = detection.fasterrcnn_resnet50_fpn(weights=published, box_score_thresh=0.001, box_detections_per_img=300)
    with torch.no_grad():
        [theirs] = network.eval()([published.transforms()(Image.open(photo))])
    labels = [published.meta["categories"][index] for index in theirs["labels"]]

    identity = assert_predicts("fasterrcnn:weights=made.pth,eps=0", theirs["boxes"], theirs["scores"], labels)

    assert len(labels) == identity.settings["max_boxes"] == 300
    assert "90 classes" in run(detectors="fasterrcnn:weights=made.pth,classes=cat,dog").failures[0].reason


@pytest.mark.parametrize("family", ["RTDetr", "ConditionalDetr"])
def test_hf_equals_the_transformers_pipeline(photo, family):
    import torch
    import transformers

    torch.manual_seed(0)
    small = {"depths": [1, 1, 1, 1], "hidden_sizes": [16, 32, 64, 128], "embedding_size": 16}
    options = {"encoder_layers": 1, "decoder_layers": 1, "id2label": {0: "person", 1: "car", 2: "kite"}}
    if family == "RTDetr":
        backbone = transformers.RTDetrResNetConfig(**small, out_indices=[2, 3, 4])
        options |= {"encoder_in_channels": [32, 64, 128], "initializer_range": 0.1}
    else:
        backbone = transformers.ResNetConfig(**small, out_indices=[4])
    config = getattr(transformers, f"{family}Config")(backbone_config=backbone, **options)
    network = transformers.AutoModelForObjectDetection.from_config(config).eval()
    processor = getattr(transformers, f"{family}ImageProcessor")(size={"height": 320, "width": 320})
    network.save_pretrained("made"), processor.save_pretrained("made")
    with torch.no_grad():
        outputs = network(**processor(images=Image.open(photo), return_tensors="pt"))
    cap = {} if family == "RTDetr" else {"top_k": 300}
    [theirs] = processor.post_process_object_detection(outputs, threshold=0.001, target_sizes=[(200, 320)], **cap)
    labels = [config.id2label[int(index)] for index in theirs["labels"]]

    identity = assert_predicts("hf:model=made", theirs["boxes"], theirs["scores"], labels)

    assert len(labels) == identity.settings["max_boxes"] == 300
    assert identity.parameters["model"].startswith("sha256:") and identity.labels == ["car", "kite", "person"]


def test_a_hub_file_without_its_published_digest_is_discarded(tmp_path):
    blob = write(hashlib.sha256(b"weights").hexdigest(), "weights")
    link = tmp_path / "model.safetensors"
    link.symlink_to(blob)
    _hub._verify(link)
    blob.write_text("damaged")
    with pytest.raises(lb.NotReady, match="sha256"):
        _hub._verify(link)
    assert not blob.exists()


def test_detr_passes_the_check():
    report = cli("plugins", "check", "detr-r50").stdout
    assert report.count("  ok ") == 4
