"""Calls a plugin's hooks, and describes the models that they register."""

import importlib.util
import traceback
from pathlib import Path
from typing import Any

import msgspec
import pluggy

from lowbench.common import digests
from lowbench.plugin import hooks, parameters, reads
from lowbench.plugin.namespace import Namespace
from lowbench.plugin.sources import Source
from lowbench.plugin.specs import SPEC_TYPES, Spec
from lowbench.plugin.survey import survey

_HOOKS = {f"lowbench_{kind}s": spec_type for kind, spec_type in SPEC_TYPES.items()}


class Offer(msgspec.Struct, frozen=True):
    """A spec as plain data, which the parent process can hold without importing the plugin."""

    source: Source
    kind: str
    name: str
    parameters: list[parameters.Parameter]
    description: str
    licence: str | None
    url: str | None
    weights_sha256: str | None
    downloads: bool
    training_data: list[str]
    missing_modules: list[str]
    classical: bool
    stand_in: str | None
    task: str


class Listing(msgspec.Struct, frozen=True):
    offers: list[Offer]
    errors: list[str]
    inputs: dict[str, str]
    """The digest of each file that the listing came from, by path."""


def list_models(source: Source) -> Listing:
    namespace = Namespace(source)
    read: set[Path] = set()
    with namespace.entered(), reads.watching(namespace, read):
        if source.origin != "bundled":
            survey(namespace)
        specs, errors = registered(namespace.import_plugin())
        offers = []
        for spec in specs:
            try:
                offers.append(_offer(source, spec))
            except Exception as error:
                errors.append(f"{spec.name}: {summarise(error)}")
    inputs = {str(path): digests.of_file(path) for path in read if path.is_file()}  # they may hold defaults
    return Listing(offers, errors, inputs | {path: digests.of_bytes(code) for path, code in namespace.code.values()})


def registered(plugin: object) -> tuple[list[Spec[Any]], list[str]]:
    """A plugin's specs, and what is wrong with its hooks."""
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    manager.register(plugin, "plugin")
    specs: list[Spec[Any]] = []
    errors = []
    try:
        manager.check_pending()
    except pluggy.PluginValidationError as error:
        errors.append(f"{str(error).partition(' in plugin')[0]}; the hooks are {', '.join(_HOOKS)}")
    for name, spec_type in _HOOKS.items():
        hook = getattr(manager.hook, name)
        if hasattr(plugin, name) and not hook.get_hookimpls():
            errors.append(f"{name} lacks the decorator @lowbench.hookimpl")
        try:  # each hook apart, so that one that raises costs only its own models
            for result in hook():
                returned = [result] if isinstance(result, Spec) else list(result)
                if not all(isinstance(spec, spec_type) for spec in returned):
                    raise TypeError(f"it must return a list of lowbench.{spec_type.__name__}")
                specs += returned
        except Exception as error:
            traceback.print_exc()
            errors.append(f"{name}: {summarise(error)}")
    if not specs and not errors and not manager.get_hookcallers(plugin):
        errors.append(f"it implements none of the hooks {', '.join(_HOOKS)}")
    return specs, errors


def summarise(error: BaseException) -> str:
    text = " ".join(str(error).split())
    text = text if len(text) <= 600 else text[:600] + "…"
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _offer(source: Source, spec: Spec[Any]) -> Offer:
    return Offer(
        source,
        spec.kind,
        spec.name,
        parameters.of_load(spec.load),
        str(spec.description),
        spec.licence and str(spec.licence),
        spec.source and str(spec.source),
        spec.weights.sha256 if spec.weights else None,
        bool(spec.downloads),
        [str(name) for name in spec.training_data],
        [name for name in spec.requires if importlib.util.find_spec(name.partition(".")[0]) is None],
        bool(spec.classical),
        spec.stand_in,
        str(spec.task),
    )
