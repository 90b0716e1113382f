"""The images that an enhancer helped and hurt most, as small pictures with their boxes."""

import io

import msgspec
import PIL.Image

from lowbench.common.memo import Memo
from lowbench.plugin.outputs import Image
from lowbench.results.comparisons import Change
from lowbench.store.records import Result

_LONGEST_SIDE = 640

Box = tuple[str, str, list[float]]
"""found, missed or false; the class; and x, y, width and height."""


class Example(msgspec.Struct):
    name: str
    helped: bool
    change: Change
    size: tuple[int, int]
    boxes: list[list[Box]]
    """Before, then after."""
    pictures: list[bytes]
    """Likewise, as JPEG. There is no second one where the enhanced image could not be made."""


def memo(result: Result) -> Memo[list[Example]]:
    return Memo("galleries", (result.run, result.control, result.score_threshold), list[Example])


def small(image: Image) -> bytes:
    picture = PIL.Image.fromarray(image)
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    picture.save(buffer := io.BytesIO(), "JPEG", quality=88)
    return buffer.getvalue()
