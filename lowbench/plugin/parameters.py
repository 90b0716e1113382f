"""A model's parameters: read from its load function, and written `name:key=value,key=value`."""

import contextlib
import functools
import inspect
import math
import re
from collections.abc import Callable, Sequence

import msgspec

from lowbench.common import folders
from lowbench.common.errors import LowbenchError, unknown
from lowbench.plugin.context import Setting

_SCALARS = {"bool": bool, "int": int, "float": float, "str": str}
_EXPECTED = {"bool": "true or false", "int": "a whole number", "float": "a number"}


class Parameter(msgspec.Struct, frozen=True):
    name: str
    type: str
    """bool, int, float, str or path; any, where the load function gives no hint."""
    required: bool
    default: Setting = None

    def __str__(self) -> str:
        return f"{self.name}={self.type.upper() if self.required else spell(self.default)}"


def of_load(load: Callable[..., object]) -> list[Parameter]:
    """The arguments after `ctx`, but for those that `functools.partial` has fixed."""
    arguments = list(inspect.signature(load).parameters.values())
    if not arguments:
        raise TypeError("load must take the context as its first argument: def load(ctx)")
    fixed = load.keywords if isinstance(load, functools.partial) else {}
    found = []
    for argument in arguments[1:]:
        if argument.name in fixed or argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            continue
        required, kind = argument.default is argument.empty, _type_of(argument)
        default = None if required else argument.default
        if kind == "path" and default is not None:
            default = str(default)
        elif kind == "float" and isinstance(default, int):
            default = float(default)
        if isinstance(default, Setting):  # other defaults cannot be typed, so they stay as the code has them
            found.append(Parameter(argument.name, kind, required, default))
    return found


def parse(text: str) -> tuple[str, dict[str, str]]:
    name, _, rest = text.strip().partition(":")
    given: dict[str, str] = {}
    # A comma starts a new parameter only before `key=`, so a value may hold commas.
    for item in re.split(r",(?=\s*[\w-]+\s*=)", rest) if rest.strip() else ():
        key, equals, value = (part.strip() for part in item.partition("="))
        key = key.replace("-", "_")
        if not (key and equals and value):
            raise LowbenchError(f"Cannot read '{text}'. A model is written name or name:key=value,key=value.")
        if key in given:
            raise LowbenchError(f"'{text}' gives {key} twice.")
        given[key] = value
    return name.strip(), given


def bind(model: str, parameters: Sequence[Parameter], given: dict[str, str]) -> dict[str, Setting]:
    """Every parameter's value, the defaults included."""
    by_name = {parameter.name: parameter for parameter in parameters}
    for key in given:
        if key not in by_name:
            raise LowbenchError(f"{model}: {unknown('parameter', key, by_name)}")
    if missing := [str(each) for each in parameters if each.required and each.name not in given]:
        raise LowbenchError(f"{model} needs a parameter: write {model}:{','.join(missing)}")
    return {
        name: _convert(model, parameter, given[name]) if name in given else parameter.default
        for name, parameter in by_name.items()
    }


def written(name: str, values: dict[str, Setting]) -> str:
    listed = ",".join(f"{key}={spell(value)}" for key, value in values.items())
    return f"{name}:{listed}" if listed else name


def spell(value: Setting) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _type_of(argument: inspect.Parameter) -> str:
    # By name, since an annotation may be a string that cannot be evaluated.
    hinted = set(re.findall(r"\w+", str(argument.annotation)))
    if argument.annotation is argument.empty:
        hinted = {type(argument.default).__name__}
        if hinted == {"int"}:  # `sigma=25` says nothing against 12.5
            return "any"
    if hinted & {"list", "tuple", "List", "Tuple", "Sequence"} or re.search(
        r"Literal\[['\"]", str(argument.annotation)
    ):
        return "str"
    names = hinted & _SCALARS.keys()
    if not names and any(word.endswith("Path") for word in hinted):
        return "path"
    return names.pop() if len(names) == 1 else "any"


def _convert(model: str, parameter: Parameter, text: str) -> Setting:
    if text.lower() == "none" and parameter.default is None and not parameter.required:
        return None
    if parameter.type == "path" and not folders.absolute(text).exists():
        raise LowbenchError(f"{model}: {parameter.name}={text} names no file or folder.")
    if parameter.type in ("path", "str"):
        return text
    for kind in ("int", "float", "bool") if parameter.type == "any" else (parameter.type,):
        with contextlib.suppress(ValueError, msgspec.ValidationError):
            value = msgspec.convert(text, bool, strict=False) if kind == "bool" else _SCALARS[kind](text)
            if isinstance(value, int | float) and math.isfinite(value):
                return value
    if parameter.type == "any":
        return text
    raise LowbenchError(f"{model}: {parameter.name} must be {_EXPECTED[parameter.type]}, not '{text}'.")
