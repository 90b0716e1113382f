"""How scores are named and written, the same on the terminal and on the site."""

from lowbench.store.records import ELSEWHERE, Interval, Result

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
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "detection_rate": "Detection rate",
    "hits_per_proposal": "Hits per proposal",
    "proposals_per_image": "Proposals per image",
    "hits_per_image": "Hits per image",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "true_negative_rate": "True-negative rate",
    "psnr": "PSNR (dB)",
    "ssim": "SSIM",
}
AT_THRESHOLD = ("precision", "recall", "f1", "true_negative_rate")
FIDELITY = ("psnr", "ssim")
PROPOSAL_COUNTS = ("hits_per_proposal", "proposals_per_image", "hits_per_image")
# These are quoted as they are, and all others in percent.
_DECIMALS = {"psnr": 1, "ssim": 3, "hits_per_proposal": 5, "proposals_per_image": 1, "hits_per_image": 2}

DEMO_NOTICE = (
    "Demo data: six photographs, darkened by simulation, with model-labelled boxes. "
    "It shows that things work, and supports no conclusion about any model."
)
NOISE_NOTICE = "Whether a difference is more than noise, `lowbench compare` tells."


def percent(value: float | None) -> str:
    return "n/a" if value is None else f"{100 * value:.1f}"


def points(value: float | None) -> str:
    return "n/a" if value is None else _signed(100 * value, 1)


def shown(metric: str, value: float | None) -> str:
    return percent(value) if value is None or metric not in _DECIMALS else f"{value:.{_DECIMALS[metric]}f}"


def quoted(metric: str, value: float | None) -> float | None:
    """In the unit that `shown` uses, with more digits."""
    return None if value is None else round(value if metric in _DECIMALS else 100 * value, 6) + 0.0


def difference(metric: str, value: float | None, raw: float | None) -> str:
    """Nothing where either side is undefined."""
    if value is None or raw is None:
        return ""
    return _signed(value - raw, _DECIMALS[metric]) if metric in _DECIMALS else points(value - raw)


def interval(found: Interval | None) -> str:
    return f"{percent(found.low)}–{percent(found.high)}" if found else ""


def seconds(value: float) -> str:
    return f"{value:.2f}" if value >= 0.1 else f"{value:.3f}"


def run_name(result: Result) -> str:
    """With the mix and the seed, where the name alone may not tell runs apart."""
    origin = result.origin
    return (
        f"{result.name} ({origin.mix}, seed {origin.seed})"
        if origin and origin.mix and origin.recipe.startswith(ELSEWHERE)
        else result.name
    )


def training_notice(result: Result) -> str | None:
    if not result.trained_on_images:
        return None
    return (
        f"{result.name} was trained on {result.trained_on_images:,} of these {result.images:,} images "
        f"({', '.join(result.trained_on)}), so it is not ranked."
    )


def unnamed_notice(result: Result) -> str | None:
    if not result.unnamed_classes:
        return None
    lacks = "never named" if result.definition.stages[-1].labels is None else "cannot name"
    return (
        f"{result.stages[-1].label} {lacks} {', '.join(result.unnamed_classes)}. "
        "Where such a class has objects, it scores 0."
    )


def _signed(value: float, decimals: int) -> str:
    text = f"{value:+z.{decimals}f}"
    return text.replace("-", "−") if float(text) else f"±{text[1:]}"
