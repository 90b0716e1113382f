"""The images that a grid works on, and the key of each one's prediction."""

import time
from dataclasses import dataclass, field

from lowbench.common import digests, folders
from lowbench.common.reporter import Reporter
from lowbench.data import stand_ins
from lowbench.data.dataset import ImageFile, Split
from lowbench.running.grid import Grid
from lowbench.running.messages import Item, Route
from lowbench.running.receipts import Target


@dataclass(frozen=True)
class Work:
    split: Split
    stand_ins: dict[int, list[ImageFile]]
    """For each model that takes its images from a folder, the one for each sample."""
    began: float = field(default_factory=lambda: time.time() - 0.05)  # files are stamped by a coarser clock

    @classmethod
    def of(cls, grid: Grid, split: Split, reporter: Reporter) -> "Work":
        found = {
            index: stand_ins.find(folders.absolute(str(model.values[model.offer.stand_in])), split, reporter)
            for index, model in grid.models.items()
            if model.offer.stand_in
        }
        return cls(split, found)

    def item(self, sample: int, routes: list[Route], target: Target | None = None) -> Item:
        own = self.split.samples[sample]
        assert own.image
        return Item(own.image, routes, {i: files[sample] for i, files in self.stand_ins.items()}, own.original, target)

    def keys(self, route: Route) -> list[str]:
        """For each sample, the digest of the files that the route reads: mostly the image's alone."""
        replaced = self.stand_ins.get(route[0])
        keys = []
        for index, sample in enumerate(self.split.samples):
            stand_in = replaced[index] if replaced else None
            files = [file.sha256 for file in (sample.image, sample.original, stand_in) if file]
            keys.append(files[0] if len(files) == 1 else digests.of_value(files))
        return keys
