"""The machine that computes: its cores, its accelerators and their names."""

import os
import platform
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from lowbench.common.errors import LowbenchError, unknown
from lowbench.common.machine import cores
from lowbench.common.memo import Memo
from lowbench.plugin import libraries


def accelerators() -> dict[str, str]:
    """Each device's model name. This imports torch, so it is for a worker to call."""
    import torch

    found = {f"cuda:{index}": torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())}
    if found and torch.cuda.is_available():
        return {"cuda": found["cuda:0"]} | found
    return {"mps": "Apple GPU"} if torch.backends.mps.is_available() else {}


def choose_device(wanted: str, probe: Callable[[], dict[str, str]]) -> tuple[str, str]:
    """The device, and a description of the hardware. `auto` is CUDA where there is one, else the CPU."""
    if wanted == "cpu" or (wanted == "auto" and not shutil.which("nvidia-smi")):
        return "cpu", _processor()
    machine = (platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES"), libraries.environment())
    memo = Memo("accelerators", machine, dict[str, str])
    found = memo.get() or memo.put(probe())  # finding none is not trusted to last: drivers get mended
    device = wanted if wanted != "auto" else "cuda" if "cuda" in found else "cpu"
    if device == "cpu":
        return device, _processor()
    if device not in found:
        raise LowbenchError(unknown("device", device, ["auto", "cpu", *found]))
    return device, f"{found[device]} with {_processor()}"


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", listing.read_text() if listing.exists() else "")
    return f"{named[1] if named else platform.processor() or platform.machine()}, {cores()} cores"
