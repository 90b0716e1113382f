"""The box of Scalabel's JSON, in which BDD100K's labels and predictions are written."""

import msgspec


class Corners(msgspec.Struct, gc=False):
    x1: float
    y1: float
    x2: float
    y2: float

    def xywh(self) -> tuple[float, float, float, float]:
        """Both corners lie inside the box."""
        return self.x1, self.y1, self.x2 - self.x1 + 1, self.y2 - self.y1 + 1
