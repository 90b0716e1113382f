"""Types that scoring produces and the store keeps."""

from typing import Literal

Task = Literal["detection", "proposal", "classification"]
Verdict = Literal["better", "worse", "unclear"]
Metrics = dict[str, float | None]
Curves = dict[str, dict[str, list[float | None]]]
"""Under `iou` and `boxes`, columns of equal length: that quantity, and each metric."""
