"""Adobe Boxes, from random windows or from BING's."""

import lowbench as lb

from ._bing_files import FILES, SOURCE


def load(
    ctx: lb.Context, max_side: int = 640, boxes: int = 1000, overlap: float = 0.8, windows: int = 2000
) -> lb.ProposeFn:
    from . import _adobes, _proposals

    _proposals.require_count("windows", windows)

    def find(image: lb.Image) -> _proposals.Found:
        return _adobes.refine(image, _adobes.sample(ctx.rng, image.shape[0], image.shape[1], windows))

    return _proposals.proposer(ctx, find, max_side, boxes, overlap)


def load_with_bing(
    ctx: lb.Context, max_side: int = 640, boxes: int = 1000, overlap: float = 0.8, windows: int = 2000
) -> lb.ProposeFn:
    from . import _adobes, _bing, _proposals

    _proposals.require_count("windows", windows)
    bing = _bing.finder(ctx)

    def find(image: lb.Image) -> _proposals.Found:
        return _adobes.refine(image, _proposals.best(bing(image), windows, overlap=0.9)[0])

    return _proposals.proposer(ctx, find, max_side, boxes, overlap)


@lb.hookimpl
def lowbench_proposers() -> list[lb.Proposer]:
    return [
        lb.Proposer(
            "adobeboxes",
            load,
            description="Random windows, shrunk around superpixels of another colour (Fang et al. 2016)",
            licence="Apache-2.0",
            requires=["cv2"],
            random=True,
        ),
        lb.Proposer(
            "adobebing",
            load_with_bing,
            description="Adobe Boxes on BING's windows",
            licence="Apache-2.0",
            source=SOURCE,
            weights=FILES["I"][0],
            training_data=["voc2007"],
            requires=["cv2"],
        ),
    ]
