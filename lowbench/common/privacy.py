"""Takes this machine's folders, and with them its user's name, out of what is published."""

import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

# From the start of an absolute path to its last slash. It ends before a model's next parameter, or the next model.
_FOLDERS = re.compile(
    r"""(?:^|(?<=[=\s("'\[,])|(?<=:)(?!//))(?:~[\w.-]*|\.\.|[A-Za-z]:|file:)?(?=[/\\]\S)
        (?:(?!,\s*[\w-]+\s*=|\+[^\s:,=+/\\]+:[\w-]+=).)*[/\\](?=[^/\\,+])""",
    re.VERBOSE,
)


def without_folders(value: T) -> T:
    """Of each path in a text or a record, only the last part stays."""
    home = re.compile(rf"(?<![\w/.-]){re.escape(str(Path.home()))}(?![\w.-])") if Path.home().name else None

    def cleaned(part: Any) -> Any:
        if isinstance(part, str):
            has_slash = "/" in part or "\\" in part
            return _FOLDERS.sub("…/", home.sub("~", part) if home else part) if has_slash else part
        if isinstance(part, dict):
            return {cleaned(key): cleaned(item) for key, item in part.items()}
        return list(map(cleaned, part)) if isinstance(part, list | tuple) else part

    return msgspec.convert(cleaned(msgspec.to_builtins(value)), type(value))
