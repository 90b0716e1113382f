"""The study of features as files, with its pictures."""

import itertools
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from lowbench.reports import canvas, feature_tables, study_files
from lowbench.studies import probing
from lowbench.studies.findings import FeatureStudy
from lowbench.studies.probing import Seen

_EXAMPLES = 3


def files(
    study: FeatureStudy,
    seen: Sequence[Seen],
    places: Mapping[str | None, np.ndarray],
    attributes: Mapping[str, list[str]],
) -> dict[str, bytes]:
    with canvas.settings():
        figures = {"tsne": _embedding(study, seen, places, attributes), "activation": _maps(study, seen)}
        pictures = {
            f"{name}.{kind}": canvas.content(figure, kind)
            for name, figure in figures.items()
            for kind in ("png", "pdf")
        }
    return study_files.report(feature_tables.of_study(study), [], pictures)


def _embedding(
    study: FeatureStudy,
    seen: Sequence[Seen],
    places: Mapping[str | None, np.ndarray],
    attributes: Mapping[str, list[str]],
) -> Figure:
    def values(attribute: str) -> list[str | None]:
        return [each.sample.attributes.get(attribute) for each in seen]

    titles = {"source": "Bright or dark", "light": "Type of light", "place": "Indoor or outdoor"}
    panels: list[tuple[str, str | None, list[str | None], list[str]]] = [
        ("Class", None, [each.sample.label for each in seen], study.classes)
    ]
    panels += [(title, None, values(name), attributes[name]) for name, title in titles.items() if name in attributes]
    panels += [(f"Bright or dark, {name}", name, values("source"), attributes["source"]) for name in places if name]
    rows = -(-len(panels) // 2)
    figure = Figure(figsize=(11, 3.9 * rows + 0.6), layout="constrained")
    for number, (title, enhancer, own, order) in enumerate(panels, 1):
        _scatter(figure.add_subplot(rows, 2, number), title, places[enhancer], own, order)
    figure.suptitle(
        f"How {study.model} arranges {len(seen):,} images (t-SNE)\n"
        "Each mark is an image. Marks lie close where the features are alike; the axes have no meaning."
    )
    return figure


def _scatter(axes: Axes, title: str, places: np.ndarray, values: Sequence[str | None], order: Sequence[str]) -> None:
    column, size = np.array([value or "" for value in values]), float(np.clip(5000 / len(values), 4, 24))
    x, y = places.T
    if (column == "").any():
        axes.scatter(x[column == ""], y[column == ""], s=size, c="#dddddd", linewidths=0, label="not labelled")
    for number, value in enumerate(value for value in order if (column == value).any()):
        colour = canvas.COLOURS[number % len(canvas.COLOURS)]
        marker = canvas.MARKERS[(number + number // len(canvas.COLOURS)) % len(canvas.MARKERS)]
        axes.scatter(
            x[column == value],
            y[column == value],
            s=size,
            c=colour,
            marker=marker,
            linewidths=0,
            alpha=0.85,
            label=value,
        )
    axes.set(title=title, xticks=[], yticks=[])
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, markerscale=(30 / size) ** 0.5)


def _maps(study: FeatureStudy, seen: Sequence[Seen]) -> Figure:
    """The first of each kind in the seeded order, one class after the other, so that none is chosen for its looks."""
    figure = Figure(figsize=(13, 8.6), layout="constrained")
    kinds = itertools.product(("dark", "bright"), (True, False))
    for row, (source, is_right) in zip(figure.subfigures(4, 1, squeeze=False)[:, 0], kinds, strict=True):
        fitting = [each for each in seen if (each.sample.attributes["source"], each.is_right) == (source, is_right)]
        by_class = ([each for each in fitting if each.sample.label == name] for name in study.classes)
        shown = list(filter(None, itertools.chain(*itertools.zip_longest(*by_class))))[:_EXAMPLES]
        title = f"{source.capitalize()} images, {'right' if is_right else 'wrong'} answers"
        row.suptitle(f"{title}: {len(shown)} of {len(fitting):,}", x=0, ha="left", weight="bold")
        grid = row.subplots(1, 2 * _EXAMPLES)
        for axes in grid:
            axes.set_axis_off()
        for plain, laid_over, each in zip(grid[::2], grid[1::2], shown, strict=False):
            heat = probing.spread_over(each.activation, each.image)
            colours = matplotlib.colormaps["inferno"]((heat - heat.min()) / max(float(np.ptp(heat)), 1e-9))[..., :3]
            plain.imshow(each.image)
            laid_over.imshow(0.65 * colours + 0.35 * (each.image.mean(axis=2, keepdims=True) / 255) ** 0.5)
            plain.set_title(f"{each.sample.label}" + f", taken for {each.answer}" * (not is_right))
            laid_over.set_title("" if np.isnan(each.ratio) else f"lights / objects: {each.ratio:.2f}")
            for axes, (left, top, right, bottom) in itertools.product((plain, laid_over), each.boxes):
                axes.add_patch(
                    Rectangle((left, top), right - left, bottom - top, fill=False, edgecolor="#56e9e9", linewidth=0.9)
                )
    figure.suptitle(
        f"Where {study.model} looks\nBeside each image is the last layer's strongest response at each place: "
        "yellow is high and black is low. Boxes mark the objects of the true class.\n"
        "Lights / objects is the response on the brightest 1% of the pixels, over that inside the boxes."
    )
    return figure
