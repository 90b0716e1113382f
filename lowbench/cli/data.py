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

app = typer.Typer(no_args_is_help=True, help="Add, fetch, check, count, export and darken datasets.")

_Name = Annotated[str | None, typer.Argument(metavar="[NAME]", help="By default, every added dataset.")]
_RequiredName = Annotated[str | None, typer.Argument(metavar="NAME", help="A name from `data list`.")]
_NameOption = Annotated[str | None, typer.Option("--dataset", "-d", help="The same as NAME.")]


@app.command()
def add(
    name: str,
    path: Annotated[Path, typer.Argument(help="A folder or zip, a JSON file of labels or a data.yaml.")],
    partial: Annotated[bool, typer.Option("--partial", help="Make splits of the images present.")] = False,
    slices: Annotated[Path | None, typer.Option(metavar="CSV", help="Image names and their attributes.")] = None,
    as_json: options.Json = False,
) -> None:
    """Register a dataset. Its files stay where they are."""
    _report_added(lowbench.add_dataset(name, path, partial=partial, slices=slices), as_json)


@app.command()
def fetch(
    name: str,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, in lowbench's home.")] = None,
    accept: Annotated[bool, typer.Option("--accept-terms", "--yes", "-y", help="Do not ask.")] = False,
    mirror: Annotated[str | None, typer.Option(metavar="URL", help="A folder with the official files.")] = None,
    labels_only: Annotated[bool, typer.Option("--labels-only", help="Enough for score and verify.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show a dataset's terms, then download, verify and add it."""
    from lowbench.api.datasets import dataset_terms

    typer.echo(dataset_terms(name), err=True)
    if not (accept or (sys.stdin.isatty() and typer.confirm("Accept these terms?", err=True))):
        raise lowbench.LowbenchError("Nothing was downloaded. To accept the terms, add --accept-terms.")
    _report_added(lowbench.fetch_dataset(name, out, accept_terms=True, mirror=mirror, labels_only=labels_only), as_json)


@app.command("list")
def list_all(as_json: options.Json = False) -> None:
    """List the datasets."""
    summaries = lowbench.list_datasets()
    if as_json:
        return print_json(summaries)
    rows = [(_title(each), each.error or _splits(each), each.path or "built in") for each in summaries]
    return print_table(["Dataset", "Images", "Place"], rows, text_columns=range(3))


@app.command()
def stats(
    name: _Name = None,
    dataset: _NameOption = None,
    figure: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Also draw it, as .svg, .pdf or .png.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Count images and objects by split, class and slice."""
    summaries = [
        lowbench.dataset_stats(each, figure=figure)
        for each in _chosen(_required(name or dataset) if figure else name or dataset)
    ]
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
        crowding = {
            key: [split.by_number_of_objects()[key] for split in splits] for key in widest.by_number_of_objects()
        }
        tables = {
            _title(summary): totals,
            "Objects by class": classes,
            "Images by their number of objects": crowding,
            "Images by slice": slices,
        }
        for title, table in tables.items():
            whole = widest.objects if table is classes else widest.images
            shares = {
                key: [f"{max(numbers) / max(whole, 1):.1%}"] * (table is not totals) for key, numbers in table.items()
            }
            rows = [(key, *(f"{number:,}" for number in numbers), *shares[key]) for key, numbers in table.items()]
            print_table(["", *summary.splits, *["Share"] * (table is not totals)], rows, title)
        most = max(widest.objects_per_image, default=0)
        print(f"Objects an image: {widest.objects / max(widest.images, 1):.2f}, and at most {most}")
    return None


@app.command()
def check(name: _Name = None, dataset: _NameOption = None, as_json: options.Json = False) -> None:
    """Look for bad images, stray boxes and copies across splits."""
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


@app.command()
def export(
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="A new or empty folder.")],
    name: _RequiredName = None,
    dataset: _NameOption = None,
    file_format: Annotated[str, typer.Option("--format", help="coco or yolo.")] = "coco",
    splits: Annotated[
        list[str] | None, typer.Option("--split", help="May be repeated. By default, the test split.")
    ] = None,
    mix: options.Mix = None,
    enhancer: options.OneModel = None,
    denoiser: options.OneModel = None,
    plugins: options.PluginFiles = None,
    labels_only: Annotated[bool, typer.Option("--labels-only", help="Write the COCO JSON alone.")] = False,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    workers: options.Workers = 1,
    timeout: options.Timeout = None,
    as_json: options.Json = False,
) -> None:
    """Write splits as a COCO or YOLO dataset, losslessly."""
    folder = lowbench.export_dataset(
        _required(name or dataset),
        out,
        format=file_format,
        splits=splits or (),
        mix=mix,
        enhancer=options.only("enhancer", enhancer),
        denoiser=options.only("denoiser", denoiser),
        plugins=plugins or (),
        labels_only=labels_only,
        seed=seed,
        device=device,
        workers=workers,
        timeout=timeout,
    )
    if as_json:
        print_json({"path": str(folder)})
    else:
        print(f"Wrote {folder}")


@app.command()
def darken(
    source: _RequiredName = None,
    dataset: _NameOption = None,
    stops: Annotated[str, typer.Option(metavar="A,B", help="Each stop halves the light.")] = "2,4,6",
    name: Annotated[str | None, typer.Option("--name", help="Of the new dataset. By default, NAME-dark.")] = None,
    split: options.Split = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, in lowbench's home.")] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Make and add a darkened copy of a split."""
    levels = options.numbers("--stops", stops, float)
    made = lowbench.darken_dataset(
        _required(source or dataset), name=name, stops=levels, split=split, out=out, seed=seed
    )
    _report_added(made, as_json)


@app.command()
def bright(
    dark: Annotated[str, typer.Option(metavar="NAME", help="The dark dataset, whose classes it gets.")],
    source: _RequiredName = None,
    dataset: _NameOption = None,
    name: Annotated[str | None, typer.Option("--name", help="Of the new dataset. By default, NAME-bright.")] = None,
    per_class: Annotated[str, typer.Option(metavar="TRAIN,VAL,TEST", help="Images of each class.")] = "250,150,250",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, in lowbench's home.")] = None,
    seed: Annotated[int, typer.Option(help="Of the draw.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Make and add a dark dataset's bright counterpart, from COCO."""
    counts = options.numbers("--per-class", per_class, int)
    made = lowbench.bright_dataset(_required(source or dataset), dark, name=name, per_class=counts, out=out, seed=seed)
    _report_added(made, as_json)


def _required(name: str | None) -> str:
    if not name:
        raise lowbench.LowbenchError("Name a dataset. `lowbench data list` shows them.")
    return name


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
        print(
            f"{missing:,} of the images are missing. `score` needs none; to `run` on the rest, add it with --partial."
        )
    else:
        print(f"Next: lowbench run -d {summary.name}")
    return None


def _title(summary: "DatasetSummary") -> str:
    release = f" ({summary.release} labels)" if summary.release else ""
    return summary.name + release + (" (demo data)" if summary.demo else " (partial data)" if summary.partial else "")


def _splits(summary: "DatasetSummary") -> str:
    return ", ".join(
        f"{name} {split.images:,}" + (f" ({split.images_present:,} present)" * (split.images_present < split.images))
        for name, split in summary.splits.items()
    )
