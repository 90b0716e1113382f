"""Downloads that resume, and that appear under their name only once they are verified."""

import glob
import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from lowbench.common import digests, folders, impostors
from lowbench.common.errors import NotReady

# Called with what is being done, the bytes done, and the bytes in all where they are known.
OnProgress = Callable[[str, int, int | None], None]


def find(sha256: str) -> Path | None:
    """The file in the weights folder that has this digest, whatever its name."""
    files = digests.visible_files(folders.weights())
    likeliest_first = sorted(files, key=lambda file: not file.name.startswith(sha256[:12]))
    return next((file for file in likeliest_first if digests.of_file(file) == sha256), None)


def fetch(url: str, sha256: str, progress: OnProgress) -> Path:
    """The file with this digest, downloaded into the weights folder unless it is there."""
    if found := find(sha256):
        return found
    target = folders.weights() / f"{sha256[:12]}-{PurePosixPath(urlsplit(url).path).name}"
    try:
        return download(url, target, lambda file: digest_fault(file, sha256), progress)
    except NotReady as error:
        placed = [
            f" {file} is {fault}."
            for file in digests.visible_files(folders.weights())
            if (fault := impostors.of_file(file))
        ]
        raise NotReady(
            f"{error} A copy placed in {folders.weights()} is used under any name.{''.join(placed)}"
        ) from error


def download(url: str, target: Path, fault: Callable[[Path], str | None], progress: OnProgress) -> Path:
    """Bring `url` to `target`. `fault` says what is wrong with a file, or returns None."""
    import filelock
    import gdown

    incoming = target.parent / ".incoming" / target.name
    incoming.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{incoming}.lock"):
        if target.exists() and fault(target) is None:
            return target
        try:
            gdown.download(
                url,
                str(incoming),
                quiet=True,
                resume=True,
                use_cookies=False,
                timeout=60,
                retries=1,
                progress=lambda done, total: progress(f"Downloading {target.name}", done, total),
            )
        except (OSError, gdown.exceptions.DownloadError) as error:
            parts = list(incoming.parent.glob(f"{glob.escape(incoming.name)}*.part"))
            if parts and re.search(r"did not honor|\b416 Client Error", str(error)):  # the server cannot resume
                for part in parts:
                    part.unlink()
                raise NotReady(f"{url} cannot be resumed. Repeat the command to start it anew.") from error
            raise NotReady(f"Could not download {url}: {root_cause(error)}.") from error
        if reason := fault(incoming):
            if "web page" in (impostors.of_file(incoming) or ""):
                reason = "the server sent a web page in place of the file"
            incoming.unlink()
            raise NotReady(f"The download from {url} was discarded: {reason}.")
        return incoming.replace(target)


def digest_fault(file: Path, sha256: str) -> str | None:
    actual = digests.of_file(file)
    return None if actual == sha256 else f"its sha256 is {actual}, not {sha256}"


def root_cause(error: BaseException) -> str:
    """HTTP libraries wrap one plain reason in several layers of their own."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return " ".join(str(error).split()).rstrip(".") or type(error).__name__
