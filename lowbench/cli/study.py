"""lowbench study"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import lowbench
from lowbench.cli import options
from lowbench.cli.output import print_json, print_tables, say

if TYPE_CHECKING:
    from lowbench.reports.tables import Table
    from lowbench.studies.findings import FeatureStudy, Study

app = typer.Typer(no_args_is_help=True, help="Train on mixes of bright and dark images, and see which is best.")

_Seeds = Annotated[int, typer.Option(help="Trainings for each mix.")]
_MixSeed = Annotated[int, typer.Option(help="Of the draw of the mixes.")]
_Estimate = Annotated[bool, typer.Option("--estimate", help="Say what it would cost, and stop.")]
_Out = Annotated[Path | None, typer.Option(metavar="DIR", help="For the report. By default, in lowbench's home.")]
_Bright = Annotated[str, typer.Option(metavar="NAME", help="A set from `lowbench data bright`.")]
_Backbone = Annotated[str | None, typer.Option(metavar="NAME", help="Any timm model.  [default: resnet50.a1_in1k]")]
_Classes = Annotated[str, typer.Option("--only-classes", metavar="A,B", help="By default, all.")]


@app.command("day-night")
def day_night(
    dataset: options.Dataset,
    trainers: Annotated[list[str] | None, typer.Option("--trainer", metavar="MODEL", help="May be repeated.")] = None,
    ratios: options.Ratios = None,
    size: Annotated[int | None, typer.Option(help="Images in each mix.  [default: 20000]")] = None,
    dusk: Annotated[
        int | None, typer.Option(metavar="N", help="Also train with N dawn/dusk images more.  [default: 17.5%]")
    ] = None,
    by: options.By = None,
    validation: options.Validation = None,
    mix_seed: _MixSeed = 0,
    drop_overlap: options.DropOverlap = False,
    seeds: _Seeds = 3,
    only_classes: Annotated[
        str, typer.Option(metavar="A,B", help="Or all, coco, or common: with 1,000 instances.")
    ] = "common",
    pretrained: Annotated[bool, typer.Option("--pretrained", help="Start from published weights.")] = False,
    epochs: options.Epochs = None,
    batch: options.Batch = None,
    image_size: options.ImageSize = None,
    metric: Annotated[str, typer.Option(help="For effects and recommendations: ap50, ap or ap75.")] = "ap50",
    night_share: Annotated[float, typer.Option(help="Of your driving, from 0 to 1.")] = 0.5,
    estimate_only: _Estimate = False,
    out: _Out = None,
    plugins: options.PluginFiles = None,
    device: options.Device = "auto",
    workers: options.Workers = 1,
    ray: options.Ray = None,
    timeout: options.Timeout = None,
    as_json: options.Json = False,
) -> None:
    """Train detectors at day:night ratios, score them by condition and recommend a mix.

    Stop it at any time: the same command resumes. With no --trainer, it reports on the runs that are stored.
    """
    from lowbench.reports import day_night_report

    study = lowbench.study_day_night(
        dataset,
        trainers=trainers or (),
        ratios=ratios or (),
        size=size,
        dusk=dusk,
        by=by,
        validation=validation,
        mix_seed=mix_seed,
        drop_overlap=drop_overlap,
        seeds=seeds,
        only_classes=only_classes,
        pretrained=pretrained,
        epochs=epochs,
        batch=batch,
        image_size=image_size,
        metric=metric,
        night_share=night_share,
        estimate_only=estimate_only,
        out=out,
        plugins=plugins or (),
        device=device,
        workers=workers,
        ray=ray,
        timeout=timeout,
    )
    _finish(study, day_night_report.of_study(study), as_json)


@app.command("bright-dark")
def bright_dark(
    dataset: options.Dataset,
    bright: _Bright,
    backbone: _Backbone = None,
    trainer: options.OneModel = None,
    last_layer: Annotated[
        bool, typer.Option("--last-layer", help="Train only the baseline: a new last layer.")
    ] = False,
    enhancer: options.OneModel = None,
    ratios: Annotated[
        list[str] | None, typer.Option("--ratio", help="Such as 7:3. May be repeated.  [default: the 13]")
    ] = None,
    only_classes: _Classes = "",
    per_class: Annotated[
        str | None, typer.Option(metavar="TRAIN,VAL", help="Split both sets anew. The rest is for testing.")
    ] = None,
    seeds: _Seeds = 3,
    mix_seed: _MixSeed = 0,
    epochs: options.Epochs = None,
    batch: options.Batch = None,
    estimate_only: _Estimate = False,
    out: _Out = None,
    plugins: options.PluginFiles = None,
    device: options.Device = "auto",
    workers: options.Workers = 1,
    ray: options.Ray = None,
    timeout: options.Timeout = None,
    as_json: options.Json = False,
) -> None:
    """Train classifiers at bright:dark ratios, and score them on each.

    Stop it at any time: the same command resumes.
    """
    from lowbench.reports import bright_dark_report

    study = lowbench.study_bright_dark(
        dataset,
        bright,
        backbone=backbone,
        trainer=options.only("trainer", trainer),
        last_layer=last_layer,
        enhancer=options.only("enhancer", enhancer),
        ratios=ratios or (),
        only_classes=only_classes,
        per_class=options.numbers("--per-class", per_class, int) if per_class else None,
        seeds=seeds,
        mix_seed=mix_seed,
        epochs=epochs,
        batch=batch,
        estimate_only=estimate_only,
        out=out,
        plugins=plugins or (),
        device=device,
        workers=workers,
        ray=ray,
        timeout=timeout,
    )
    _finish(study, bright_dark_report.of_study(study), as_json)


@app.command()
def features(
    dataset: options.Dataset,
    bright: _Bright,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="A classifier from `lowbench train --list`.")
    ] = None,
    backbone: _Backbone = None,
    enhancers: Annotated[list[str] | None, typer.Option("--enhancer", metavar="MODEL", help="May be repeated.")] = None,
    only_classes: _Classes = "",
    per_class: Annotated[int, typer.Option(help="At most so many images of a class from each set.")] = 100,
    seed: Annotated[int, typer.Option(help="Of the choice of images, the folds and t-SNE.")] = 0,
    out: _Out = None,
    plugins: options.PluginFiles = None,
    device: options.Device = "auto",
    workers: options.Workers = 1,
    timeout: options.Timeout = None,
    as_json: options.Json = False,
) -> None:
    """Map a network's features on bright and dark images, and where it looks."""
    from lowbench.reports import feature_tables

    study = lowbench.study_features(
        dataset,
        bright,
        model=model,
        backbone=backbone,
        enhancers=enhancers or (),
        only_classes=only_classes or (),
        per_class=per_class,
        seed=seed,
        out=out,
        plugins=plugins or (),
        device=device,
        workers=workers,
        timeout=timeout,
    )
    _finish(study, feature_tables.of_study(study), as_json)


def _finish(study: "Study | FeatureStudy", tables: "list[Table]", as_json: bool) -> None:
    if as_json:
        print_json(study)
    else:
        print_tables(tables)
    if study.files:
        say(f"\nTables and figures: {Path(study.files[0]).parent}", aside=as_json)
    if study.failures:
        say(f"{len(study.failures)} of the trainings and runs failed. The same command tries them again.", aside=True)
        raise typer.Exit(1)
