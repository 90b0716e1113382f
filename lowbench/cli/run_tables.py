"""Results as terminal tables."""

from collections import defaultdict
from collections.abc import Sequence

from lowbench.cli.output import print_table, say
from lowbench.common.errors import count
from lowbench.plugin.parameters import spell
from lowbench.reports import wording
from lowbench.reports.wording import METRIC_NAMES, percent
from lowbench.scoring.protocols import PROTOCOLS
from lowbench.store.records import ClassResult, Result, SliceResult

_VARIANTS_IN_ONE_TABLE = 3


def print_grid(results: Sequence[Result]) -> None:
    """For each model, its pipelines beside the raw control: overall, then by light."""
    families = defaultdict(list)
    for result in results:
        families[result.control or result.run].append(result)
    if proposers := [result for result in results if result.board.task == "proposal"]:
        _print_proposers(proposers)
    for family in families.values():
        raw = next((result for result in family if result.control is None), None)
        if family[0].board.task == "detection":
            _print_overall(family, raw)
        variants = [result for result in family if result is not raw]
        for start in range(0, max(len(variants), 1), _VARIANTS_IN_ONE_TABLE):
            _print_by_light([*filter(None, [raw]), *variants[start : start + _VARIANTS_IN_ONE_TABLE]], raw)
        for notice in filter(None, (wording.unnamed_notice(family[0]), *map(wording.training_notice, family))):
            say(f"\n{notice}")
        if not any(result.metrics[PROTOCOLS[result.board.protocol].slice_metric] for result in family):
            say(f"\nEvery score is 0. Are the boxes and labels right? Try: lowbench plugins check {family[0].model}")
    say("")
    for board in {each.board.id: each.board for each in results if each.board.release}.values():
        say(f"Classes: {', '.join(board.classes)}. --only-classes chooses another set.")
    if results[0].board.demo:
        say(wording.DEMO_NOTICE)
    elif len(results) > len(families):
        say(f"In brackets: points of difference from raw. {wording.NOISE_NOTICE}")
    if results[0].status == "limited":
        say(f"With --limit, these runs cover only part of the {results[0].board.images:,} images and enter no board.")


def print_scores(result: Result) -> None:
    board, protocol = result.board, PROTOCOLS[result.board.protocol]
    say(f"{result.name}\nRun {result.run}, {result.status}, made {result.created}")
    say(f"{board.title}: {_coverage(result)}, split digest {board.split_digest[:12]}\n{protocol.description}")
    if result.origin:
        say(f"Trained by {result.origin.trainer} with seed {result.origin.seed}, on {result.origin.mix or 'no mix'}")
    for notice in filter(None, (wording.DEMO_NOTICE * board.demo, wording.training_notice(result))):
        say(notice)
    at = f" at score ≥ {result.score_threshold:g}"
    overall = [
        (
            METRIC_NAMES[name] + at * (name in wording.AT_THRESHOLD),
            wording.shown(name, value),
            percent(result.intervals[name].se) if name in result.intervals else "",
            wording.interval(result.intervals.get(name)),
        )
        for name, value in result.metrics.items()
        if value is not None or protocol.by_size
    ]
    print_table(
        ["Metric", "Score", "Standard error", "95% interval"],
        overall,
        "Overall, in %" if result.classes else "Overall, rates in %",
    )
    for axis, columns in result.curves.items():
        title, heading = ("By IoU, with 1,000 boxes", "IoU") if axis == "iou" else ("By boxes, at IoU 0.7", "Boxes")
        shown = [[f"{v:g}" if name == axis else wording.shown(name, v) for v in each] for name, each in columns.items()]
        print_table([METRIC_NAMES.get(name, heading) for name in columns], zip(*shown, strict=True), title)

    def cells(each: SliceResult | ClassResult) -> list[str]:
        scores = (percent(each.metrics[metric]) for metric in protocol.headline)
        return [*scores, wording.interval(each.intervals.get(protocol.slice_metric))]

    names = [*(METRIC_NAMES[metric] for metric in protocol.headline), f"{METRIC_NAMES[protocol.slice_metric]} interval"]
    if rows := [[name, f"{each.images:,}", f"{each.objects:,}", *cells(each)] for name, each in result.slices.items()]:
        print_table(["Slice", "Images", "Objects", *names], rows, "By slice")
    if result.classes:
        rows = [
            [name, f"{each.objects:,}", f"{each.detections:,}", *cells(each)] for name, each in result.classes.items()
        ]
        print_table(["Class", "Objects", "Boxes", *names], rows, "By class")
        labels = {name: [k for k, target in result.mapping.items() if target == name] for name in result.classes}
        rows = [
            [
                name,
                ", ".join(labels[name]) or "none",
                f"{each.false_positives:,}",
                *(percent(each.metrics[m]) for m in wording.AT_THRESHOLD),
            ]
            for name, each in result.classes.items()
        ]
        headers = ["Class", "Model's labels", "False", *(METRIC_NAMES[metric] for metric in wording.AT_THRESHOLD)]
        print_table(headers, rows, f"By class at IoU 0.5 and score ≥ {result.score_threshold:g}", text_columns=(0, 1))
    if unnamed := wording.unnamed_notice(result):
        say(unnamed)


