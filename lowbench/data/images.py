"""From an image file to the pixels that plugins see."""

import contextlib
import functools
import importlib.metadata
import io
import re
import struct
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL
import PIL.Image
import PIL.ImageFile
import PIL.ImageStat

from lowbench.common import digests, folders, impostors
from lowbench.common.errors import Changed, LowbenchError
from lowbench.common.reporter import Reporter
from lowbench.data import likeness
from lowbench.data.dataset import USUAL_SPLITS, ImageFile, split_name
from lowbench.data.files import File, Tree, the_one
from lowbench.data.names import IMAGE_SUFFIXES, NameIndex, stem
from lowbench.plugin.outputs import Image

MAX_PIXELS = 80_000_000
MAX_IMAGE_BYTES = 512 << 20
WRITERS: dict[str, dict[str, Any]] = {
    ".png": {"format": "PNG", "compress_level": 1},
    **{suffix: {"format": "JPEG", "quality": 95, "subsampling": 0} for suffix in (".jpg", ".jpeg")},
    **{suffix: {"format": "TIFF"} for suffix in (".tif", ".tiff")},
    ".webp": {"format": "WEBP", "lossless": True},
    ".bmp": {"format": "BMP"},
}

# Recognised by content, since files carry the wrong extension. Pillow's other readers are left unused.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF")
_OPENCV_WHEELS = [f"opencv{contrib}-python{headless}" for contrib in ("", "-contrib") for headless in ("", "-headless")]
_ORIENTATION = 0x0112
_TURNS = {
    number: PIL.Image.Transpose[name]
    for number, name in enumerate(
        ["FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90"], 2
    )
}
_ROUGH_SIDE = 64
_DECODE_ERRORS = (OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error, PIL.Image.DecompressionBombError)


@functools.cache
def decoding_rule(exif: bool) -> str:
    """Part of every prediction's key. Raise the revision when `decode` gives other pixels for any file."""
    installed = (each.version for name in _OPENCV_WHEELS for each in importlib.metadata.distributions(name=name))
    opencv = next(installed, "unknown")
    return f"revision 1, pillow {PIL.__version__}, opencv {opencv}, EXIF rotation {'applied' if exif else 'ignored'}"


def decode(content: bytes, exif: bool, rough: bool = False) -> Image:
    """Height × width × 3, uint8, RGB. Transparency is dropped. `rough` lets a JPEG decode smaller."""
    PIL.ImageFile.LOAD_TRUNCATED_IMAGES = False  # some libraries turn this on for the whole process
    try:
        picture = _opened(content)
        if picture.width * picture.height > MAX_PIXELS:
            raise ValueError(f"{picture.width}×{picture.height} is over the limit of {MAX_PIXELS:,} pixels")
        if rough:
            picture.draft(None, (_ROUGH_SIDE, _ROUGH_SIDE))
        if exif and (turn := _TURNS.get(_orientation(picture))) is not None:
            picture = picture.transpose(turn)
        if picture.mode.startswith("I;16"):  # convert() would clip these at 255
            picture = PIL.Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        elif picture.mode in ("I", "F"):
            raise ValueError("32-bit pixels have no fixed range; save it with 8 or 16 bits")
        return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
    except _DECODE_ERRORS as error:
        raise LowbenchError(str(error)) from error


def _opened(content: bytes) -> PIL.Image.Image:
    """Not by `PIL.Image.open`, which Ultralytics replaces with one that tries to install a package for a bad file."""
    PIL.Image.init()
    for name in _FORMATS:
        reader, accepts = PIL.Image.OPEN[name]
        if accepts and accepts(content[:16]) is True:
            return reader(io.BytesIO(content), "")
    if fault := impostors.of_content(content):
        raise LowbenchError(f"it is {fault}")
    raise LowbenchError(f"it is not an image in any of the formats {', '.join(_FORMATS)}")


def load(image: ImageFile, exif: bool) -> Image:
    content = _content_of(image)
    if image.is_plain_jpeg and (image.orientation == 1 or not exif):
        import cv2

        # The same libjpeg-turbo without two copies. It would not notice a truncated file, but indexing has.
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
        if pixels is not None:
            return np.asarray(pixels, np.uint8)
    return decode(content, exif)


def _content_of(image: ImageFile) -> bytes:
    try:
        content = image.file.read()
    except LowbenchError as error:
        raise Changed(str(error)) from error
    if digests.of_bytes(content) != image.sha256:
        raise Changed(f"{image.file} changed after the dataset was opened")
    return content


def read(image: ImageFile | Path, exif: bool, name: str) -> Image:
    """Pixels that may be written to. An error names the image."""
    try:
        return np.array(decode(image.read_bytes(), exif) if isinstance(image, Path) else load(image, exif))
    except LowbenchError as error:
        raise type(error)(f"{name} cannot be read: {error}.") from error
    except FileNotFoundError as error:
        raise Changed(f"{name} is not at {image}.") from error


