"""A model in memory: loaded once, then called with a seed, a private copy of the image and a checked result."""

import contextlib
import importlib
import os
import random
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from lowbench.common import digests, downloads, folders
from lowbench.common.errors import NotReady
from lowbench.plugin import batches, discovery, identity, libraries, outputs, reads
from lowbench.plugin.context import FULL_PRECISION, Context
from lowbench.plugin.namespace import Namespace
from lowbench.plugin.survey import survey
from lowbench.plugin.training import Features, Picture, Trained, Training

DEFAULT_TIMEOUT = 120.0


class Conditions(msgspec.Struct, frozen=True):
    device: str = "cpu"
    threads: int = 1
    seed: int = 0
    timeout: float = DEFAULT_TIMEOUT
    precision: str = FULL_PRECISION
    batch: int = 1
    """The most images that a model which takes batches is given at once."""

    @property
    def device_type(self) -> str:
        return self.device.partition(":")[0]


class LoadedModel:
    def __init__(self, model: identity.Model, conditions: Conditions, progress: downloads.OnProgress) -> None:
        started = time.perf_counter()
        offer = model.offer
        self.kind = offer.kind
        self._namespace = Namespace(offer.source)
        arguments: dict[str, object] = dict(model.values)
        for parameter in offer.parameters:
            if parameter.type == "path" and isinstance(text := arguments[parameter.name], str):
                arguments[parameter.name] = folders.absolute(text)
        read: set[Path] = set()
        self._context = Context(conditions.device, conditions.threads, conditions.precision, None, progress)
        with self._namespace.entered():
            imported = survey(self._namespace).libraries
            if "torch" in libraries.versions(imported):
                _prepare_torch(conditions.device)
            if offer.source.origin != "bundled" and "numba" in imported and "numba" not in sys.modules:
                # Numba's cache does not notice an edit to another module, and would run the old code.
                code = digests.of_value(sorted(code for _, code in self._namespace.code.values()))
                os.environ["NUMBA_CACHE_DIR"] = str(folders.cache() / "numba" / code[:16])
            with _told_of_compiling("numba" in imported, progress), reads.watching(self._namespace, read):
                self._seed(conditions.seed)
                specs, _ = discovery.registered(self._namespace.import_plugin())
                spec = next((s for s in specs if (s.kind, s.name) == (offer.kind, offer.name)), None)
                if spec is None:
                    raise NotReady(f"{offer.source.target} no longer registers it.")
                self.random = spec.random
                self._context = Context(
                    conditions.device, conditions.threads, conditions.precision, spec.weights, progress
                )
                self._seed(conditions.seed)
                self._function = spec.load(self._context, **arguments)
            if not callable(self._function):
                raise TypeError(f"load must return a function of an image, not {type(self._function).__name__}")
            found = survey(self._namespace)  # again, since load may have extended sys.path
        self.identified = msgspec.structs.replace(
            identity.identify(model, self._namespace, found, self._context, read),
            # A batch has one seed, so a random model's output would depend on the other images in it.
            takes_batches=isinstance(self._function, batches.Batched) and not self.random,
        )
        self._namespace.sealed = True
        self._context.settle()
        self.load_seconds = time.perf_counter() - started

    def __call__(self, images: Sequence[batches.Pixels], seed: int) -> tuple[list[Any], float]:
        """The outputs, and the seconds that the model took for each. Only one that takes batches gets several."""
        function, device = self._function, self._context.device
        is_batched, shape = isinstance(function, batches.Batched), tuple(images[0].shape)
        # Other pipelines share the images, and a model may write to its input.
        given = batches.stacked(images, device) if is_batched else batches.as_array(images[0]).copy()
        with self._namespace.entered():
            self._seed(seed)
            started = time.perf_counter()
            output = function.function(given) if is_batched else function(given)
            if is_batched:
                batches.wait_for(device)
            seconds = (time.perf_counter() - started) / len(images)
        if is_batched:
            return batches.checked(self.kind, output, (len(images), 3, *shape[:2])), seconds
        return [outputs.checked(self.kind, output, shape)], seconds

    def train(self, job: Training) -> Trained:
        with self._namespace.entered():
            self._seed(job.seed)
            trained = self._function(job)
        if not isinstance(trained, Trained):
            raise outputs.BadOutput(f"a trainer must return lowbench.Trained, not {type(trained).__name__}")
        return trained

    def classify(self, pictures: Sequence[Picture]) -> Features:
        with self._namespace.entered():
            found = self._function(pictures)
        if not isinstance(found, Features):
            raise outputs.BadOutput(f"a classifier must return lowbench.Features, not {type(found).__name__}")
        arrays = [np.array(each, np.float32) for each in (found.pooled, found.activation)]
        sizes = {len(each) for each in (*arrays, found.labels) if each is not None}
        if (
            [each.ndim for each in arrays] != [2, 3]
            or sizes != {len(pictures)}
            or not all(np.isfinite(a).all() for a in arrays)
        ):
            raise outputs.BadOutput(
                "each picture needs a vector and a map of finite numbers, and a label if any has one"
            )
        return Features(arrays[0], arrays[1], found.labels and list(map(str, found.labels)))

    def _seed(self, seed: int) -> None:
        self._context.seed = seed
        # In place, since load may have kept the generator.
        self._context.rng.bit_generator.state = np.random.PCG64(seed).state
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(seed)
        if cv2 := sys.modules.get("cv2"):
            cv2.setRNGSeed(seed >> 1)


def _told_of_compiling(uses_numba: bool, progress: downloads.OnProgress) -> contextlib.AbstractContextManager[None]:
    if not uses_numba:
        return contextlib.nullcontext()
    from lowbench.common import compiling

    return compiling.announced(lambda text: progress(text, 0, 0))


def _prepare_torch(device: str) -> None:
    """Import torch ahead of the plugin, so that it is seeded, and make float32 mean float32."""
    torch = importlib.import_module("torch")
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.deterministic = True
    if device.startswith("cuda:"):  # or `.cuda()` in a plugin would mean the first GPU in every worker
        torch.cuda.set_device(device)
