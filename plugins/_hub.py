"""Finds a model's files in a folder or on the Hugging Face Hub."""

import hashlib
import io
import re
from pathlib import Path
from typing import Any

import lowbench as lb

_WEIGHTS = ("*.safetensors", "pytorch_model*.bin")  # the second only where a model lacks the first


def model_folder(ctx: lb.Context, model: str, revision: str) -> Path:
    """Hub models go through the Hub's own cache, so that its tokens, mirrors and earlier downloads all apply."""
    if (folder := Path(model).expanduser()).is_dir():
        ctx.depends_on(folder)
        return folder
    try:
        files = _snapshot(ctx, model, revision, offline=True)
    except OSError:
        files = []
    try:
        files = files or _snapshot(ctx, model, revision, offline=False)
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise lb.NotReady(f"'{model}' is not a folder, and the Hub did not give it: {reason}") from error
    if not files:
        raise lb.NotReady(f"'{model}' on the Hub lacks the weights or the image processor of a transformers model.")
    for file in files:
        _verify(file)
        ctx.depends_on(file)
    return files[0].parent


def _snapshot(ctx: lb.Context, model: str, revision: str, offline: bool) -> list[Path]:
    """The configuration and the weights, or nothing where either is missing."""
    import huggingface_hub
    from tqdm import tqdm

    class Progress(tqdm):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False})

        def display(self, *arguments: Any, **options: Any) -> None:
            if self.unit == "B" and self.n:
                ctx.progress(f"Downloading {model}", int(self.n), self.total and int(self.total))

    for weights in _WEIGHTS:
        patterns = ["*config.json", "*.index.json", weights]
        folder = Path(
            huggingface_hub.snapshot_download(
                model, revision=revision, allow_patterns=patterns, local_files_only=offline, tqdm_class=Progress
            )
        )
        if all(any(folder.glob(needed)) for needed in (weights, "config.json", "*processor_config.json")):
            return sorted(file for pattern in patterns for file in folder.glob(pattern))
    return []


def _verify(file: Path) -> None:
    """The Hub's cache names each large file by its published sha256, but checks only its size."""
    blob = file.resolve()
    if re.fullmatch(r"[0-9a-f]{64}", blob.name):
        with blob.open("rb") as content:
            intact = hashlib.file_digest(content, "sha256").hexdigest() == blob.name
        if not intact:
            blob.unlink()
            file.unlink(missing_ok=True)
            raise lb.NotReady(f"{file.name} did not have its published sha256 and was discarded. Run again.")
