"""How scores are named and written, the same on the terminal and on the site."""

from lowbench.store.records import Result

METRIC_NAMES = {
    "ap": "AP50:95",
    "ap50": "AP50",
    "ap75": "AP75",
    "ap_small": "AP small",
    "ap_medium": "AP medium",
    "ap_large": "AP large",
    "ar1": "AR1",
    "ar10": "AR10",
    "ar100": "AR100",
    "ar_small": "AR small",
    "ar_medium": "AR medium",
    "ar_large": "AR large",
    "detection_rate": "Detection rate",
    "hits_per_proposal": "Hits per proposal",
}
# For each task. The first ranks a board.
HEADLINE_METRICS = {"detection": ("ap", "ap50", "ap75", "ar100"), "proposal": ("detection_rate", "hits_per_proposal")}
SLICE_METRIC = {"detection": "ap50", "proposal": "detection_rate"}

PROTOCOLS = {
    "coco": "COCO protocol: 101-point AP over IoU 0.50 to 0.95, at most 100 boxes for each image and class",
    "iou70-top1000": "Objects found at IoU 0.7 by the 1,000 best boxes of each image, whatever their class",
}
DEMO_NOTICE = (
    "Demo data: six photographs, darkened by simulation, with model-labelled boxes. "
    "It shows that things work, and supports no conclusion about any model."
)
NOISE_NOTICE = "Differences carry no interval: on few images or objects, they are mostly noise."


def percent(value: float | None) -> str:
    return "n/a" if value is None else f"{100 * value:.1f}"


def difference(value: float | None, raw: float | None) -> str:
    """In points, or nothing where either side is undefined."""
    if value is None or raw is None:
        return ""
    return f"{100 * (value - raw):+z.1f}".replace("-", "−").replace("+0.0", "±0.0")


def unnamed_notice(result: Result) -> str | None:
    if not result.unnamed_classes:
        return None
    lacks = "never named" if result.definition.stages[-1].labels is None else "cannot name"
    return (
        f"{result.stages[-1].label} {lacks} {', '.join(result.unnamed_classes)}. "
        "Where such a class has objects, it scores 0."
    )
