"""A split's images for models that read them by themselves, as trainers and classifiers do."""

import functools

from lowbench.common import digests, folders
from lowbench.common.errors import NotReady
from lowbench.common.reporter import Reporter
from lowbench.data import images
from lowbench.data.dataset import Split
from lowbench.plugin.identity import Identity, Model
from lowbench.plugin.training import Picture
from lowbench.running import grid as grids, rendering
from lowbench.running.catalog import Catalog
from lowbench.running.pool import Pool
from lowbench.running.work import Work


def raw(split: Split) -> list[Picture]:
    exif = split.dataset.exif
    rule = digests.of_value(images.decoding_rule(exif))[:8]
    return [
        Picture(functools.partial(images.read, sample.image, exif, sample.name), rule + sample.image.sha256)
        for sample in split.samples
        if sample.image
    ]


class Enhanced:
    """The images behind an enhancer, or behind none. Enhanced ones are kept in the cache as PNG."""

    def __init__(self, enhancer: str | None, catalog: Catalog, pool: Pool, reporter: Reporter) -> None:
        self._pool, self._reporter, self._done = pool, reporter, set[str]()
        self._chain = grids.chain(grids.stages(enhancer, None), catalog)
        self.models: list[Model] = list(self._chain.models.values())
        self.identities: list[Identity] = [pool.call_apart("identify", each).of(each).identity for each in self.models]

    def pictures(self, split: Split) -> list[Picture]:
        if not (self.models and split.samples):
            return raw(split)
        way = digests.of_value(
            self.identities, images.decoding_rule(split.dataset.exif), self._pool.conditions.device_type
        )[:16]
        keys = self._keys(split)
        paths = [folders.cache() / "enhanced" / way / f"{key}.png" for key in keys]
        if not self._done.issuperset(keys):
            with self._pool:  # its memory is free for the network afterwards
                if rendering.render(self._chain, split, paths, self._pool, self._reporter)[1]:
                    raise NotReady(f"The {self.models[0]} did not get through {split.title}.")
            self._done.update(keys)
        return [
            Picture(functools.partial(images.read, path, False, sample.name), way + key)
            for path, key, sample in zip(paths, keys, split.samples, strict=True)
        ]

    def ready_made(self, split: Split) -> list[str]:
        """Digests of the images that were enhanced elsewhere, which are no part of the enhancer's identity."""
        return self._keys(split) if any(model.offer.stand_in for model in self.models) else []

    def _keys(self, split: Split) -> list[str]:
        return Work.of(self._chain, split, self._reporter).keys(self._chain.routes[0])
