"""lowbench data"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import lowbench
from lowbench.cli import options
from lowbench.cli.output import print_json, print_table
from lowbench.common.errors import count, some

if TYPE_CHECKING:
    from lowbench.api.datasets import DatasetSummary

app = typer.Typer(no_args_is_help=True, help="Add, fetch, list, check and count datasets.")

_Name = Annotated[str | None, typer.Argument(metavar="[NAME]", help="By default, every added dataset.")]
_NameOption = Annotated[str | None, typer.Option("--dataset", "-d", help="The same as NAME.")]


@app.command()
def add(
    name: str,
    path: Annotated[Path, typer.Argument(help="The folder or zip that holds the images and the labels.")],
    partial: Annotated[bool, typer.Option("--partial", help="Make splits of the images present.")] = False,
    as_json: options.Json = False,
) -> None:
    """Register a dataset. Its files stay where they are."""
    _report_added(lowbench.add_dataset(name, path, partial=partial), as_json)


@app.command()
def fetch(
    name: str,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, in lowbench's home.")] = None,
    accept: Annotated[bool, typer.Option("--accept-terms", "--yes", "-y", help="Do not ask.")] = False,
    mirror: Annotated[str | None, typer.Option(metavar="URL", help="A folder with the official files.")] = None,
    as_json: options.Json = False,
) -> None:
    """Show a dataset's terms, then download, verify and add it."""
    from lowbench.api.datasets import dataset_terms

    typer.echo(dataset_terms(name), err=True)
    if not (accept or (sys.stdin.isatty() and typer.confirm("Accept these terms?", err=True))):
        raise lowbench.LowbenchError("Nothing was downloaded. To accept the terms, add --accept-terms.")
    _report_added(lowbench.fetch_dataset(name, out, accept_terms=True, mirror=mirror), as_json)


@app.command("list")
def list_all(as_json: options.Json = False) -> None:
    """List the datasets."""
    summaries = lowbench.list_datasets()
    if as_json:
        return print_json(summaries)
    rows = [(_title(each), each.error or _splits(each), each.path or "built in") for each in summaries]
    return print_table(["Dataset", "Images", "Place"], rows, text_columns=3)


@app.command()
def stats(name: _Name = None, dataset: _NameOption = None, as_json: options.Json = False) -> None:
    """Count images and objects by split, class and slice."""
    summaries = [lowbench.dataset_stats(each) for each in _chosen(name or dataset)]
    if as_json:
        return print_json(summaries[0] if name or dataset else summaries)
    for summary in summaries:
        splits = summary.splits.values()
        totals = {
            "Images": [split.images for split in splits],
            "Images present": [split.images_present for split in splits],
            "Objects": [split.objects for split in splits],
        }
        widest = max(splits, key=lambda split: split.images)
        classes = {key: [split.classes[key] for split in splits] for key in widest.classes}
        slices = {key: [split.slices.get(key, 0) for split in splits] for key in widest.slices}
        for title, table in ((_title(summary), totals), ("Objects by class", classes), ("Images by slice", slices)):
            rows = [(key, *(f"{number:,}" for number in numbers)) for key, numbers in table.items()]
            print_table(["", *summary.splits], rows, title)
    return None


@app.command()
def check(name: _Name = None, dataset: _NameOption = None, as_json: options.Json = False) -> None:
    """Decode every image, and look for missing files, stray boxes and copies across splits."""
    audits = [lowbench.check_dataset(each) for each in _chosen(name or dataset)]
    if as_json:
        print_json(audits[0] if name or dataset else audits)
    for audit in () if as_json else audits:
        verdict = "no errors" if audit.passed else "has errors"
        print(f"{audit.dataset}{' (demo data)' if audit.demo else ''}: {count(audit.images, 'image')}, {verdict}")
        for remark in audit.remarks:
            level = "error" if remark.error else "note"
            print(f"  {level}: {count(len(remark.images), 'image')} {remark.what}: {some(remark.images, 5)}")
        for note in audit.notes:
            print(f"  note: {note}")
    if not all(audit.passed for audit in audits):
        raise typer.Exit(1)


def _chosen(name: str | None) -> list[str]:
    if name:
        return [name]
    summaries = lowbench.list_datasets()
    return [each.name for each in summaries if not each.demo or len(summaries) == 1]


def _report_added(summary: "DatasetSummary", as_json: bool) -> None:
    if as_json:
        return print_json(summary)
    print(f"Added {_title(summary)}. Images: {_splits(summary)}.")
    for note in summary.notes:
        print(note)
    if missing := max(split.images - split.images_present for split in summary.splits.values()):
        print(f"{missing:,} of the images are missing. To run on those present, add it again with --partial.")
    else:
        print(f"Next: lowbench run -d {summary.name}")
    return None


def _title(summary: "DatasetSummary") -> str:
    return summary.name + (" (demo data)" if summary.demo else " (partial data)" if summary.partial else "")


def _splits(summary: "DatasetSummary") -> str:
    return ", ".join(
        f"{name} {split.images:,}" + (f" ({split.images_present:,} present)" * (split.images_present < split.images))
        for name, split in summary.splits.items()
    )
