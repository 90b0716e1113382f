"""Images that were enhanced elsewhere."""

from pathlib import Path

import lowbench as lb


def load(ctx: lb.Context, path: Path) -> lb.ImageFn:
    # A plugin never sees names, so lowbench looks each image up in `path` and hands over that one.
    return lambda image: image


@lb.hookimpl
def lowbench_enhancers() -> list[lb.Enhancer]:
    return [lb.Enhancer("folder", load, description="Images that were enhanced elsewhere", stand_in="path")]
