"""Which mix to train on."""

from collections.abc import Mapping, Sequence

from lowbench.studies import measuring
from lowbench.studies.findings import Advice
from lowbench.studies.quantities import Quantity


def best(goal: str, candidates: Mapping[str, Sequence[Quantity]]) -> Advice:
    """The mix whose lowest quantity is highest, if it is clearly ahead of every other.

    It is ahead of a rival where each of its quantities is clearly above the rival's lowest. Since all these tests
    must pass, and each is two-sided, the choice of the leader needs no further correction.
    """
    lowest = {mix: min(own, key=lambda each: each.value) for mix, own in candidates.items()}
    scores = {mix: measuring.score(each) for mix, each in lowest.items()}
    if len(candidates) < 2:
        return Advice(goal, None, "there is only one mix", scores=scores)
    if any(each.seeds < 2 for each in lowest.values()):
        return Advice(goal, None, "one seed cannot show how much training varies; use at least two", scores=scores)
    if any(each.errors is None for own in candidates.values() for each in own):
        return Advice(goal, None, "a condition has too few images for an interval", scores=scores)
    leader, *rivals = sorted(lowest, key=lambda mix: -lowest[mix].value)
    tied = [mix for mix in rivals if any((own - lowest[mix]).verdict() != "better" for own in candidates[leader])]
    if tied:
        return Advice(
            goal, "unclear", f"{leader} leads, but cannot be told from {', '.join(tied)}", [leader, *tied], scores
        )
    return Advice(goal, leader, "it is ahead of every other mix by more than noise", [leader], scores)
