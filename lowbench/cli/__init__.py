"""The command line. Its modules import the rest of lowbench inside their commands, to keep `--help` quick."""

import io
import sys
from typing import Annotated

import typer

from lowbench.cli import apply, compare, data, leaderboard, mix, plugins, run, runs, score, study, submit, train, verify
from lowbench.common.errors import LowbenchError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run.run)
app.command()(score.score)
app.command()(compare.compare)
app.command()(apply.apply)
app.command()(leaderboard.leaderboard)
app.command()(submit.submit)
app.command()(verify.verify)
app.command()(mix.mix)
app.command()(train.train)
app.add_typer(study.app, name="study")
app.add_typer(data.app, name="data")
app.add_typer(plugins.app, name="plugins")
app.add_typer(runs.app, name="runs")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"lowbench {version('lowbench')}")
        raise typer.Exit


@app.callback()
def _lowbench(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Benchmark object detection in low light. Start with: lowbench run"""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a legacy code page has no minus sign
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="lowbench")
    except MemoryError:
        sys.exit("Error: This machine ran out of memory. What was finished is kept.")
    except (LowbenchError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_status if isinstance(error, LowbenchError) else 2)
