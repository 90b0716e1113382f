"""From an image file to the pixels that plugins see."""

import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL
import PIL.Image
import PIL.ImageFile
import PIL.ImageOps

from lowbench.common import digests
from lowbench.common.errors import LowbenchError
from lowbench.common.reporter import Reporter
from lowbench.data.dataset import ImageFile
from lowbench.data.files import File
from lowbench.plugin.outputs import Image

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
MAX_PIXELS = 80_000_000

# Recognised by content, since files carry the wrong extension. Pillow's other readers are left unused.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF")
_DECODE_ERRORS = (OSError, ValueError, SyntaxError, EOFError, PIL.Image.DecompressionBombError)


def decoding_rule(exif: bool) -> str:
    """Part of every prediction's key. Raise the revision when `decode` gives other pixels for any file."""
    return f"revision 1, pillow {PIL.__version__}, EXIF rotation {'applied' if exif else 'ignored'}"


def decode(content: bytes, exif: bool) -> Image:
    """Height × width × 3, uint8, RGB. Transparency is dropped."""
    PIL.ImageFile.LOAD_TRUNCATED_IMAGES = False  # some libraries turn this on for the whole process
    try:
        picture: PIL.Image.Image = PIL.Image.open(io.BytesIO(content), formats=_FORMATS)
        if picture.width * picture.height > MAX_PIXELS:
            raise ValueError(f"{picture.width}×{picture.height} is over the limit of {MAX_PIXELS:,} pixels")
        if exif:
            picture = PIL.ImageOps.exif_transpose(picture)
        if picture.mode.startswith("I;16"):  # convert() would clip these at 255
            picture = PIL.Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        elif picture.mode in ("I", "F"):
            raise ValueError("32-bit pixels have no fixed range; save it with 8 or 16 bits")
        return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
    except PIL.UnidentifiedImageError as error:
        raise LowbenchError(f"it is not an image in any of the formats {', '.join(_FORMATS)}") from error
    except _DECODE_ERRORS as error:
        raise LowbenchError(str(error)) from error


def load(image: ImageFile, exif: bool) -> Image:
    content = image.file.read()
    if digests.of_bytes(content) != image.sha256:
        raise LowbenchError("the file changed after the dataset was opened")
    return decode(content, exif)


def index(files: Sequence[File], known: dict[File, ImageFile], reporter: Reporter) -> list[ImageFile]:
    """Hash and measure each file, but for those that are `known` and unchanged."""
    new = [file for file in files if file not in known]
    measured = dict(known)
    pool = ThreadPoolExecutor()
    try:
        for done, image in enumerate(pool.map(_measure, new), 1):
            measured[image.file] = image
            reporter.advance("Indexing images", done, len(new))
    finally:
        pool.shutdown(cancel_futures=True)
    return [measured[file] for file in files]


def _measure(file: File) -> ImageFile:
    content = file.read()
    try:
        size = PIL.Image.open(io.BytesIO(content), formats=_FORMATS).size
    except _DECODE_ERRORS:
        size = (0, 0)  # it stays in its split, and `run` and `data check` name it
    return ImageFile(file, digests.of_bytes(content), *size)
