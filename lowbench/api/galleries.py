"""Draws the galleries of the local view. The few images that they show go through the enhancer again."""

import contextlib
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sqlite_utils import Database

from lowbench.api import opening
from lowbench.api.arguments import PathLike
from lowbench.api.workers import pool_for
from lowbench.common.errors import LowbenchError
from lowbench.common.reporter import Reporter
from lowbench.data import images
from lowbench.data.dataset import Split
from lowbench.results.comparisons import Change
from lowbench.running import grid as grids, pictures, plan, rendering
from lowbench.running.catalog import Catalog
from lowbench.running.pool import Pool
from lowbench.site import gallery
from lowbench.store import runs
from lowbench.store.records import Result

_NEWEST = 20


def draw_missing(db: Database, wanted: Sequence[str], plugins: Sequence[PathLike], quiet: bool) -> None:
    """Of the runs that are named, or else of the newest that have a raw control."""
    results = {each.run: each for each in runs.load(db, brief=True) if each.status != "limited"}
    fitting = [each for each in results.values() if each.control in results and each.board.task == "detection"]
    chosen = [runs.resolve(db, reference) for reference in wanted]
    if not set(chosen) <= {each.run for each in fitting}:
        raise LowbenchError("A gallery needs a detector's run on a whole split, with an enhancer and its raw control.")

    def is_missing(result: Result) -> bool:
        known = gallery.memo(result).get()
        return known is None or (bool(plugins) and not all(example.pictures[1:] for example in known))

    with Reporter(quiet) as reporter, contextlib.ExitStack() as stack:
        pools, splits = dict[int, Pool](), dict[str, Split]()
        for result in [results[run] for run in chosen] or filter(is_missing, fitting[-_NEWEST:]):
            reporter.status(f"Drawing the gallery of {result.name}")
            if (seed := result.definition.seed) not in pools:
                pools[seed] = stack.enter_context(pool_for("auto", 1, seed, None, reporter)[0])
            try:
                split = splits[result.board.id] = splits.get(result.board.id) or opening.split_of(db, result, reporter)
                opening.require_images(split)
                if runs.pixels(db, result.run) not in (None, split.pixels):
                    raise LowbenchError("The images have changed since it was made.")
                examples, shown = _examples(db, results[result.control or ""], result, split)
            except LowbenchError as error:
                if chosen:
                    raise
                reporter.say(f"No gallery of {result.name}: {error}")
                continue
            for example, after in zip(examples, _enhanced(result, shown, plugins, pools[seed]), strict=False):
                example.pictures.append(after)
            gallery.memo(result).put(examples)


def _examples(db: Database, raw: Result, result: Result, split: Split) -> tuple[list[gallery.Example], Split]:
    from lowbench.results import comparing
    from lowbench.scoring import errors

    threshold, classes = result.score_threshold, result.board.classes
    sides = [comparing.evaluation(db, each, split) for each in (raw, result)]
    table = errors.changes(sides[0], sides[1], threshold)
    helped, hurt = errors.extremes(table)
    shown = replace(split, samples=[split.samples[image] for image in helped + hurt])
    outcomes: list[dict[str, tuple[Any, Any]]] = [
        {
            "found": (side.truth, side.found(threshold)),
            "missed": (side.truth, side.matches.counted[0] & ~side.found(threshold)),
            "false": (errors.false_positives(side, threshold), True),
        }
        for side in sides
    ]
    examples = []
    for image, sample, picture in zip(helped + hurt, shown.samples, pictures.raw(shown), strict=True):
        boxes = [
            [
                (kind, classes[own.label[row]], own.xywh[row].round(1).tolist())
                for kind, (own, counted) in side.items()
                for row in np.flatnonzero((own.image == image) & counted)
            ]
            for side in outcomes
        ]
        pixels, change = picture.image(), Change(*table[:, image].tolist())
        size = (pixels.shape[1], pixels.shape[0])
        examples.append(gallery.Example(sample.name, image in helped, change, size, boxes, [gallery.small(pixels)]))
    return examples, shown


def _enhanced(result: Result, shown: Split, plugins: Sequence[PathLike], pool: Pool) -> list[bytes]:
    """Nothing where the stages are not at hand as they were. A plugin file runs only if the user names it now."""
    identities, reporter = result.definition.stages[:-1], Reporter(quiet=True)
    if not (identities and shown.samples):
        return []
    with contextlib.suppress(LowbenchError), tempfile.TemporaryDirectory() as folder:
        stages = {each.kind: stage.label for each, stage in zip(identities, result.stages, strict=False)}
        chain = grids.chain(stages, Catalog(plugins, pool))
        for (index, model), before in zip(chain.models.items(), identities, strict=True):
            now = (found := plan.load(chain, index, pool, reporter, lambda failure: None)) and found.identity
            is_bundled = model.offer.source.origin == "bundled"
            if (
                not now
                or now.without_versions != before.without_versions
                or not (is_bundled or (now.code, now.files) == (before.code, before.files))
            ):
                return []
        paths = [Path(folder, f"{number}.bmp") for number in range(len(shown.samples))]
        if rendering.render(chain, shown, paths, pool, reporter, resumable=False)[0] == paths:
            return [gallery.small(images.read(path, False, path.name)) for path in paths]
    return []
