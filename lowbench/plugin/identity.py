"""A model's identity: the content of everything that decides its output, and none of its paths."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from lowbench.common import digests, folders
from lowbench.plugin import libraries
from lowbench.plugin.context import Context, Setting
from lowbench.plugin.discovery import Offer
from lowbench.plugin.namespace import Namespace
from lowbench.plugin.survey import Survey


class Model(msgspec.Struct, frozen=True):
    """An offered model with a value for each parameter."""

    offer: Offer
    values: dict[str, Setting]
    label: str
    """As the user wrote it."""

    def __str__(self) -> str:
        return f"{self.offer.kind} {self.label}"

    def existing_paths(self) -> dict[str, Path]:
        """The parameters whose value names a file or folder."""
        found = {}
        for name, value in self.values.items():
            try:
                if isinstance(value, str) and value and (path := folders.absolute(value)).exists():
                    found[name] = path
            except OSError:  # too long to be a name
                continue
        return found


class Identity(msgspec.Struct, frozen=True):
    kind: str
    name: str
    parameters: dict[str, Setting]
    code: dict[str, str]
    files: list[tuple[str, str]]
    libraries: dict[str, str]
    settings: dict[str, Setting]
    labels: list[str] | None

    @property
    def key(self) -> str:
        return digests.of_value(self)


class Identified(msgspec.Struct, frozen=True):
    identity: Identity
    inputs: dict[str, str]
    """The digest of each file and folder behind the identity, by path: while they hold, so does it."""


def identify(model: Model, namespace: Namespace, found: Survey, context: Context, read: Iterable[Path]) -> Identified:
    path_typed = {each.name for each in model.offer.parameters if each.type == "path"}
    path_parameters = {
        name: path
        for name, path in model.existing_paths().items()
        if path.is_file() or name in path_typed or path in context.dependencies
    }
    # These are known by their role, so that renaming one changes nothing.
    nameless = {*path_parameters.values(), *context.fetched}
    declared = {path.resolve() for path in nameless | context.dependencies}
    others = (context.dependencies - nameless) | {
        path
        for path in filter(Path.is_file, {*read, *found.files})
        if declared.isdisjoint(each.resolve() for each in (path, *path.parents))
    }
    content = {path: digests.of_path(path) for path in nameless | others}
    code = {name: digests.of_bytes(code) for name, (_, code) in namespace.code.items()}
    identity = Identity(
        model.offer.kind,
        model.offer.name,
        model.values | {name: f"sha256:{content[path]}" for name, path in path_parameters.items()},
        code,
        sorted(
            {("weights", content[path]) for path in context.fetched} | {(path.name, content[path]) for path in others}
        ),
        libraries.versions(found.libraries),
        dict(context.settings),
        context.labels,
    )
    inputs = {str(folders.absolute(path)): code[name] for name, (path, _) in namespace.code.items()}
    return Identified(identity, inputs | {str(path): digest for path, digest in content.items()})


def unchanged(inputs: dict[str, str]) -> bool:
    try:
        return all(digests.of_path(Path(path)) == digest for path, digest in inputs.items())
    except OSError:
        return False
