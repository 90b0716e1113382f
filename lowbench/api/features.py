"""What a network's features say about bright and dark images."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from sqlite_utils import Database

import lowbench_plugins
from lowbench.api import leaderboards, opening
from lowbench.api.arguments import PathLike, listed, require_range, require_seed
from lowbench.api.bright_dark import joined_with_classes
from lowbench.api.workers import pool_for
from lowbench.common import digests, folders
from lowbench.common.errors import LowbenchError
from lowbench.common.reporter import Reporter
from lowbench.data import darken, images, loose
from lowbench.data.dataset import ALL, Dataset, Split
from lowbench.data.joining import SOURCE, SOURCES
from lowbench.plugin.training import Features
from lowbench.reports import feature_report, study_files
from lowbench.running import pictures
from lowbench.running.catalog import Catalog
from lowbench.running.classifying import Classifying
from lowbench.store import database, mixes, trained as registry
from lowbench.store.records import TrainedModel
from lowbench.studies import leaks, probing
from lowbench.studies.findings import Attention, FeatureStudy, Probe

_DARKENED = "darkened bright"
_GAMMA = 2.2


def study_features(
    dataset: str,
    bright: str,
    *,
    model: str | None = None,
    backbone: str | None = None,
    enhancers: str | Iterable[str] = (),
    only_classes: str | Iterable[str] = (),
    per_class: int = 100,
    seed: int = 0,
    out: PathLike | None = None,
    plugins: PathLike | Iterable[PathLike] = (),
    device: str = "auto",
    workers: int = 1,
    timeout: float | None = None,
    quiet: bool = False,
) -> FeatureStudy:
    """For a pretrained `backbone`, or a `model` that the bright/dark study trained. The arguments are the command's."""
    require_range("The images of a class", per_class, 1, 1000)
    require_seed(seed)
    if model and backbone:
        raise LowbenchError("Give a --model or a --backbone, and not both.")
    targets = study_files.places(out, "features", dataset)
    with Reporter(quiet, animate=workers > 0) as reporter, database.opened() as db:
        own = registry.named(db, model or "")
        if own and own.task != "classification":
            raise LowbenchError(f"{model} is a detector. Give a classifier that `lowbench study bright-dark` trained.")
        joined, classes = joined_with_classes(
            db, bright, dataset, listed(only_classes) or (own.classes if own else ()), reporter
        )
        if own and (strangers := [name for name in classes if name not in own.classes]):
            raise LowbenchError(f"{model} was not trained on {', '.join(strangers)}.")
        split, pairs = _chosen(db, joined, classes, own, per_class, seed)
        opening.require_images(split)
        stops, darkened = _darkened(split, pairs, seed, reporter)
        with pool_for(device, workers, 0, timeout, reporter)[0] as pool:
            catalog = Catalog(listed(plugins), pool, registry.load(db))
            chosen = catalog.model(
                model or lowbench_plugins.DEFAULT_CLASSIFIER + f":model={backbone}" * bool(backbone), ["classifier"]
            )
            found: dict[str | None, list[Features]] = {}
            usual = own.origin.enhancer if own else None
            for enhancer in dict.fromkeys([None, usual, *listed(enhancers)]):
                enhanced = pictures.Enhanced(enhancer, catalog, pool, reporter)
                both = [enhanced.pictures(each) for each in (split, darkened)]
                found[enhancer] = list(map(Classifying(chosen, pool, reporter).features, both))
        reporter.status("Probing the features")
        probes, told = _probes(found, pairs, seed)
        seen = _looked_at(split, found[usual][0], seed, reporter)
    notes = (
        []
        if found[usual][0].labels
        else ["The backbone names no class, so its answers are those of a cross-validated linear probe."]
    )
    study = FeatureStudy(
        model=str(model or chosen.values["model"]) + f", behind {usual}" * bool(usual),
        dataset=joined.name,
        classes=classes,
        images={source: sum(each.sample.attributes[SOURCE] == source for each in seen) for source in SOURCES},
        stops=stops,
        probes=probes,
        closed_by={name: probing.mean(told[None] - own) for name, own in told.items() if name},
        attention=_attention(seen),
        notes=notes,
    )
    # The main maps, under None, are of the input that the model was trained on.
    titles = {usual: None} | {name: f"after {name}" if name else "on raw images" for name in found if name != usual}
    places = {title: probing.embedding(found[name][0].pooled, seed) for name, title in titles.items()}
    return leaderboards.with_study(study, feature_report.files(study, seen, places, joined.attributes), targets)


