"""What a site is built from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from lowbench.reports.study_files import Filed
from lowbench.store.records import Result
from lowbench.submitting.manifest import Manifest
from lowbench.submitting.verdicts import Mark


@dataclass(frozen=True)
class Submitted:
    folder: str
    manifest: Manifest
    mark: Mark


@dataclass(frozen=True)
class Content:
    results: list[Result]
    """The newest comes last."""
    resamples: Callable[[str], bytes]
    local: bool
    """Only then may a page show the datasets' pictures or this machine's folders."""
    studies: list[Filed] = field(default_factory=list)
    submitted: Mapping[str, Submitted] = field(default_factory=dict)
    """By run."""
