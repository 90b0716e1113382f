"""lowbench run"""

from typing import Annotated

import typer

import lowbench
from lowbench.cli import options
from lowbench.cli.output import print_json
from lowbench.common.errors import count, some


def _models(kind: str) -> object:
    return typer.Option(f"--{kind}", metavar="MODEL", help=f"Repeat it for more {kind}s.")


def run(
    dataset: options.Dataset = "demo",
    split: options.Split = None,
    detectors: Annotated[list[str] | None, _models("detector")] = None,
    proposers: Annotated[list[str] | None, _models("proposer")] = None,
    enhancers: Annotated[list[str] | None, _models("enhancer")] = None,
    denoisers: Annotated[list[str] | None, _models("denoiser")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Run every plugin that is ready.")] = False,
    plugins: options.PluginFiles = None,
    denoise_first: options.DenoiseFirst = False,
    mixes: Annotated[
        list[str] | None, typer.Option("--mix", metavar="NAME", help="The detectors trained on it.")
    ] = None,
    only_classes: options.OnlyClasses = "",
    protocol: options.Protocol = None,
    score_threshold: options.ScoreThreshold = 0.5,
    trained_on: options.TrainedOn = None,
    limit: Annotated[int | None, typer.Option(help="Try only this many images. Enters no board.")] = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: Annotated[str, typer.Option(help="float32, bf16, or fp16 on a GPU. It makes other runs.")] = "float32",
    batch_size: Annotated[
        int | None, typer.Option(help="The most images at once.  [default: 32, and 1 on a CPU]")
    ] = None,
    workers: options.Workers = 1,
    ray: options.Ray = None,
    timeout: options.Timeout = None,
    as_json: options.Json = False,
) -> None:
    """Run models over a dataset and score them.

    A MODEL is written name or name:key=value,key=value. The flags span a grid, which always holds the raw
    images as the control. Stop it at any time: the same command computes only what is missing.
    """
    results = lowbench.run(
        dataset,
        split=split,
        detectors=detectors or (),
        proposers=proposers or (),
        enhancers=enhancers or (),
        denoisers=denoisers or (),
        all=everything,
        plugins=plugins or (),
        denoise_first=denoise_first,
        mixes=mixes or (),
        only_classes=only_classes,
        protocol=protocol,
        score_threshold=score_threshold,
        trained_on=trained_on or (),
        limit=limit,
        seed=seed,
        device=device,
        precision=precision,
        batch_size=batch_size,
        workers=workers,
        ray=ray,
        timeout=timeout,
    )
    if as_json:
        print_json(list(results))
    elif results:
        from lowbench.cli.run_tables import print_grid

        print_grid(results)
    typer.echo(f"Leaderboard: {results.leaderboard}", err=as_json)
    if results.failures:
        unfinished = list(dict.fromkeys(name for failure in results.failures for name in failure.pipelines))
        typer.echo(f"{count(len(unfinished), 'pipeline')} did not finish: {some(unfinished, 8)}.", err=True)
        raise typer.Exit(1)
