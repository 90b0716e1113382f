"""Works a submission's scores out again. Nothing that it holds is run."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from lowbench.common import digests
from lowbench.common.errors import LowbenchError
from lowbench.data.dataset import Split
from lowbench.results import scoring
from lowbench.results.boards import Boards
from lowbench.results.resamples import unpack
from lowbench.scoring import reference
from lowbench.scoring.bootstrap import Draws
from lowbench.scoring.protocols import DEFAULT_SCORE_THRESHOLD, PROTOCOLS
from lowbench.store.records import Board, Definition, Result, Scored
from lowbench.submitting import boxes, verdicts
from lowbench.submitting.manifest import Entry, Manifest
from lowbench.submitting.verdicts import Rescored, Verified

_SAME_AS_PYCOCOTOOLS = 1e-6
_SAME_AS_A_RERUN = 0.001


def verify(
    folder: Path, manifest: Manifest, split: Split, overlap: Callable[[list[str]], int], local: Sequence[Result]
) -> Verified:
    """`overlap` counts the split's images among some training data. `local` are this machine's runs."""
    data, names = manifest.data, [sample.name for sample in split.samples]
    board = Boards.of(split, data.classes, data.protocol).board()
    found, resamples = list[Rescored](), []
    for entry in manifest.entries:
        stored = boxes.read(folder / entry.file, names, board.task == "proposal")
        scored = scoring.score(stored, entry.definition, split, board, DEFAULT_SCORE_THRESHOLD, "")
        if (
            gap := reference.largest_disagreement(scoring.evaluate(stored, scored.mapping, split, board))
        ) > _SAME_AS_PYCOCOTOOLS:
            raise LowbenchError(f"lowbench and pycocotools disagree on {entry.name} by {gap:.2g}. Please report this.")
        stated = {*entry.training_data, *(name for stage in entry.stages for name in stage.training_data)}
        sources = sorted(
            stated
            | {board.dataset + name[len(data.dataset) :] for name in stated if name.partition("/")[0] == data.dataset}
        )
        result = _result(entry, board, scored, found[0].result.run if found else None, sources, overlap(sources))
        found.append(Rescored("reproduced" if any(_repeats(each, result) for each in local) else "rescored", result))
        resamples.append(scored.resamples)
    return Verified(manifest, found, resamples)


def _result(entry: Entry, board: Board, scored: Scored, control: str | None, sources: list[str], seen: int) -> Result:
    names = {stage.kind: stage.name for stage in entry.definition.stages}
    return Result(
        run=digests.of_value(board.id, entry.name, entry.sha256, entry.origin, control, sources, entry.stages)[:12],
        name=entry.name,
        enhancer=names.get("enhancer"),
        denoiser=names.get("denoiser"),
        model=entry.definition.stages[-1].name,
        **msgspec.structs.asdict(scored.whole),
        slices={name: msgspec.structs.replace(each, classes={}) for name, each in scored.slices.items()},
        board=board,
        status="trained-on-split" if seen else "ranked",
        control=control,
        origin=entry.origin,
        stages=entry.stages,
        definition=entry.definition,
        mapping=scored.mapping,
        unnamed_classes=scored.unnamed_classes,
        timings=entry.timings,
        score_threshold=scored.score_threshold,
        diagnosis=scored.diagnosis,
        trained_on=sources,
        trained_on_images=seen,
        created=entry.created,
    )


def _repeats(rerun: Result, submitted: Result) -> bool:
    """The run that was submitted is no rerun of itself. Its date or its times give it away."""

    def terms(board: Board) -> object:
        return board.split_digest, board.classes, board.protocol

    def models(definition: Definition) -> object:
        """Without versions of code and libraries: the same result from others is what reproducing means."""
        return [each.without_versions for each in definition.stages], definition.seed, definition.precision

    return (
        not rerun.made_elsewhere
        and rerun.status != "limited"
        and terms(rerun.board) == terms(submitted.board)
        and models(rerun.definition) == models(submitted.definition)
        and rerun.created != submitted.created
        and submitted.timings not in ([], rerun.timings)
        and all(
            abs((rerun.metrics[name] or 0) - (submitted.metrics[name] or 0)) <= _SAME_AS_A_RERUN
            for name in PROTOCOLS[rerun.board.protocol].headline
        )
    )


def require_stored(folder: Path, verified: Verified) -> None:
    """The scores beside the manifest must be these, but for rounding and the mark."""
    stored = verdicts.read(folder)
    ours, theirs = (
        [msgspec.to_builtins([each.result for each in own.runs]), list(map(unpack, own.resamples))]
        for own in (verified, stored)
    )
    if not _agree(ours, theirs):
        raise LowbenchError("The scores beside its manifest are not what its predictions give.")


def _agree(a: Any, b: Any) -> bool:
    if isinstance(a, Draws):
        return _agree(vars(a), vars(b))
    if isinstance(a, dict):
        return isinstance(b, dict) and list(a) == list(b) and all(map(_agree, a.values(), b.values()))
    if isinstance(a, list | tuple):
        return isinstance(b, list | tuple) and len(a) == len(b) and all(map(_agree, a, b))
    if isinstance(a, float | np.ndarray) and type(a) is type(b) and np.shape(a) == np.shape(b):
        return bool(np.allclose(a, b, atol=1e-5, equal_nan=True))
    return not isinstance(a, np.ndarray) and bool(a == b)
