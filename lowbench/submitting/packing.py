"""Turns a stored run into a submission's files."""

import importlib.metadata
import platform
import re
from collections.abc import Sequence

import msgspec
from sqlite_utils import Database

from lowbench.common import digests, privacy
from lowbench.common.errors import LowbenchError
from lowbench.data.dataset import Split
from lowbench.store import runs
from lowbench.store.records import Result
from lowbench.submitting import boxes, manifest as manifests, shortening
from lowbench.submitting.manifest import Credit, Data, Entry, Manifest


def folder_name(result: Result) -> str:
    words = re.findall(r"[a-z0-9]+", privacy.without_folders(f"{result.board.dataset} {result.name}").lower())
    return f"{'-'.join(words)[:60]}-{result.run[:6]}".strip("-")


def files(
    db: Database,
    result: Result,
    control: Result | None,
    split: Split,
    credit: Credit,
    licence: str | None,
    trained_on: Sequence[str],
) -> dict[str, bytes]:
    """`licence` is for the stages that state none, and `trained_on` adds to what the first stage declares."""
    board, names, found = result.board, [sample.name for sample in split.samples], {}

    if private := next((name for name in names if privacy.without_folders(name) != name), None):
        raise LowbenchError(f"The labels name images by paths of this machine, such as {private}. Make those relative.")

    def entry(run: Result, file: str) -> Entry:
        shortest = shortening.shortest(runs.predictions_of(db, run.run), run, split)
        found[file] = boxes.encode(shortest, names, board.task == "proposal")
        if len(found[file]) > manifests.MAX_FILE_BYTES:
            raise LowbenchError(f"The predictions of {run.name} are over {manifests.MAX_FILE_BYTES >> 20} MiB, packed.")
        stages = [msgspec.structs.replace(stage, licence=stage.licence or licence) for stage in run.stages]
        added = trained_on if run is result else ()
        # Of the first stage: a detector behind an enhancer is its control's too.
        stages[0] = msgspec.structs.replace(stages[0], training_data=sorted({*stages[0].training_data, *added}))
        sources = sorted({*run.trained_on, *added})
        digest = digests.of_bytes(found[file])
        made = Entry(run.name, file, digest, stages, sources, run.origin, run.definition, run.timings, run.created)
        return privacy.without_folders(made)

    is_standard = not (board.partial or board.split in split.dataset.listed_splits)
    manifest = Manifest(
        manifests.FORMAT,  # type: ignore[arg-type]
        credit,
        {
            "lowbench": importlib.metadata.version("lowbench"),
            "Python": platform.python_version(),
            "system": f"{platform.system()} {platform.machine()}",
        },
        entry(result, "predictions.jsonl.bz2"),
        entry(control, "control.jsonl.bz2") if control else None,
        Data(
            board.dataset,
            board.split,
            board.split_digest,
            board.classes,
            board.protocol,
            runs.pixels(db, result.run),
            None if is_standard else names,
        ),
    )
    content = msgspec.json.format(msgspec.json.encode(manifest), indent=1) + b"\n"
    manifests.require_sound(msgspec.json.decode(content, type=Manifest))
    return {manifests.NAME: content} | found
