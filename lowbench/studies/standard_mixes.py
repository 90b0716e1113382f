"""The five standard mixes of BDD100K's 2018 labels, shipped since a solver's answer can change with its version.

The file has a byte for each training image, in the order of their names. Bit m says that mix m holds it.
"""

import lzma
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lowbench.common import digests
from lowbench.common.errors import LowbenchError
from lowbench.studies import designs

FAMILY = "c518c32f3e47"
"""Of those labels, with the default size, ratios and seed."""
_FILE = Path(__file__).with_name("standard_mixes.xz")
_SHA256 = "c4f9f651fd7887142700a0408e386b795a8087fcbf53c886586fad7ca3abb8ce"


def rows(images: int) -> list[NDArray[np.int64]]:
    if digests.of_file(_FILE) != _SHA256:
        raise LowbenchError(f"{_FILE} is damaged. Install lowbench again.")
    masks = np.frombuffer(lzma.decompress(_FILE.read_bytes()), np.uint8, images)
    return [np.flatnonzero(masks >> mix & 1) for mix in range(len(designs.SHARES))]
