"""Downloads ExDark from where its authors publish it."""

import zipfile
from pathlib import Path

from lowbench.common import downloads
from lowbench.common.reporter import Reporter
from lowbench.data import exdark, files

TERMS = """\
ExDark is the work of Yuen Peng Loh and Chee Seng Chan, and is for non-commercial research only.
For commercial use, ask its authors. Cite "Getting to Know Low-light Images with The Exclusively Dark
Dataset", Computer Vision and Image Understanding 178 (2019), 30-42.
Its home and full terms: https://github.com/cs-chan/Exclusively-Dark-Image-Dataset
The download is 1.5 GB."""

_DRIVE = "https://drive.google.com/uc?id="
_URLS = {
    exdark.LIST_NAME: exdark.LIST_URL,
    "ExDark_Annno.zip": f"{_DRIVE}1P3iO3UYn7KoBi5jiUkogJq96N6maZS1i",
    "ExDark.zip": f"{_DRIVE}1BHmPgu8EsHoFDDkMGLVoXIlCth2dW6Yx",
}


def download(folder: Path, mirror: str | None, labels_only: bool, reporter: Reporter) -> None:
    for name, official in list(_URLS.items())[: -1 if labels_only else None]:
        url = f"{mirror.rstrip('/')}/{name}" if mirror else official
        reporter.status(f"Fetching {name}")
        fault = _list_fault if name == exdark.LIST_NAME else _zip_fault
        downloads.download(url, folder / name, fault, reporter.bytes)


def _list_fault(path: Path) -> str | None:
    return downloads.digest_fault(path, exdark.LIST_SHA256)


def _zip_fault(path: Path) -> str | None:
    """The authors publish no checksum for the zips, so each member is held to its own CRC."""
    try:
        with zipfile.ZipFile(path) as archive:
            damaged = archive.testzip()
    except files.ZIP_ERRORS as error:
        return f"it is not a whole zip ({error})"
    return damaged and f"{damaged} is damaged in it"