def print_run(result: Result) -> None:
    print_scores(result)
    if not result.timings:
        return
    definition = result.definition
    rows = [(t.stage, t.hardware, f"{t.images:,}", f"{1000 * t.seconds:,.1f}") for t in result.timings]
    print_table(["Stage", "Hardware", "Images", "ms / image"], rows, "Time", text_columns=(0, 1))
    say(f"\nSeed {definition.seed}, {definition.device}, {definition.precision}; decoding: {definition.decoding}")
    for stage, identity in zip(result.stages, definition.stages, strict=True):
        say(f"\n{identity.kind} {stage.label} (licence: {stage.licence or 'not stated'})")
        for heading, items in (
            ("parameters", [(name, spell(value)) for name, value in identity.parameters.items()]),
            ("settings", [(name, spell(value)) for name, value in identity.settings.items()]),
            ("code", [(name, digest[:12]) for name, digest in identity.code.items()]),
            ("files", [(name, digest[:12]) for name, digest in identity.files]),
            ("libraries", list(identity.libraries.items())),
        ):
            if items:
                say(f"  {heading}: {', '.join(f'{name} {value}' for name, value in items)}")


def _print_overall(family: list[Result], raw: Result | None) -> None:
    first = family[0]
    headline = PROTOCOLS[first.board.protocol].headline
    metrics = (*headline[:2], *wording.FIDELITY) if "psnr" in first.metrics else headline
    rows = [
        (
            _variant(result),
            *(
                _beside_raw(m, result.metrics[m], raw.metrics[m] if raw and result is not raw else None)
                for m in metrics
            ),
            f"{result.seconds:.2f}",
            result.run[:8],
        )
        for result in family
    ]
    title = (
        f"{first.stages[-1].label} on {first.board.title}: {_coverage(first)}, {first.board.protocol} protocol, in %"
    )
    print_table(["Input", *(METRIC_NAMES[metric] for metric in metrics), "s/image", "Run"], rows, title)


def _print_proposers(results: list[Result]) -> None:
    rates, rows = {result.run: result.metrics["detection_rate"] for result in results}, []
    for result in results:
        rate = _beside_raw("detection_rate", rates[result.run], rates.get(result.control or ""))
        counts = (wording.shown(metric, result.metrics[metric]) for metric in wording.PROPOSAL_COUNTS)
        rows.append((result.name, rate, *counts, f"{result.seconds:.2f}", result.run[:8]))
    headers = ["Pipeline", "Detection rate, %", "Hits/box", "Boxes/image", "Hits/image", "s/image", "Run"]
    first = results[0]
    print_table(headers, rows, f"Proposals on {first.board.title}: {_coverage(first)}, IoU 0.7, 1,000 boxes")


def _print_by_light(results: list[Result], raw: Result | None) -> None:
    first = results[0]
    metric = PROTOCOLS[first.board.protocol].slice_metric
    attribute = next(iter(first.slices), "").partition("=")[0]
    rows = []
    for name, members in first.slices.items():
        if name.startswith(f"{attribute}="):
            base = raw.slices[name].metrics[metric] if raw else None
            cells = [_beside_raw(metric, r.slices[name].metrics[metric], None if r is raw else base) for r in results]
            rows.append((name.partition("=")[2], f"{members.images:,}", *cells))
    if rows:
        headers = [attribute.capitalize(), "Images", *map(_variant, results)]
        print_table(headers, rows, f"{METRIC_NAMES[metric]} of {first.stages[-1].label} by {attribute}")


def _variant(result: Result) -> str:
    return "+".join(stage.label for stage in result.stages[:-1]) or "raw"


def _beside_raw(metric: str, value: float | None, raw: float | None) -> str:
    change = wording.difference(metric, value, raw)
    return wording.shown(metric, value) + (f" ({change})" if change else "")


def _coverage(result: Result) -> str:
    return f"{count(result.images, 'image')}, {count(result.objects, 'object')}"
