"""Files that a failed download leaves under the name of what was wanted."""

import re
from pathlib import Path

HEAD_BYTES = 512

_WEB_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*|<!--.*?-->\s*)?<(!doctype html|html|head|Error>)", re.I | re.S
)


def of_content(head: bytes) -> str | None:
    """What it is, from its first bytes, as the end of a sentence."""
    if _WEB_PAGE.match(head[:HEAD_BYTES]):
        return "a web page, saved in place of the file. Download it again, from its direct link"
    if head.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, and not the file itself. Fetch it with `git lfs pull`"
    return None


def of_file(path: Path) -> str | None:
    with path.open("rb") as file:
        return of_content(file.read(HEAD_BYTES))
