"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on stdout.")]
PluginFiles = Annotated[
    list[Path] | None, typer.Option("--plugin", metavar="FILE", help="A plugin file. May be repeated.")
]
Device = Annotated[str, typer.Option(help="auto (CUDA if there is one), cpu, cuda, cuda:N or mps.")]
Workers = Annotated[int, typer.Option(help="Worker processes. 0 runs plugins in this process, for a debugger.")]
Timeout = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        envvar="LOWBENCH_TIMEOUT",
        help="How long one call may take for each megapixel before it counts as hung.  [default: 120]",
    ),
]
