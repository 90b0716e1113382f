"""BING, with the published filters."""

import lowbench as lb

from ._bing_files import FILES, SOURCE


def load(ctx: lb.Context, max_side: int = 640, boxes: int = 1000, overlap: float = 0.9) -> lb.ProposeFn:
    """The three colour spaces often find the same window. Above the IoU `overlap`, only the better one stays."""
    from . import _bing, _proposals

    return _proposals.proposer(ctx, _bing.finder(ctx), max_side, boxes, overlap)


@lb.hookimpl
def lowbench_proposers() -> list[lb.Proposer]:
    return [
        lb.Proposer(
            "bing",
            load,
            description="Objectness from normed gradients (Cheng et al. 2014)",
            licence="Apache-2.0",
            source=SOURCE,
            weights=FILES["I"][0],
            training_data=["voc2007"],
            requires=["cv2"],
        )
    ]
