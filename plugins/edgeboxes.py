"""Edge Boxes, on an edge map of our own: the authors' edge forest is for non-commercial use only."""

import lowbench as lb

# Of the refined windows, about two in three overlap a better one.
_WINDOWS_FOR_A_BOX = 3


def load(ctx: lb.Context, max_side: int = 640, boxes: int = 1000, overlap: float = 0.75) -> lb.ProposeFn:
    """`overlap` is the paper's β: the IoU above which the weaker of two boxes is dropped."""
    from . import _edge_boxes, _proposals

    ctx.record(edge_map="lowbench's structure tensor, not the authors' edge forest")
    return _proposals.proposer(
        ctx, lambda image: _edge_boxes.find(image, _WINDOWS_FOR_A_BOX * max(boxes, 1000)), max_side, boxes, overlap
    )


@lb.hookimpl
def lowbench_proposers() -> list[lb.Proposer]:
    description = "Edge Boxes (Zitnick and Dollár 2014), on lowbench's own edge map"
    return [lb.Proposer("edgeboxes", load, description=description, licence="Apache-2.0", requires=["cv2"])]
