"""Imports a plugin from the very bytes that are hashed, and keeps its modules apart from other plugins'."""

import contextlib
import importlib.util
import os
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from lowbench.plugin import libraries
from lowbench.plugin.sources import Source


class _ExactLoader(SourceFileLoader):
    """Never reads bytecode, which stays stale after a same-size edit within one second."""

    def __init__(self, name: str, path: str, code: bytes) -> None:
        super().__init__(name, path)
        self.code = code

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.code, self.path, "exec", dont_inherit=True)


class Namespace:
    """One plugin's `sys.path`, working folder and modules, in force only within `entered()`.

    Two research repositories both have a `model.py`. In one process, the second would get the first one's.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.code: dict[str, tuple[str, bytes]] = {}
        """The plugin's own modules by name: each one's path and bytes."""
        self.sealed = False
        """Set once the identity is fixed. Code that it does not cover is then refused."""
        is_file = source.origin == "file"
        self.entry = _module_name(source.target) if is_file else source.target.partition(":")[0].strip()
        self._added_paths = [str(Path(source.target).parent)] if is_file else []
        self._shared_paths: list[str] = []
        self.folder = Path.cwd()
        self._private_packages = {self.entry.partition(".")[0]} if source.origin != "bundled" else set()
        self._hidden: dict[str, ModuleType] = {}
        self._private_modules: dict[str, ModuleType] = {}

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        self._shared_paths, outer_folder, outer_arguments = list(sys.path), Path.cwd(), sys.argv
        sys.path[:0] = self._added_paths
        self._hidden = _take_modules(self._private_packages)
        sys.modules.update(self._private_modules)
        sys.meta_path.insert(0, self)
        sys.argv = [self.source.target]  # research code often parses arguments as it is imported
        os.chdir(self.folder)
        modules = len(sys.modules), len(self._private_packages)
        try:
            yield
        finally:
            self.folder, sys.argv = Path.cwd(), outer_arguments
            os.chdir(outer_folder)
            sys.meta_path.remove(self)
            if self.sealed and modules == (len(sys.modules), len(self._private_packages)):  # the usual call
                self._private_modules = {n: sys.modules.pop(n) for n in self._private_modules if n in sys.modules}
            else:
                self._private_modules = _take_modules(self._private_packages)
            sys.modules.update(self._hidden)
            if sys.path != self._added_paths + self._shared_paths:
                self._added_paths = self._own_paths()
                self._shared_paths += [path for path in self._new_paths() if path not in self._added_paths]
            sys.path[:] = self._shared_paths

    def import_plugin(self) -> object:
        importlib.invalidate_caches()
        # A module of the same name may be loaded already: a library that the plugin brings its own fork of,
        # or an earlier version that the caller imported.
        stale = {
            name.partition(".")[0]
            for name, (_, code) in self.code.items()
            if name in sys.modules and getattr(sys.modules[name].__loader__, "code", None) != code
        }
        if self.source.origin != "bundled":
            self._hidden |= _take_modules(stale)
            self._private_packages |= stale
        if self.source.origin == "file":
            return importlib.import_module(self.entry)
        return pkgutil.resolve_name(self.source.target)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """The import system's finder protocol."""
        spec = self.locate(name, path)
        if spec is None or not self.owns(name, spec):
            return spec
        if isinstance(spec.loader, SourceFileLoader):
            if self.sealed and name not in self.code:
                raise ImportError(
                    f"{spec.origin} is first imported during a call, so its edits would go unnoticed. "
                    "Import it in load()."
                )
            spec.loader = _ExactLoader(name, spec.loader.path, self.read(name, spec.loader.path))
        # What any plugin can import under this name stays shared: large packages cannot be imported twice.
        if path is None and PathFinder.find_spec(name, self._own_paths()):
            self._private_packages.add(name)
        return spec

    def locate(self, name: str, path: Sequence[str] | None = None) -> ModuleSpec | None:
        if name == self.entry and self.source.origin == "file":
            loader = SourceFileLoader(name, self.source.target)
            return importlib.util.spec_from_file_location(
                name, self.source.target, loader=loader, submodule_search_locations=None
            )
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        return next(filter(None, (finder.find_spec(name, path) for finder in others)), None)

    def owns(self, name: str, spec: ModuleSpec) -> bool:
        """Whether a module is the plugin's own code, as opposed to a library's or lowbench's."""
        package = name.partition(".")[0]
        if package == self.entry.partition(".")[0]:
            return True
        places = [spec.origin] if spec.has_location else list(spec.submodule_search_locations or ())
        return package != "lowbench" and any(place and not libraries.holds(place) for place in places)

    def read(self, name: str, path: str) -> bytes:
        """The bytes that are hashed and run, read once."""
        if name not in self.code:
            self.code[name] = (path, Path(path).read_bytes())
        return self.code[name][1]

    def _new_paths(self) -> list[str]:
        return [path for path in sys.path if path not in self._shared_paths or path in self._added_paths]

    def _own_paths(self) -> list[str]:
        return [path for path in dict.fromkeys(self._new_paths()) if not libraries.holds(path)]


def _module_name(file: str) -> str:
    """The file's own name where that is free, so that processes which the plugin spawns can import it."""
    stem = Path(file).stem
    taken = not stem.isidentifier() or stem in sys.modules or importlib.util.find_spec(stem)
    return "lowbench_plugin_file" if taken else stem


def _take_modules(packages: set[str]) -> dict[str, ModuleType]:
    present = tuple(f"{package}." for package in packages if package in sys.modules)
    names = [name for name in sys.modules if f"{name}.".startswith(present)] if present else []
    return {name: sys.modules.pop(name) for name in names}
