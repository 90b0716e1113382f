"""The rules by which boxes become scores."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from lowbench.common.terms import Task

ANY_AREA = (0.0, 1e10)
SIZES = {"small": (0.0, 32.0**2), "medium": (32.0**2, 96.0**2), "large": (96.0**2, 1e10)}
DEFAULT_RESAMPLES = 1000
DEFAULT_SCORE_THRESHOLD = 0.5


class Rule(IntEnum):
    BEST_FREE = 0
    """COCO: a detection takes the object it overlaps most among those not yet taken."""
    BEST_ONLY = 1
    """PASCAL VOC: it may take only the object it overlaps most, and is a duplicate if that is taken."""


@dataclass(frozen=True)
class Protocol:
    name: str
    description: str
    headline: tuple[str, ...]
    """The metrics that get intervals. The first ranks a board."""
    slice_metric: str
    """The one that is shown where there is room for only one."""
    thresholds: tuple[float, ...]
    task: Task = "detection"
    rule: Rule = Rule.BEST_FREE
    cap: int | None = None
    recall_levels: int = 0
    """At how many even steps precision is read. With 0, AP is the whole area under the curve."""
    by_size: bool = False
    without: tuple[str, ...] = ()
    """Classes that are left out."""


COCO = Protocol(
    "coco",
    "COCO protocol: 101-point AP over IoU 0.50 to 0.95, at most 100 boxes for each image and class",
    ("ap", "ap50", "ap75"),
    "ap50",
    tuple(np.linspace(0.5, 0.95, 10).tolist()),
    cap=100,
    recall_levels=101,
    by_size=True,
)
# BDD100K's evaluator renames classes and makes crowd regions, which its reader does, and then it is COCO's.
BDD100K = replace(
    COCO,
    name="bdd100k",
    description="BDD100K protocol: COCO's, with other persons, other vehicles and trailers as crowd regions",
)
VOC = Protocol(
    "voc",
    "PASCAL VOC protocol: all-point AP at IoU 0.5, any number of boxes",
    ("ap50",),
    "ap50",
    (0.5,),
    rule=Rule.BEST_ONLY,
)
VOC07 = replace(
    VOC,
    name="voc07",
    description="PASCAL VOC 2007 protocol: 11-point AP at IoU 0.5, any number of boxes",
    recall_levels=11,
)
EXDARK10 = replace(
    VOC, name="exdark10", description=f"{VOC.description}, without Cup and Table", without=("Cup", "Table")
)
PROPOSALS = Protocol(
    "proposals",
    "Objects found at IoU 0.7 by the 1,000 best boxes of each image, whatever their class",
    ("detection_rate",),
    "detection_rate",
    (0.7, *(step / 20 for step in range(10, 21) if step != 14)),  # the first is the headline's, the rest the curve's
    task="proposal",
    cap=1000,
)
CLASSIFICATION = Protocol(
    "classification",
    "One class for each image. Balanced accuracy is the mean, over the classes, of the share that is named rightly",
    ("balanced_accuracy", "accuracy"),
    "balanced_accuracy",
    (0.5,),
    task="classification",
)

PROTOCOLS = {each.name: each for each in (COCO, BDD100K, VOC, VOC07, EXDARK10, PROPOSALS, CLASSIFICATION)}
