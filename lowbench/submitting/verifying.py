"""Works a submission's scores out again. Nothing that it holds is run."""

from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from lowbench.common import digests
from lowbench.common.errors import LowbenchError
from lowbench.data.dataset import Split
from lowbench.results import scoring
from lowbench.results.boards import Boards
from lowbench.scoring import reference
from lowbench.scoring.protocols import DEFAULT_SCORE_THRESHOLD, PROTOCOLS
from lowbench.store.records import Board, Definition, Result, Scored
from lowbench.submitting import boxes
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
        sources = sorted({*entry.training_data, *(name for stage in entry.stages for name in stage.training_data)})
        result = _result(entry, board, scored, found[0].result.run if found else None, sources, overlap(sources))
        found.append(Rescored("reproduced" if any(_repeats(each, result) for each in local) else "rescored", result))
        resamples.append(scored.resamples)
    return Verified(manifest, found, resamples)


def _result(entry: Entry, board: Board, scored: Scored, control: str | None, sources: list[str], seen: int) -> Result:
    names = {stage.kind: stage.name for stage in entry.definition.stages}
    return Result(
        run=digests.of_value(board.id, entry.name, entry.sha256, entry.origin, control)[:12],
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
    """The run that was submitted is no rerun of itself. Its times, which never repeat, give it away."""

    def terms(board: Board) -> object:
        return board.split_digest, board.classes, board.protocol

    def models(definition: Definition) -> object:
        """Without versions of code and libraries: the same result from others is what reproducing means."""
        stages = [
            (each.kind, each.name, each.parameters, sorted(sha for _, sha in each.files)) for each in definition.stages
        ]
        return stages, definition.seed, definition.precision

    return (
        not rerun.made_elsewhere
        and rerun.status != "limited"
        and terms(rerun.board) == terms(submitted.board)
        and models(rerun.definition) == models(submitted.definition)
        and submitted.timings not in ([], rerun.timings)
        and all(
            abs((rerun.metrics[name] or 0) - (submitted.metrics[name] or 0)) <= _SAME_AS_A_RERUN
            for name in PROTOCOLS[rerun.board.protocol].headline
        )
    )
