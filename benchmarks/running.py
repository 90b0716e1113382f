"""`lowbench run` with DETR, beside the plain transformers loop, each from a cold process.

python benchmarks/running.py EXDARK_FOLDER [--images 60]
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from scoring import command, seconds

import lowbench as lb

PLAIN_LOOP = """
import sys, torch, transformers
from PIL import Image
processor = transformers.AutoImageProcessor.from_pretrained("facebook/detr-resnet-50")
model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
for path in sys.argv[1:]:
    image = Image.open(path).convert("RGB")
    with torch.inference_mode():
        outputs = model(**processor(images=image, return_tensors="pt"))
    processor.post_process_object_detection(outputs, threshold=0.001, target_sizes=[image.size[::-1]])
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exdark", type=Path)
    parser.add_argument("--images", type=int, default=60)
    arguments = parser.parse_args()
    exdark = arguments.exdark.absolute()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["LOWBENCH_HOME"] = folder
        print(f"--help           {seconds(command('--help'), 5):6.2f} s")
        print(f"the demo         {seconds(command('run', '--device=cpu')):6.2f} s")
        print(f"data add         {seconds(command('data', 'add', 'exdark', str(exdark), '--partial')):6.2f} s")
        run = command("run", "-d", "exdark", "--detector=detr-r50", "--device=cpu", f"--limit={arguments.images}")
        ours, again = seconds(run), seconds(run, 3)
        stems = {Path(row["image_id"]).stem for row in json.loads(lb.export_run(lb.list_runs()[-1].run))}
        files = [path for path in exdark.rglob("*") if path.stem in stems and path.suffix != ".txt"]
        plain = seconds(
            lambda: subprocess.run([sys.executable, "-c", PLAIN_LOOP, *files], check=True, capture_output=True)
        )
        print(f"DETR, {len(files)} images  {ours:6.2f} s   plain loop {plain:.2f} s   {plain / ours:.2f}×")
        print(f"the same again   {again:6.2f} s")


if __name__ == "__main__":
    main()
