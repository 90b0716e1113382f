"""Writes a new plugin as an installable project with a test."""

import re
from pathlib import Path

import jinja2

from lowbench.common.errors import LowbenchError, unknown
from lowbench.plugin.specs import STAGE_TYPES


def create(name: str, kind: str, folder: Path) -> Path:
    """Returns the plugin's module."""
    if kind not in STAGE_TYPES:
        raise LowbenchError(unknown("kind", kind, STAGE_TYPES))
    if not re.fullmatch(r"[A-Za-z0-9]+([-_][A-Za-z0-9]+)*", name):
        raise LowbenchError(f"'{name}' cannot name a package. Use letters, digits and hyphens, as in my-net.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise LowbenchError(f"{folder} exists already. Choose another name, or another folder with --out.")
    module = f"lowbench_{name.lower().replace('-', '_')}_{kind}"
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("lowbench.plugin"), keep_trailing_newline=True, trim_blocks=True
    )
    files = {"pyproject.toml": "pyproject.toml", "plugin.py": f"{module}.py", "test.py": f"test_{module}.py"}
    folder.mkdir(parents=True, exist_ok=True)
    for template, file in files.items():
        text = templates.get_template(f"{template}.j2").render(name=name, kind=kind, module=module)
        (folder / file).write_text(text, encoding="utf-8")
    return folder / files["plugin.py"]
