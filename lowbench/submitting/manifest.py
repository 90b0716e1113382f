"""A submission's manifest. It comes from strangers, so all of it is checked, and none of it is a score."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from lowbench.common import digests
from lowbench.common.errors import LowbenchError
from lowbench.data import files
from lowbench.scoring.protocols import PROTOCOLS
from lowbench.store.records import Definition, Origin, Stage, Timing

FORMAT = 1
NAME = "manifest.json"
MAX_MANIFEST_BYTES = 16 << 20
MAX_FILE_BYTES = 100 << 20

_LONGEST_TEXT = 1000
_Line = Annotated[str, msgspec.Meta(min_length=1, max_length=_LONGEST_TEXT)]
_Digest = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]


class Credit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    authors: Annotated[list[_Line], msgspec.Meta(max_length=100)]
    links: Annotated[list[_Line], msgspec.Meta(max_length=20)]


class Data(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    dataset: _Line
    split: _Line
    digest: _Digest
    """Of the split's image names and labels."""
    classes: Annotated[list[_Line], msgspec.Meta(min_length=1)]
    protocol: str
    pixels: _Digest | None
    """Of the image files, which the labels cannot vouch for. None for predictions that were made elsewhere."""
    images: list[_Line] | None = None
    """Of a split that is not a standard one."""


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: _Line
    file: _Line
    sha256: _Digest
    stages: Annotated[list[Stage], msgspec.Meta(min_length=1, max_length=3)]
    training_data: list[_Line]
    origin: Origin | None
    definition: Definition
    timings: list[Timing]
    created: Annotated[str, msgspec.Meta(pattern=r"^\d{4}-\d\d-\d\d", max_length=40)]


class Manifest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: Literal[1]
    credit: Credit
    environment: dict[_Line, _Line]
    run: Entry
    control: Entry | None
    """The same model on raw images."""
    data: Data

    @property
    def entries(self) -> list[Entry]:
        """The control comes first."""
        return [*filter(None, [self.control]), self.run]

    @property
    def digest(self) -> str:
        return digests.of_value(self)


class _Versioned(msgspec.Struct):
    format: int


def read(folder: Path) -> Manifest:
    """Also checks that each file of predictions is the one that it names."""
    file = files.one(inside(folder, NAME, MAX_MANIFEST_BYTES))
    if (version := file.json(_Versioned).format) != FORMAT:
        raise LowbenchError(f"It has format {version}, and this lowbench reads format {FORMAT}. Upgrade lowbench.")
    manifest: Manifest = file.json(Manifest)
    require_sound(manifest)
    for entry in manifest.entries:
        if not entry.file.endswith(".bz2"):  # nor may it be one that verifying writes
            raise LowbenchError(f"{entry.file!r} must be a .bz2 file in the submission's folder.")
        if digests.of_bytes(inside(folder, entry.file).read_bytes()) != entry.sha256:
            raise LowbenchError(f"{entry.file} does not have the manifest's sha256: it is truncated, or was changed.")
    return manifest


def inside(folder: Path, name: str, most_bytes: int = MAX_FILE_BYTES) -> Path:
    """A plain file in the folder itself."""
    path = folder / name
    if (
        not name.isprintable()
        or set(name) & set("/\\:")
        or name.startswith(".")
        or len(name.encode()) > 255
        or path.is_symlink()
    ):
        raise LowbenchError(f"{name!r} is a path or a link, and may lead outside the submission's folder.")
    if not path.is_file():
        raise LowbenchError(f"{name} is missing.")
    if path.stat().st_size > most_bytes:
        raise LowbenchError(f"{name} is over the limit of {most_bytes >> 20} MiB.")
    return path


def require_sound(manifest: Manifest) -> None:
    """What a schema cannot say."""
    data, run, control = manifest.data, manifest.run, manifest.control
    if data.protocol not in PROTOCOLS or PROTOCOLS[data.protocol].task == "classification":
        raise LowbenchError(f"'{data.protocol[:40]}' is no protocol for detectors or proposers.")
    for entry in manifest.entries:
        kinds = [stage.kind for stage in entry.definition.stages]
        if (
            len(kinds) != len(entry.stages)
            or kinds[-1] not in ("detector", "proposer")
            or not set(kinds[:-1]) <= {"enhancer", "denoiser"}
        ):
            raise LowbenchError(f"The stages of {entry.name} are not those of a pipeline, as its definition has them.")
        if unlicensed := [stage.label for stage in entry.stages if not (stage.licence or "").strip()]:
            raise LowbenchError(f"{unlicensed[0]} states no licence. Give one with `lowbench submit --licence`.")
        if not all(0 <= each.seconds < 1e6 and 0 < each.images < 1e9 for each in entry.timings):
            raise LowbenchError(f"The times of {entry.name} are not those of a run.")
        if any(len(text) > _LONGEST_TEXT for stage in entry.stages for text in (stage.label, stage.licence or "")):
            raise LowbenchError(f"A name or licence in {entry.name} is over {_LONGEST_TEXT:,} characters.")
    if run.stages[1:] and not (
        control and control.definition == msgspec.structs.replace(run.definition, stages=run.definition.stages[-1:])
    ):
        raise LowbenchError(f"{run.name} needs its raw control: the same model and settings, with no stage before it.")
    if control and (control.stages[1:] or control.name == run.name):
        raise LowbenchError(f"The control must be another run, on raw images. {control.name} is not.")
