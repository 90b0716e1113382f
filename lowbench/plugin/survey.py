"""Reads a plugin's code, without running it, for all that it may import and the weights that it names."""

import ast
import contextlib
import glob
import importlib.util
import itertools
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path

from lowbench.common import folders
from lowbench.plugin.namespace import Namespace

_FOLDERS_DEEP = 3
# Native readers open these without Python seeing it.
WEIGHTS_SUFFIXES = tuple(
    f".{suffix}"
    for suffix in "bin caffemodel cfg engine h5 onnx pb prototxt pt pth safetensors tflite weights xml".split()  # noqa: SIM905
)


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
            nodes = list(_nodes(code))
            if namespace.source.origin != "bundled":
                found.files.update(_weights_named_in(nodes, [Path(path).parent, Path.cwd()]))
            for node in nodes:
                for imported in set(_imported_by(node, package)) - followed:
                    followed.add(imported)
                    _follow(imported, namespace, found)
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


def _weights_named_in(nodes: list[ast.AST], roots: list[Path]) -> Iterator[Path]:
    """Files of weights whose path can be put together from the module's strings, as in HERE / "w" / "a.onnx"."""
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    texts = {text for text in texts if 0 < len(text) < 250 and text.isprintable()}
    patterns = {glob.escape(text) for text in texts} | {
        "".join(glob.escape(str(part.value)) if isinstance(part, ast.Constant) else "*" for part in node.values)
        for node in nodes
        if isinstance(node, ast.JoinedStr)
    }
    patterns = {os.path.expanduser(each) for each in patterns if each.endswith(WEIGHTS_SUFFIXES)}  # noqa: PTH111
    places = set(roots) if patterns else set()
    for _ in range(_FOLDERS_DEEP):
        places |= {folders.absolute(at / text) for at in places for text in texts if os.path.isdir(at / text)}  # noqa: PTH112
    for place, pattern in itertools.product(places, patterns):
        yield from (folders.absolute(place / name) for name in glob.glob(pattern, root_dir=place))  # noqa: PTH207
