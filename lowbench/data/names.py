"""Finds an image by any of the names that other tools give it."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif")

T = TypeVar("T")


def stem(name: str) -> str:
    """What identifies an image across copies that change its extension, its letter case or its slashes."""
    plain = unicodedata.normalize("NFC", name).strip().replace("\\", "/").casefold()
    while plain.endswith(IMAGE_SUFFIXES):  # some tools add their own extension to the old one
        plain = plain.rpartition(".")[0]
    return plain


def last_part(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def place_finder(names: Sequence[str]) -> Callable[[str], int | None]:
    """Finds a name's place among `names`. An exact match wins over one by stem."""
    places = {spelling(name): at for spelling in (stem, str) for at, name in enumerate(names)}
    return lambda name: places.get(name, places.get(stem(name)))


class NameIndex(Generic[T]):
    def __init__(self, named: Iterable[tuple[str, T]]) -> None:
        self._by_ending: dict[str, list[tuple[str, T]]] = defaultdict(list)
        for name, value in named:
            for ending in _endings(name):
                self._by_ending[ending].append((name, value))

    def find(self, name: str) -> list[T]:
        """Those whose path shares the longest ending with `name`. The extension only breaks ties."""
        found = next((self._by_ending[each] for each in _endings(name) if each in self._by_ending), [])
        if len(found) > 1:
            file = last_part(name)
            found = [each for each in found if each[0].endswith(file)] or found
        return [value for _, value in found]


def _endings(name: str) -> Iterator[str]:
    parts = stem(name).split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))
