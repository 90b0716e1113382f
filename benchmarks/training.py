"""lowbench's training loop beside Ultralytics' own trainer, on the same images and settings.

python benchmarks/training.py BDD100K_FOLDER [--epochs 40]

Both learn YOLOv5n from scratch and validate after each epoch. Both are then scored on the split val.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from scoring import command, seconds

import lowbench as lb

THEIRS = """
import sys, ultralytics
ultralytics.YOLO("yolov5n.yaml").train(
    data="copy/data.yaml", epochs=int(sys.argv[1]), batch=8, nbs=8, weight_decay=5e-4 / 8, imgsz=160, optimizer="SGD",
    lr0=0.01, pretrained=False, plots=False, device="cpu", save_dir="theirs",
)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--epochs", default="40")
    arguments = parser.parse_args()
    source = arguments.dataset.absolute()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ |= {"LOWBENCH_HOME": f"{folder}/home", "YOLO_CONFIG_DIR": folder, "YOLO_OFFLINE": "true"}
        lb.add_dataset("data", source, quiet=True)
        mix = lb.mix("data", size=160, ratios="D70N30", quiet=True)[0]
        lb.export_dataset("data", "copy", mix=mix.name, format="yolo", quiet=True)
        trainer = f"ultralytics:model=yolov5n,epochs={arguments.epochs},batch=8,size=160,weighting=false"
        ours = seconds(
            command("train", "-d", "data", "--mix", mix.name, "--trainer", trainer, "--name=ours", "--device=cpu")
        )
        theirs = seconds(
            lambda: subprocess.run([sys.executable, "-c", THEIRS, arguments.epochs], check=True, capture_output=True)
        )
        detectors = ["ours", "yolo:weights=theirs/weights/best.pt"]
        scores = [each.metrics["ap50"] for each in lb.run("data", detectors=detectors, only_classes="car", quiet=True)]
        print(
            f"lowbench {ours:.0f} s, AP50 of cars {scores[0]:.3f}; "
            f"Ultralytics {theirs:.0f} s, {scores[1]:.3f}; {theirs / ours:.2f}×"
        )


if __name__ == "__main__":
    main()
