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
    apart: bool = False
    """Whether it runs in a process of its own, where what it does to global state reaches no other model."""

    def __str__(self) -> str:
        return f"{self.offer.kind} {self.label}"

    @property
    def changed_values(self) -> dict[str, Setting]:
        """Those that are not the defaults."""
        defaults = {parameter.name: parameter.default for parameter in self.offer.parameters}
        return {name: value for name, value in self.values.items() if value != defaults[name]}

    def existing_paths(self, folder: Path) -> dict[str, Path]:
        """The parameters whose value names a file or folder, as seen from `folder`."""
        found = {}
        for name, value in self.values.items():
            try:
                if isinstance(value, str) and value and (path := folders.absolute(value, folder)).exists():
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

    @property
    def without_versions(self) -> object:
        """The model, its parameters and its weights, whatever code and libraries compute it."""
        return self.kind, self.name, self.parameters, sorted(sha for name, sha in self.files if name[-3:] != ".py")


class Identified(msgspec.Struct, frozen=True):
    identity: Identity
    inputs: dict[str, str]
    """The digest of each file and folder behind the identity, by path: while they hold, so does it."""
    chooses_files: bool
    """Whether its own code picks files. Only loading it again can then tell which it would pick now."""
    takes_batches: bool = False


def identify(model: Model, namespace: Namespace, found: Survey, context: Context, read: Iterable[Path]) -> Identified:
    path_typed = {each.name for each in model.offer.parameters if each.type == "path"}
    path_parameters = {
        name: path
        for name, path in (model.existing_paths(namespace.folder) | model.existing_paths(Path.cwd())).items()
        if (path.is_file() or name in path_typed or path in context.dependencies) and name != model.offer.stand_in
    }
    # A default such as dirname(__file__) must not tie the identity to where the plugin lies.
    here = str(Path(namespace.code[namespace.entry][0]).parent)
    values = {
        name: "." + value.removeprefix(here) if isinstance(value, str) and Path(value).is_relative_to(here) else value
        for name, value in model.values.items()
        if name != model.offer.stand_in  # each of its images counts in that image's own key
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
        values | {name: f"sha256:{content[path]}" for name, path in path_parameters.items()},
        {"plugin" if name == namespace.entry else name: digest for name, digest in code.items()},
        sorted(
            {("weights", content[path]) for path in context.fetched} | {(path.name, content[path]) for path in others}
        ),
        libraries.versions(found.libraries),
        dict(context.settings),
        context.labels,
    )
    inputs = {str(folders.absolute(path)): code[name] for name, (path, _) in namespace.code.items()}
    inputs |= {str(path): digest for path, digest in content.items()}
    return Identified(identity, inputs, bool(others) and model.offer.source.origin != "bundled")


def unchanged(inputs: dict[str, str]) -> bool:
    try:
        return all(digests.of_path(Path(path)) == digest for path, digest in inputs.items())
    except OSError:
        return False
