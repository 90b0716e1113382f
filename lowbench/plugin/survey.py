"""Reads a plugin's code, without running it, for all that it may import and the weights that it names."""

import ast
import contextlib
import importlib.util
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path

from lowbench.common import folders
from lowbench.plugin.namespace import Namespace

# Native readers open these without Python seeing it.
_WEIGHTS_SUFFIXES = (".caffemodel", ".engine", ".onnx", ".pb", ".pt", ".pth", ".safetensors", ".tflite")


@dataclass
class Survey:
    libraries: set[str] = field(default_factory=set)
    """Top-level modules that are not the plugin's own."""
    files: set[Path] = field(default_factory=set)


def survey(namespace: Namespace) -> Survey:
    """Follow the imports, those inside functions too, into `namespace.code`. The namespace must be entered."""
    found = Survey()
    followed: set[str] = set()
    parsed: set[str] = set()
    _follow(namespace.entry, namespace, found)
    while unparsed := namespace.code.keys() - parsed:
        parsed |= unparsed
        for name in unparsed:
            path, code = namespace.code[name]
            package = name if Path(path).stem == "__init__" else name.rpartition(".")[0]
            for node in _nodes(code):
                for imported in set(_imported_by(node, package)) - followed:
                    followed.add(imported)
                    _follow(imported, namespace, found)
                found.files.update(_weights_named_by(node, Path(path).parent))
    return found


def _follow(module: str, namespace: Namespace, found: Survey) -> None:
    name, *children = module.split(".")
    spec = namespace.locate(name)
    if spec is None or not namespace.owns(name, spec):
        if name != "lowbench" and name not in sys.stdlib_module_names:
            found.libraries.add(name)
        return
    while spec:
        if isinstance(spec.loader, SourceFileLoader):
            namespace.read(name, spec.loader.path)
        elif spec.has_location and spec.origin:  # a compiled extension
            found.files.add(Path(spec.origin))
        if not children or not spec.submodule_search_locations:
            return
        child = children.pop(0)
        name, spec = f"{name}.{child}", PathFinder.find_spec(child, list(spec.submodule_search_locations))


def _nodes(code: bytes) -> Iterator[ast.AST]:
    with contextlib.suppress(SyntaxError, ValueError):  # it is reported if the module is ever imported
        yield from ast.walk(ast.parse(code))


def _imported_by(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        with contextlib.suppress(ImportError):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _weights_named_by(node: ast.AST, folder: Path) -> Iterator[Path]:
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.endswith(_WEIGHTS_SUFFIXES):
        with contextlib.suppress(OSError):
            yield from filter(Path.is_file, (folders.absolute(folder / node.value), folders.absolute(node.value)))
