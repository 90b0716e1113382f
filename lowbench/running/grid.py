"""From the models that the user names to the pipelines that they span."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

import lowbench_plugins
from lowbench.common.errors import LowbenchError
from lowbench.plugin.identity import Model
from lowbench.plugin.specs import STAGE_TYPES
from lowbench.running.catalog import Catalog, Unusable, with_parameters
from lowbench.running.messages import Route


@dataclass
class Grid:
    labels: list[str] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)
    models: dict[int, Model] = field(default_factory=dict)
    unusable: dict[int, str] = field(default_factory=dict)
    """Why there is no model for an index."""
    optional: set[int] = field(default_factory=set)
    """Those that only `--all` asked for. They are passed over if they turn out not to be ready."""
    roles: dict[int, list[str]] = field(default_factory=dict)
    """The kinds that each model was asked for as. A detector may be a proposer too."""
    routes: list[Route] = field(default_factory=list)

    def name(self, route: Route) -> str:
        return "+".join(self.labels[index] for index in route)

    def describe(self, index: int) -> str:
        return f"{self.kinds[index]} {self.labels[index]}"

    def include(self, model: Model, role: str | None = None, optional: bool = False) -> None:
        same = (i for i, each in self.models.items() if _sameness(each) == _sameness(model))
        if (index := next(same, len(self.labels))) == len(self.labels):
            self.optional |= {index} if optional else set()
            self.models[index] = model
            self.labels.append(model.label)
            self.kinds.append(model.offer.kind)
        self.roles[index] = sorted({*self.roles.get(index, ()), role or model.offer.kind})

    def settle(self) -> None:
        """Call it once the routes are known."""
        for index, model in self.models.items():
            if model.offer.stand_in and any(index in route[1:] for route in self.routes):
                raise LowbenchError(f"The {model} takes its images from a folder, so no stage can come before it.")
            # Only the bundled models are known to leave the process as they found it.
            apart = model.offer.source.origin != "bundled" and len(self.models) > 1
            self.models[index] = msgspec.structs.replace(model, apart=apart)

    def ask_for(self, kind: str, text: str, catalog: Catalog) -> None:
        try:
            self.include(catalog.model(text, [kind, "detector"] if kind == "proposer" else [kind]), kind)
        except Unusable as error:
            self.unusable[len(self.labels)] = str(error)
            self.labels.append(text)
            self.kinds.append(kind)


def _sameness(model: Model) -> object:
    """Two trained models may be one detector with the same parameters, and differ only in name."""
    return model.offer, model.values, model.label.partition(":")[0]


def span(named: Mapping[str, Sequence[str]], everything: bool, denoise_first: bool, catalog: Catalog) -> Grid:
    """Every enhancer with every denoiser before every model, each also without: the raw control is always in."""
    grid = Grid()
    for kind, texts in named.items():
        for text in texts:
            grid.ask_for(kind, text, catalog)
    if everything:
        catalog.add_installed()
        for offer in filter(catalog.runs_bare, catalog.offers):
            if offer.kind in STAGE_TYPES:
                grid.include(with_parameters(offer, {}), optional=True)
    elif not grid.labels:
        _fill_bare(grid, catalog)
    if not {"detector", "proposer"} & set(grid.kinds):
        grid.ask_for("detector", lowbench_plugins.DEFAULT_DETECTOR, catalog)

    of_kind = {kind: [i for i, each in enumerate(grid.kinds) if each == kind] for kind in STAGE_TYPES}
    for last, denoiser, enhancer in itertools.product(
        of_kind["detector"] + of_kind["proposer"], [None, *of_kind["denoiser"]], [None, *of_kind["enhancer"]]
    ):
        before = (denoiser, enhancer) if denoise_first else (enhancer, denoiser)
        grid.routes.append((*(index for index in before if index is not None), last))
    grid.settle()
    return grid


def stages(enhancer: str | None, denoiser: str | None, denoise_first: bool = False) -> dict[str, str]:
    named = [("enhancer", enhancer), ("denoiser", denoiser)]
    return {kind: text for kind, text in (reversed(named) if denoise_first else named) if text}


def chain(stages: Mapping[str, str], catalog: Catalog) -> Grid:
    """One route through these models, by kind, that ends in an image."""
    grid = Grid()
    for kind, text in stages.items():
        grid.include(catalog.model(text, [kind]))
    grid.routes.append(tuple(grid.models))
    grid.settle()
    return grid


def _fill_bare(grid: Grid, catalog: Catalog) -> None:
    """With no model named: those of the plugin files, or else the bundle's defaults."""
    for offer in catalog.from_files():
        if offer.kind in STAGE_TYPES:
            grid.ask_for(offer.kind, offer.name, catalog)
    if not grid.labels and catalog.broken:
        raise Unusable("\n".join(map(str, catalog.broken)))
    for name in () if grid.labels else lowbench_plugins.DEFAULT_ENHANCERS:
        grid.ask_for("enhancer", name, catalog)
