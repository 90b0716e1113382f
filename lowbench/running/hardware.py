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

    if torch.cuda.is_available():
        return {f"cuda:{index}": torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())}
    return {"mps": "Apple GPU"} if torch.backends.mps.is_available() else {}


def choose_devices(wanted: str, probe: Callable[[], dict[str, str]], share: int | None = None) -> dict[str, str]:
    """Each with a description of its hardware. `cuda` is every visible GPU, and `auto` that or else the CPU."""
    found = {}
    if wanted != "cpu" and (wanted != "auto" or shutil.which("nvidia-smi")):
        machine = (platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES"), libraries.environment())
        memo = Memo("accelerators", machine, dict[str, str])
        found = memo.get() or memo.put(probe())  # finding none is not trusted to last: drivers get mended
    meant = "cuda" if wanted == "auto" else wanted
    chosen = {
        device: f"{name} with {_processor(share)}" for device, name in found.items() if meant in (device, device[:4])
    }
    if not chosen and wanted not in ("auto", "cpu"):
        raise LowbenchError(unknown("device", wanted, ["auto", "cpu", *found, *(device[:4] for device in found)]))
    return chosen or {"cpu": _processor(share)}


def require_precision(precision: str, device: str) -> None:
    """Emulated, a short precision is slower than float32."""
    flags = _listing()
    if device == "cpu" and (precision == "fp16" or (precision == "bf16" and flags and "bf16" not in flags)):
        raise LowbenchError(f"This processor has no instructions for {precision}. Leave out --precision.")


def _listing() -> str:
    listing = Path("/proc/cpuinfo")
    return listing.read_text("utf-8") if listing.exists() else ""


def _processor(share: int | None) -> str:
    named = re.search(r"model name\s*: (.+)", _listing())
    return f"{named[1] if named else platform.processor() or platform.machine()}, {share or cores()} cores"
