"""Working at a smaller size."""

from typing import Any, TypeVar, cast

from numpy.typing import NDArray

Array = TypeVar("Array", bound=NDArray[Any])


def require_max_side(max_side: int) -> None:
    if not 32 <= max_side <= 4096:
        raise ValueError("max_side must be from 32 to 4096 pixels")


def within(image: Array, max_side: int) -> Array:
    """The image, scaled down where its longest side is over the limit."""
    import cv2

    scale = max_side / max(image.shape[:2])
    size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
    return image if scale >= 1 else cast(Array, cv2.resize(image, size, interpolation=cv2.INTER_AREA))
