"""What visitors can filter runs by."""

from collections import Counter
from collections.abc import Sequence

from lowbench.reports import wording
from lowbench.store.records import Result

LABELS = {
    "detector": "Detector",
    "enhancer": "Enhancer",
    "denoiser": "Denoiser",
    "training": "Training",
    "mix": "Mix",
    "licence": "Licence",
}
NOT_STATED = "not stated"

Facets = dict[str, dict[str, list[str]]]
"""By run, then by facet. `name` is what a search looks through."""


def of(results: Sequence[Result]) -> Facets:
    mixes = {each.run: (each.origin.mix, each.origin.mix_id) for each in results if each.origin and each.origin.mix}
    namesakes = Counter(name for name, _ in set(mixes.values()))
    labels = {run: f"{name}@{key}" if namesakes[name] > 1 else name for run, (name, key) in mixes.items()}
    by_id = {each.run: each for each in results}

    def facets(result: Result) -> dict[str, list[str]]:
        raw = by_id.get(result.control or "", result)  # a run that was made elsewhere is one stage, under any name
        return {
            "name": [wording.run_name(result)],
            "detector": [raw.origin.trainer if raw.origin else raw.stages[-1].label],
            "enhancer": [result.enhancer or ("made elsewhere" if result.made_elsewhere and result.control else "none")],
            "denoiser": [result.denoiser or "none"],
            "training": [_training(result)],
            "mix": [labels.get(result.run, "none")],
            "licence": list(dict.fromkeys(stage.licence or NOT_STATED for stage in result.stages)),
        }

    return {result.run: facets(result) for result in results}


def choices(facets: Facets) -> dict[str, list[str]]:
    """Only of the facets in which runs differ."""
    return {
        name: sorted({value for own in facets.values() for value in own[name]})
        for name in LABELS
        if len({tuple(own[name]) for own in facets.values()}) > 1
    }


def _training(result: Result) -> str:
    """Fine-tuned means trained on images of the board's dataset."""
    of_others = {name for stage in result.stages[:-1] for name in stage.training_data}
    own = [name for name in result.trained_on if name not in of_others or name in result.stages[-1].training_data]
    if result.origin or any(name.partition("/")[0].casefold() == result.board.dataset.casefold() for name in own):
        return "fine-tuned"
    return NOT_STATED if result.made_elsewhere and not own else "frozen"
