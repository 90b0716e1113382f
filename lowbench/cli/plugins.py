"""lowbench plugins"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import lowbench
from lowbench.cli import options
from lowbench.cli.output import print_json, print_table

app = typer.Typer(no_args_is_help=True, help="List, start and check plugins.")

_MARKS = {"passed": "ok      ", "failed": "FAILED  ", "untested": "untested"}


@app.command("list")
def list_all(
    plugins: options.PluginFiles = None, timeout: options.Timeout = None, as_json: options.Json = False
) -> None:
    """List every model, and whether it is ready."""
    infos = lowbench.list_plugins(plugins or (), timeout=timeout)
    if as_json:
        print_json(infos)
        return
    rows = [
        (info.kind, info.name, " ".join(map(str, info.parameters)), info.licence or "not stated", info.status)
        for info in infos
        if info.kind
    ]
    print_table(["Kind", "Name", "Parameters", "Licence", "Status"], rows, text_columns=range(5))
    for info in infos:
        if info.kind is None:
            print(f"\n{info.name} is {info.status}")


@app.command()
def new(
    name: str,
    kind: Annotated[str, typer.Option(help="enhancer, denoiser, detector or proposer.")] = "enhancer",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, ./NAME.")] = None,
) -> None:
    """Write an installable plugin, with a test, to start from."""
    module = lowbench.new_plugin(name, kind, out)
    file, folder = shlex.quote(str(module)), shlex.quote(str(module.parent.absolute()))
    print(f"Wrote {module}. Put your model in it, then:")
    print(f"  lowbench plugins check {file}\n  lowbench run --plugin {file}")
    print(f"To use it without --plugin: pip install --editable {folder}")


@app.command()
def check(
    targets: Annotated[
        list[str] | None, typer.Argument(metavar="[MODEL | FILE.py]...", help="By default, all that are ready.")
    ] = None,
    plugins: options.PluginFiles = None,
    image: Annotated[Path | None, typer.Option(help="A picture of something that the model can find.")] = None,
    device: options.Device = "auto",
    workers: options.Workers = 1,
    timeout: options.Timeout = None,
    as_json: options.Json = False,
) -> None:
    """Try models for the usual mistakes in shapes, types, boxes and repeatability."""
    files = [target for target in targets or () if target.endswith(".py") and "=" not in target]
    reports = lowbench.check_plugins(
        [target for target in targets or () if target not in files],
        plugins=[*files, *(plugins or ())],
        image=image,
        device=device,
        workers=workers,
        timeout=timeout,
    )
    if as_json:
        print_json(reports)
    for report in () if as_json else reports:
        print(f"{report.kind or 'plugin'} {report.name}")
        for finding in report.findings:
            print(f"  {_MARKS[finding.status]} {finding.check}" + (f": {finding.detail}" if finding.detail else ""))
        if report.log and not report.passed:
            print(f"  Traceback: {report.log}")
    if not all(report.passed for report in reports):
        raise typer.Exit(1)
