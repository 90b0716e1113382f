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

_FILE_MODULE = "lowbench_plugin_file"


class _ExactLoader(SourceFileLoader):
    """Never reads bytecode, which stays stale after a same-size edit within one second."""

    def __init__(self, name: str, path: str, code: bytes) -> None:
        super().__init__(name, path)
        self.code = code

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.code, self.path, "exec", dont_inherit=True)


class Namespace:
    """One plugin's `sys.path`, working folder and modules, in force only within `entered()`.

    Two research repositories both have a `model.py`. Without this, the second would get the first one's.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.code: dict[str, tuple[str, bytes]] = {}
        """The plugin's own modules by name: each one's path and bytes."""
        self.sealed = False
        """Set once the identity is fixed. Code that it does not cover is then refused."""
        is_file = source.origin == "file"
        self.entry = _FILE_MODULE if is_file else source.target.partition(":")[0].strip()
        self._added_paths = [str(Path(source.target).parent)] if is_file else []
        self._shared_paths: list[str] = []
        self._folder = Path.cwd()
        self._private_names = {_FILE_MODULE}
        self._private_modules: dict[str, ModuleType] = {}

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        self._shared_paths, outer_folder = list(sys.path), Path.cwd()
        sys.path[:0] = self._added_paths
        sys.modules.update(self._private_modules)
        sys.meta_path.insert(0, self)
        os.chdir(self._folder)
        try:
            yield
        finally:
            self._folder = Path.cwd()
            os.chdir(outer_folder)
            sys.meta_path.remove(self)
            self._private_modules = {name: sys.modules.pop(name) for name in self._private_names if name in sys.modules}
            if sys.path != self._added_paths + self._shared_paths:
                self._added_paths = self._own_paths()
                self._shared_paths += [path for path in self._new_paths() if path not in self._added_paths]
            sys.path[:] = self._shared_paths

    def import_plugin(self) -> object:
        importlib.invalidate_caches()
        if self.source.origin == "file":
            return importlib.import_module(_FILE_MODULE)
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
        if name.partition(".")[0] in self._private_names or (
            path is None and PathFinder.find_spec(name, self._own_paths())
        ):
            self._private_names.add(name)
        return spec

    def locate(self, name: str, path: Sequence[str] | None = None) -> ModuleSpec | None:
        if name == _FILE_MODULE:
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
        """The bytes that this process has run for a module, or will run."""
        if name not in self.code:
            loader = getattr(sys.modules.get(name), "__loader__", None)
            code = loader.code if isinstance(loader, _ExactLoader) else Path(path).read_bytes()
            self.code[name] = (path, code)
        return self.code[name][1]

    def _new_paths(self) -> list[str]:
        return [path for path in sys.path if path not in self._shared_paths or path in self._added_paths]

    def _own_paths(self) -> list[str]:
        return [path for path in dict.fromkeys(self._new_paths()) if not libraries.holds(path)]