def load_like(image: ImageFile, other: Image, exif: bool) -> Image:
    """An image that takes the place of `other`, so that the same boxes must fit it."""
    pixels = load(image, exif)
    if pixels.shape != other.shape:
        found, wanted = (f"{each.shape[1]}×{each.shape[0]}" for each in (pixels, other))
        raise LowbenchError(f"{image.file} is {found}, but the dataset's image is {wanted}")
    return pixels


def encode(image: Image, suffix: str) -> bytes:
    """Losslessly, unless the extension is JPEG's."""
    PIL.Image.fromarray(image).save(buffer := io.BytesIO(), **WRITERS[suffix.lower()])
    return buffer.getvalue()


def save(image: Image, path: Path) -> None:
    with folders.replacing(path) as file:
        file.write(encode(image, path.suffix))


def _orientation(picture: PIL.Image.Image) -> int:
    """As EXIF or XMP has it, and 1 where that is damaged. Pillow turns a TIFF by itself."""
    # Asked for a PNG's EXIF that is not in its header, Pillow would decode all the pixels.
    if picture.format == "TIFF" or not any(re.search("exif|xmp", str(key)) for key in picture.info):
        return 1
    with contextlib.suppress(Exception):
        if (found := picture.getexif().get(_ORIENTATION)) in _TURNS:
            return int(found)
    return 1


def plain_suffix(content: bytes) -> str | None:
    """The extension of a file that every tool decodes to the same pixels, or None."""
    with _opened(content) as picture:
        is_plain = picture.mode in ("RGB", "L") and _orientation(picture) == 1
        return {"JPEG": ".jpg", "PNG": ".png"}.get(picture.format or "") if is_plain else None


class Wanted(NamedTuple):
    name: str
    split: str
    near: str = ""
    """The folder of the labels."""


class Pictures:
    """The images of a tree. Each is hashed and measured when it is asked for, unless it is `known`."""

    def __init__(self, tree: Tree, known: dict[File, ImageFile], reporter: Reporter) -> None:
        self._tree, self._known, self.reporter = tree, known, reporter

    def measure(self, files: Sequence[File]) -> list[ImageFile]:
        new = list(dict.fromkeys(file for file in files if file not in self._known))
        for image in self.reporter.each("Indexing images", measure, new):
            self._known[image.file] = image
        return [self._known[file] for file in files]

    def locate(self, wanted: Sequence[Wanted], rivals: Sequence[Wanted] = ()) -> list[ImageFile | None]:
        """Of namesakes, those beside the labels or in the split's folder come first. `rivals` are not wanted,
        but a file that fits one of them better is theirs."""
        number, wanted, candidates = len(wanted), [*wanted, *rivals], []
        for each in wanted:
            found = self._index.find(each.name) if each.name else []
            if len(found) > 1:
                found = [file for file in found if str(Path(str(file)).parent) == each.near] or found
                found = [file for file in found if _in_folder_of(each.split, file)] or found
            candidates.append(found)
        # Where an image is missing, its namesake from another folder must not be taken for it.
        claims = defaultdict(list)
        for index, found in enumerate(candidates):
            if found:
                claims[found[0]].append(index)
        for file, claimants in claims.items():
            for index in _losers(file, {index: wanted[index] for index in claimants}) if claimants[1:] else ():
                candidates[index] = []
        del candidates[number:]
        self.measure([file for found in candidates for file in found])
        return [self.the_one(found) for found in candidates]

    def the_one(self, copies: Sequence[File]) -> ImageFile | None:
        measured = [(file, self._known[file]) for file in copies]
        return the_one(measured, lambda image: image.sha256) if copies else None

    @property
    def files(self) -> list[File]:
        return [file for file in self._tree.files if file.name.lower().endswith(IMAGE_SUFFIXES)]

    @functools.cached_property
    def _index(self) -> NameIndex[File]:
        return NameIndex((str(file), file) for file in self.files)


def _in_folder_of(split: str, file: File) -> bool:
    return split in map(split_name, str(file).replace("\\", "/").split("/")[-4:-1])


def _losers(file: File, claims: dict[int, Wanted]) -> list[int]:
    def fit(each: Wanted) -> tuple[bool, bool, bool]:
        is_usual = each.split in USUAL_SPLITS  # other splits tend to be parts of these
        same_stem = f"/{stem(str(file))}".endswith(f"/{stem(each.name)}")
        return same_stem, each.name.endswith(file.name), not is_usual or _in_folder_of(each.split, file)

    best = max(map(fit, claims.values()))
    return [index for index, each in claims.items() if fit(each) < best]


def measure(file: File) -> ImageFile:
    file.require_within(MAX_IMAGE_BYTES, "an image")
    content = file.read()
    try:
        picture = _opened(content)
        rough = decode(content, exif=False, rough=True)
    except (LowbenchError, *_DECODE_ERRORS):
        return ImageFile(file, digests.of_bytes(content), 0, 0)  # `run` and `data check` name it
    grey = PIL.Image.fromarray(rough).convert("L")
    return ImageFile(
        file,
        digests.of_bytes(content),
        *picture.size,
        _orientation(picture),
        PIL.ImageStat.Stat(grey).mean[0],
        likeness.fingerprint(grey),
        picture.format == "JPEG" and picture.mode in ("RGB", "L"),
    )
