"""The models on offer, learnt from workers and remembered until a plugin's files change."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from lowbench.common import impostors
from lowbench.common.errors import LowbenchError, NotReady, unknown
from lowbench.common.memo import Memo
from lowbench.plugin import identity, libraries, parameters, sources
from lowbench.plugin.discovery import Listing, Offer
from lowbench.plugin.identity import Model
from lowbench.plugin.sources import Source
from lowbench.plugin.specs import SPEC_TYPES
from lowbench.plugin.survey import WEIGHTS_SUFFIXES
from lowbench.running.pool import Pool
from lowbench.store.records import TrainedModel


class Unusable(NotReady):
    """The model is asked for correctly, but its plugin is broken or lacks something."""


@dataclass(frozen=True)
class Broken:
    source: Source
    error: str
    log: str | None = None

    @property
    def problem(self) -> str:
        return self.error + (f" (traceback: {self.log})" if self.log else "")

    def __str__(self) -> str:
        return f"The plugin {self.source.target} is broken: {self.problem}"


class Catalog:
    def __init__(
        self, files: Sequence[str | os.PathLike[str]], pool: Pool, trained: Sequence[TrainedModel] = ()
    ) -> None:
        self.trained = {each.name: each for each in trained}
        self.offers: list[Offer] = []
        self.broken: list[Broken] = []
        self._pool = pool
        self._environment = libraries.environment()
        self._sources: set[Source] = set()
        self._add([*sources.bundled(), *map(sources.from_file, files)])

    def add_installed(self) -> None:
        """Only on demand, so that an installed plugin that hangs cannot delay runs that do not use it."""
        self._add(sources.installed())

    def from_files(self) -> list[Offer]:
        return [offer for offer in self.offers if offer.source.origin == "file"]

    def obstacle(self, offer: Offer) -> str | None:
        """Why the model cannot run, whatever its parameters."""
        rivals = [each for each in self._named(offer.name, [offer.kind]) if each is not offer]
        if offer.source.origin != "installed":
            rivals = [each for each in rivals if each.source.origin != "installed"]
        if rivals:
            return f"{rivals[0].source.target} has another {offer.kind} of this name; rename one"
        if offer.missing_modules:
            return f"install what provides the module {', '.join(offer.missing_modules)}"
        return None

    def runs_bare(self, offer: Offer) -> bool:
        return not self.obstacle(offer) and not any(parameter.required for parameter in offer.parameters)

    def model(self, text: str, kinds: Sequence[str]) -> Model:
        """The model written `name` or `name:key=value`."""
        name, given = parameters.parse(text)
        if not (trained := self.trained.get(name)):
            return self.registered(name, given, kinds)
        if (kind := "detector" if trained.task == "detection" else "classifier") not in kinds:
            raise LowbenchError(f"{name} is a trained {kind}, and no {kinds[0]}.")
        files = {key: str(trained.folder / path) for key, path in trained.product.files.items()}
        if lost := [path for path in files.values() if not Path(path).exists()]:
            raise Unusable(f"{lost[0]} is gone. Train it again.")
        try:
            model = self.registered(trained.product.model, trained.product.values | files | given, [kind])
        except LowbenchError as error:
            raise Unusable(f"{error} It needs the --plugin that it was trained with.") from error
        offer = msgspec.structs.replace(model.offer, training_data=trained.trained_on)
        return Model(offer, model.values, parameters.written(name, {key: model.values[key] for key in given}))

    def registered(self, name: str, given: dict[str, str], kinds: Sequence[str]) -> Model:
        if not self._named(name, kinds):
            self.add_installed()
        named = self._named(name, kinds)
        if not named:
            if other := next((offer for offer in self.offers if offer.name == name), None):
                raise LowbenchError(
                    f"'{name}' is no {kinds[0]}. "
                    + (f"Give it as --{other.kind}." if other.kind != "classifier" else "It is a classifier.")
                )
            known = (offer.name for offer in self.offers if offer.kind in kinds)
            message = unknown(kinds[0] if len(kinds) < len(SPEC_TYPES) else "model", name, known)
            if self.broken:
                raise Unusable("\n  ".join([message, *map(str, self.broken)]))
            raise LowbenchError(message)
        offer = min(named, key=lambda each: kinds.index(each.kind))
        if obstacle := self.obstacle(offer):
            raise Unusable(f"it is not ready: {obstacle}.")
        return with_parameters(offer, given)

    def _named(self, name: str, kinds: Sequence[str]) -> list[Offer]:
        return [offer for offer in self.offers if offer.name == name and offer.kind in kinds]

    def _add(self, found: Sequence[Source]) -> None:
        for source in found:
            if source not in self._sources:
                self._sources.add(source)
                self._discover(source)

    def _discover(self, source: Source) -> None:
        memo = Memo("listings", (source, self._environment, str(Path.cwd())), Listing)
        listing = memo.get()
        if listing is None or not identity.unchanged(listing.inputs):
            call = self._pool.call if source.origin == "bundled" else self._pool.call_apart
            answer = call("discover", source)
            if answer.failure:
                self.broken.append(Broken(source, answer.failure.reason, answer.failure.log))
                return
            listing = answer.value
            assert listing is not None
            if not listing.errors:  # an error may have a cause outside the plugin's files
                memo.put(listing)
        self.offers += listing.offers
        self.broken += [Broken(source, error) for error in listing.errors]


def with_parameters(offer: Offer, given: dict[str, str]) -> Model:
    values = parameters.bind(offer.name, offer.parameters, given)
    label = parameters.written(offer.name, {name: value for name, value in values.items() if name in given})
    model = Model(offer, values, label)
    for name, path in model.existing_paths(Path.cwd()).items():
        inside = [file for suffix in WEIGHTS_SUFFIXES for file in path.glob(f"*{suffix}")] if path.is_dir() else [path]
        for file in inside if name in given else ():
            if file.is_file() and not file.suffix.startswith(".htm") and (fault := impostors.of_file(file)):
                raise LowbenchError(f"{offer.name}: {file} is {fault}.")
    return model