def _chosen(
    db: Database, joined: Dataset, classes: list[str], trained: TrainedModel | None, per_class: int, seed: int
) -> tuple[Split, np.ndarray]:
    """Images that the model has not learned from, and rows of them in pairs: one bright and one dark, of one class."""
    split = joined.split(ALL)
    if trained:
        mix = next(each for each in mixes.load(db, trained.dataset) if each.id == trained.origin.mix_id)
        learned, source = (
            {*mix.images, *mix.validation},
            opening.open_dataset(db, trained.dataset, Reporter(quiet=True)),
        )
        split = leaks.unlike(split, [sample for sample in source.samples if sample.name in learned])
    groups = defaultdict(list)
    for row in split.scattered("features", seed):
        if (sample := split.samples[row]).label in classes:
            groups[sample.attributes[SOURCE], sample.label].append(sample)
    samples = [sample for group in groups.values() for sample in group[:per_class]]
    rows = {sample.name: row for row, sample in enumerate(samples)}
    pairs = [
        [rows[sample.name] for sample in pair]
        for name in classes
        for pair in zip(*(groups[source, name][:per_class] for source in SOURCES), strict=False)
    ]
    if len(pairs) < probing.LEAST_IMAGES:
        raise LowbenchError(
            f"It needs {probing.LEAST_IMAGES} bright and as many dark images of the same classes, and has {len(pairs)}."
        )
    return replace(split, samples=samples), np.array(pairs)


def _darkened(split: Split, pairs: np.ndarray, seed: int, reporter: Reporter) -> tuple[float, Split]:
    """The pairs' bright images, at the exposure that gives them the dark ones' median brightness."""
    bright, dark = np.median(np.array([each.image.luma for each in split.samples if each.image])[pairs], axis=0)
    stops = round(max(_GAMMA * float(np.log2(max(bright, 1) / max(dark, 1))), 0) * 2) / 2
    folder, originals = folders.cache() / "darkened", pictures.raw(split)

    def write(row: int) -> Path:
        key = digests.of_value(originals[row].key, stops, seed, digests.of_file(Path(darken.__file__)))
        if not (path := folder / f"{key[:32]}.png").exists():
            images.save(darken.darken(originals[row].image(), stops, np.random.default_rng(int(key, 16))), path)
        return path

    return stops, loose.as_split(list(reporter.each("Darkening", write, pairs[:, 0].tolist())), folder, reporter)


def _probes(
    found: dict[str | None, list[Features]], pairs: np.ndarray, seed: int
) -> tuple[list[Probe], dict[str | None, np.ndarray]]:
    probes, bright_from_dark = [], dict[str | None, np.ndarray]()
    for enhancer, (own, darkened) in found.items():
        sets = {"bright": own.pooled[pairs[:, 0]], "dark": own.pooled[pairs[:, 1]], _DARKENED: darkened.pooled}
        for first, second in (("bright", "dark"), ("bright", _DARKENED), (_DARKENED, "dark")):
            told = probing.told_apart(sets[first], sets[second], seed)
            bright_from_dark.setdefault(enhancer, told)
            probes.append(Probe(first, second, enhancer, len(pairs), probing.accuracy(told)))
    return probes, bright_from_dark


def _looked_at(split: Split, features: Features, seed: int, reporter: Reporter) -> list[probing.Seen]:
    labels, originals = [sample.label for sample in split.samples], pictures.raw(split)
    answers = features.labels or probing.answers(features.pooled, labels, split.photographs, seed).tolist()

    def look(row: int) -> probing.Seen:
        sample, whole = split.samples[row], originals[row].image()
        image = probing.small(whole)
        boxes = probing.boxes_of(sample, split.dataset.classes.index(sample.label or ""), whole.shape[1::-1], image)
        activation = features.activation[row]
        return probing.Seen(
            sample, image, boxes, activation, str(answers[row]), probing.attention(image, activation, boxes)
        )

    return list(reporter.each("Reading the images", look, range(len(labels))))


def _attention(seen: list[probing.Seen]) -> list[Attention]:
    found = []
    for source in SOURCES:
        for name, outcomes in (("all", (True, False)), ("right", (True,)), ("wrong", (False,))):
            ratios = np.array(
                [each.ratio for each in seen if each.sample.attributes[SOURCE] == source and each.is_right in outcomes]
            )
            if len(ratios := ratios[~np.isnan(ratios)]) >= probing.LEAST_IMAGES:
                found.append(Attention(source, name, len(ratios), probing.geometric_mean(ratios)))
    return found
