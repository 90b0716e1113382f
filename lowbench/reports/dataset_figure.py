"""A split's make-up as bar charts."""

from matplotlib.figure import Figure

from lowbench.data.statistics import SplitStatistics
from lowbench.reports import canvas


def draw(title: str, split: SplitStatistics, file_format: str) -> bytes:
    attribute = next(iter(split.slices), "").partition("=")[0]
    values = {name.partition("=")[2]: n for name, n in split.slices.items() if name.startswith(f"{attribute}=")}
    panels = {
        "Images by their number of objects": {
            label: n / max(split.images, 1) for label, n in split.by_number_of_objects().items()
        },
        "Objects by class": split.class_shares,
        f"Images by {attribute}": {value: n / split.images for value, n in values.items()},
    }
    panels = {name: shares for name, shares in panels.items() if shares}
    with canvas.settings():
        figure = Figure(figsize=(11, 1.4 + 0.24 * max(map(len, panels.values()))), layout="constrained")
        for axes, (name, shares) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
            bars = axes.barh(range(len(shares)), [100 * share for share in shares.values()], color=canvas.COLOURS[0])
            axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=8)
            axes.set_yticks(range(len(shares)), list(shares))
            axes.set(title=name, xlabel="%", ylim=(len(shares) - 0.4, -0.6))
            axes.spines[["top", "right"]].set_visible(False)
        figure.suptitle(f"{title}: {split.images:,} images, {split.objects:,} objects")
        return canvas.content(figure, file_format)
