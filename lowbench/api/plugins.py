"""Listing, starting and checking plugins."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from lowbench.api.arguments import PathLike, listed
from lowbench.api.workers import pool_for
from lowbench.common import downloads, folders
from lowbench.common.errors import LowbenchError
from lowbench.common.reporter import Reporter
from lowbench.data import demo, images
from lowbench.plugin import skeleton
from lowbench.plugin.conformance import Finding
from lowbench.plugin.discovery import Offer
from lowbench.plugin.identity import Model
from lowbench.plugin.outputs import Image
from lowbench.plugin.parameters import Parameter
from lowbench.plugin.specs import SPEC_TYPES
from lowbench.running.catalog import Catalog, Unusable, with_parameters
from lowbench.running.pool import Pool


class PluginInfo(msgspec.Struct, frozen=True):
    name: str
    kind: str | None
    """None for a plugin that is broken."""
    origin: str
    ready: bool
    status: str
    parameters: list[Parameter] = []
    licence: str | None = None
    description: str = ""


class CheckReport(msgspec.Struct, frozen=True):
    name: str
    kind: str | None
    passed: bool
    findings: list[Finding]
    log: str | None = None


def list_plugins(plugins: PathLike | Iterable[PathLike] = (), *, timeout: float | None = None) -> list[PluginInfo]:
    """Every model of the bundle, of installed plugins and of these files, then the plugins that are broken."""
    with Reporter() as reporter, pool_for("cpu", 1, 0, timeout, reporter)[0] as pool:
        catalog = Catalog(listed(plugins), pool)
        catalog.add_installed()
    offers = sorted(catalog.offers, key=lambda offer: (list(SPEC_TYPES).index(offer.kind), offer.name))
    return [_info(offer, catalog) for offer in offers] + [
        PluginInfo(each.source.target, None, each.source.origin, False, f"broken: {each.problem}")
        for each in catalog.broken
    ]


def new_plugin(name: str, kind: str = "enhancer", folder: PathLike | None = None) -> Path:
    """Write an installable plugin with a test, by default into `./name`. Returns its module's path."""
    return skeleton.create(name, kind, Path(folder or name))


def check_plugins(
    models: str | Iterable[str] = (),
    *,
    plugins: PathLike | Iterable[PathLike] = (),
    image: PathLike | None = None,
    device: str = "auto",
    workers: int = 1,
    timeout: float | None = None,
    quiet: bool = False,
) -> list[CheckReport]:
    """Try models for the usual mistakes: those named, else those of the files, else all that are ready.

    `image` is a picture of something that the model can find. The default shows a person.
    """
    photo = _photo(image)
    names, files = listed(models), listed(plugins)
    reports = []
    with Reporter(quiet, animate=workers > 0) as reporter, pool_for(device, workers, 0, timeout, reporter)[0] as pool:
        catalog = Catalog(files, pool)
        chosen: list[Model] = []
        if not names and not files:
            catalog.add_installed()
            chosen = [with_parameters(offer, {}) for offer in filter(catalog.runs_bare, catalog.offers)]
        wanted = [(name, list(SPEC_TYPES)) for name in names]
        for text, kinds in wanted or [(offer.name, [offer.kind]) for offer in catalog.from_files()]:
            try:
                chosen.append(catalog.model(text, kinds))
            except Unusable as error:
                reports.append(CheckReport(text, None, False, [Finding("registers", "failed", str(error))]))
        for broken in () if names else catalog.broken:
            finding = Finding("registers", "failed", broken.error)
            reports.append(CheckReport(broken.source.target, None, False, [finding], broken.log))
        for model in chosen:
            reporter.status(f"Checking the {model}")
            reports.append(_check(model, photo, pool, required=bool(names or files)))
    return reports


def _check(model: Model, photo: Image, pool: Pool, required: bool) -> CheckReport:
    answer = pool.call_apart("check", model, photo)
    failure, findings = answer.failure, answer.value
    if failure:
        findings = [Finding("runs", "untested" if failure.not_ready and not required else "failed", failure.reason)]
    passed = all(finding.status != "failed" for finding in findings)
    return CheckReport(model.label, model.offer.kind, passed, findings, failure.log if failure else None)


def _photo(path: PathLike | None) -> Image:
    if path is None:
        return demo.PHOTOS["astronaut"].load()
    try:
        return images.decode(folders.absolute(path).read_bytes(), exif=True)
    except (OSError, LowbenchError) as error:
        raise LowbenchError(f"Cannot read {path}: {error}") from error


def _info(offer: Offer, catalog: Catalog) -> PluginInfo:
    status = "ready"
    if obstacle := catalog.obstacle(offer):
        status = f"not ready: {obstacle}"
    elif required := [str(parameter) for parameter in offer.parameters if parameter.required]:
        status = f"needs {', '.join(required)}"
    elif offer.weights_sha256 and not downloads.find(offer.weights_sha256):
        status = "ready; downloads its weights on first use"
    elif offer.downloads:
        status = "ready; downloads its weights unless cached"
    ready = catalog.runs_bare(offer)
    return PluginInfo(
        offer.name, offer.kind, offer.source.origin, ready, status, offer.parameters, offer.licence, offer.description
    )
