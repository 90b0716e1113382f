"""The bright/dark study as tables and figures."""

import numpy as np

from lowbench.reports import study_files, study_tables
from lowbench.reports.charts import Chart, Line, Panel
from lowbench.reports.tables import Table
from lowbench.reports.wording import METRIC_NAMES
from lowbench.studies.findings import Study, TrainerFindings

_MAIN = ("bright", "dark", "both")


def files(study: Study) -> dict[str, bytes]:
    pictures = {f"confusion.{kind}": _confusion(study, kind) for kind in ("svg", "pdf")}
    return study_files.report(of_study(study), curves(study), pictures) | study_files.scores_csv(study)


def of_study(study: Study) -> list[Table]:
    main, tables = [name for name in _MAIN if name in study.conditions], []
    for found in study.trainers:
        tables += [
            study_tables.scores(study, found, metric, main, metric == study.metric)
            for metric in (study.metric, "accuracy")
        ]
        tables += filter(lambda table: table.rows, (_by_light(study, found), _over_control(found)))
        tables.append(study_tables.advice(study, found))
    if study.published:
        rows = [[mix, *(f"{100 * value:.2f}" for value in own.values())] for mix, own in study.published.items()]
        note = "From Loh and Chan (CVIU 2019), on their own choice of COCO images. They were not measured here."
        tables.append(
            Table("Published accuracy of a fine-tuned ResNet-50, in %", ["Mix", *_MAIN[:2]], rows, notes=[note])
        )
    return tables


def _by_light(study: Study, found: TrainerFindings) -> Table:
    rows = [
        [
            name.partition("=")[2],
            f"{images:,}",
            row.mix,
            *(study_tables.cell(row.scores[m][name]) for m in (study.metric, "accuracy")),
        ]
        for name, images in study.conditions.items()
        for row in found.rows
        if name not in _MAIN and row.share in (0, 50, 100) and not (row.added or row.shuffled)
    ]
    note = (
        "Light types hold different classes, so compare mixes within one. Balanced accuracy has no interval where "
        "a class has under 5 images. scores.csv has every mix."
    )
    return Table(
        f"{found.trainer} by light, in %",
        ["Light", "Images", "Mix", "Balanced accuracy", "Accuracy"],
        rows,
        (0, 2),
        [note],
    )


def _over_control(found: TrainerFindings) -> Table:
    return Table(
        f"Balanced accuracy of {found.trainer} on both, above that of training on shuffled labels",
        ["Mix", "Points", "95% interval", "Verdict"],
        [[mix, *study_tables.difference(each)] for mix, each in found.over_control.items()],
        (0, 3),
    )


def curves(study: Study) -> list[Chart]:
    """Mixes of another size are left to the tables."""
    panels, on_curve = [], [row for row in study.trainers[0].rows if not (row.added or row.shuffled)]
    ticks = [(100.0 - row.share, row.mix) for row in on_curve]
    for metric in (study.metric, "accuracy"):
        lines = []
        for dash, found in enumerate(reversed(study.trainers)):
            rows = [row for row in found.rows if not (row.added or row.shuffled)]
            lines += [
                study_tables.line(f"tested on {name}: {found.trainer}", rows, metric, name, colour, dash)
                for colour, name in enumerate(_MAIN[:2])
            ]
        if controls := [row.scores[metric]["both"].value for row in study.trainers[-1].rows if row.shuffled]:
            lines.append(Line("control: shuffled labels", [0, 100], controls * 2, 6, 2))
        for colour, name in enumerate(_MAIN[:2] if study.published and metric == "accuracy" else ()):
            known = {100.0 - row.share: study.published[row.mix][name] for row in on_curve}
            lines.append(
                Line(f"tested on {name}: published (Loh and Chan 2019)", list(known), list(known.values()), colour, 3)
            )
        panels.append(Panel(METRIC_NAMES[metric], "Training images, bright:dark", "%", lines, ticks))
    title = f"Classifying {len(study.board.classes)} classes, by training mix, with 95% intervals"
    return [Chart("\n".join([title, *study.notes]), panels, name="curves")]


def _confusion(study: Study, file_format: str) -> bytes:
    from matplotlib.figure import Figure

    from lowbench.reports import canvas

    found, classes = study.trainers[-1], study.board.classes
    mix = min(found.rows, key=lambda row: (row.shuffled, abs(row.added), abs(row.share - 50)))
    side = 2.2 + 0.3 * len(classes)
    with canvas.settings():
        figure = Figure(figsize=(2 * side + 1, side + 0.6), layout="constrained")
        for axes, (source, counts) in zip(figure.subplots(1, 2), found.confusion[mix.mix].items(), strict=True):
            totals = np.sum(counts, axis=1)
            shares = np.array(counts) / np.maximum(totals, 1)[:, None]
            axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
            for row, column in zip(*shares.nonzero(), strict=True):
                shade = "white" if shares[row, column] > 0.6 else "black"
                axes.text(
                    column, row, f"{100 * shares[row, column]:.0f}", ha="center", va="center", color=shade, fontsize=8
                )
            axes.set_xticks(range(len(classes)), classes, rotation=45, ha="right", rotation_mode="anchor")
            axes.set_yticks(
                range(len(classes)),
                [f"{name} ({total // len(mix.seeds):,})" for name, total in zip(classes, totals, strict=True)],
            )
            axes.set(title=f"{source.capitalize()} test images", xlabel="Answer", ylabel="True class (images)")
        figure.suptitle(
            f"What each class is taken for, in % of its images\n{found.trainer}, trained on {mix.mix} bright:dark"
        )
        return canvas.content(figure, file_format)
