"""What every figure has in common. Importing this imports Matplotlib."""

import io
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart, with grey in place of black and yellow last.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#808080", "#c9bd1e")
MARKERS = "os^Dv<>P"

# Names are never read as maths, the same input gives the same bytes, and journals refuse Type 3 fonts.
_SETTINGS: dict[Any, object] = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.hashsalt": "lowbench",
    "pdf.fonttype": 42,
    "font.size": 9,
}


def settings() -> AbstractContextManager[None]:
    return matplotlib.rc_context(_SETTINGS)


def content(figure: Figure, file_format: str) -> bytes:
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(file_format)
    figure.savefig(buffer := io.BytesIO(), format=file_format, metadata=undated, bbox_inches="tight", dpi=150)
    return buffer.getvalue()
