"""Results as terminal tables."""

from collections import defaultdict
from collections.abc import Sequence

from lowbench.cli.output import print_table
from lowbench.common.errors import count
from lowbench.plugin.parameters import spell
from lowbench.site import wording
from lowbench.site.wording import METRIC_NAMES, percent
from lowbench.store.records import Result

_VARIANTS_IN_ONE_TABLE = 3


def print_grid(results: Sequence[Result]) -> None:
    """For each model, its pipelines beside the raw control: overall, then by light."""
    families = defaultdict(list)
    for result in results:
        families[result.control or result.run].append(result)
    for family in families.values():
        raw = next((result for result in family if result.control is None), None)
        _print_overall(family, raw)
        variants = [result for result in family if result is not raw]
        for start in range(0, max(len(variants), 1), _VARIANTS_IN_ONE_TABLE):
            _print_by_light([*filter(None, [raw]), *variants[start : start + _VARIANTS_IN_ONE_TABLE]], raw)
        if notice := wording.unnamed_notice(family[0]):
            print(f"\n{notice}")
        if not any(value for result in family for value in result.metrics.values()):
            print(f"\nEvery score is 0. Are the boxes and labels right? Try: lowbench plugins check {family[0].model}")
    print()
    if results[0].board.demo:
        print(wording.DEMO_NOTICE)
    elif len(results) > len(families):
        print(f"In brackets: points of difference from raw. {wording.NOISE_NOTICE}")
    if results[0].status == "limited":
        print(f"With --limit, these runs cover only part of the {results[0].board.images:,} images and enter no board.")


def print_run(result: Result) -> None:
    definition, board = result.definition, result.board
    print(f"{result.name}\nRun {result.run}, {result.status}, made {result.created}")
    print(f"{board.title}: {_coverage(result)}, split digest {board.split_digest[:12]}")
    print(wording.PROTOCOLS[board.protocol])
    if board.demo:
        print(wording.DEMO_NOTICE)
    print_table(["Metric", "%"], [(METRIC_NAMES[name], percent(v)) for name, v in result.metrics.items()], "Overall")
    metrics = wording.HEADLINE_METRICS[board.task]
    names = [METRIC_NAMES[metric] for metric in metrics]
    rows = [
        (name, f"{each.images:,}", f"{each.objects:,}", *(percent(each.metrics[metric]) for metric in metrics))
        for name, each in result.slices.items()
    ]
    print_table(["Slice", "Images", "Objects", *names], rows, "By slice")
    if result.classes:
        rows = [
            (
                name,
                ", ".join(label for label, target in result.mapping.items() if target == name) or "none",
                f"{each.objects:,}",
                f"{each.detections:,}",
                *(percent(each.metrics[metric]) for metric in metrics),
            )
            for name, each in result.classes.items()
        ]
        print_table(["Class", "Model's labels", "Objects", "Boxes", *names], rows, "By class", text_columns=2)
    if notice := wording.unnamed_notice(result):
        print(notice)
    rows = [(t.stage, t.hardware, f"{t.images:,}", f"{1000 * t.seconds:,.1f}") for t in result.timings]
    print_table(["Stage", "Hardware", "Images", "ms / image"], rows, "Time", text_columns=2)
    print(f"\nSeed {definition.seed}, {definition.device}, {definition.precision}; decoding: {definition.decoding}")
    for stage, identity in zip(result.stages, definition.stages, strict=True):
        print(f"\n{identity.kind} {stage.label} (licence: {stage.licence or 'not stated'})")
        for heading, items in (
            ("parameters", [(name, spell(value)) for name, value in identity.parameters.items()]),
            ("settings", [(name, spell(value)) for name, value in identity.settings.items()]),
            ("code", [(name, digest[:12]) for name, digest in identity.code.items()]),
            ("files", [(name, digest[:12]) for name, digest in identity.files]),
            ("libraries", list(identity.libraries.items())),
        ):
            if items:
                print(f"  {heading}: {', '.join(f'{name} {value}' for name, value in items)}")


def _print_overall(family: list[Result], raw: Result | None) -> None:
    first = family[0]
    metrics = wording.HEADLINE_METRICS[first.board.task][:3]
    rows = [
        (
            _variant(result),
            *(_beside_raw(result.metrics[m], raw.metrics[m] if raw and result is not raw else None) for m in metrics),
            f"{result.seconds:.2f}",
            result.run[:8],
        )
        for result in family
    ]
    title = f"{first.stages[-1].label} on {first.board.title}: {_coverage(first)}, in %"
    print_table(["Input", *(METRIC_NAMES[metric] for metric in metrics), "s/image", "Run"], rows, title)


def _print_by_light(results: list[Result], raw: Result | None) -> None:
    first = results[0]
    metric = wording.SLICE_METRIC[first.board.task]
    attribute = next(iter(first.slices), "").partition("=")[0]
    rows = []
    for name, members in first.slices.items():
        if name.startswith(f"{attribute}="):
            base = raw.slices[name].metrics[metric] if raw else None
            cells = [_beside_raw(r.slices[name].metrics[metric], None if r is raw else base) for r in results]
            rows.append((name.partition("=")[2], f"{members.images:,}", *cells))
    if rows:
        headers = [attribute.capitalize(), "Images", *map(_variant, results)]
        print_table(headers, rows, f"{METRIC_NAMES[metric]} by {attribute}")


def _variant(result: Result) -> str:
    return "+".join(stage.label for stage in result.stages[:-1]) or "raw"


def _beside_raw(value: float | None, raw: float | None) -> str:
    change = wording.difference(value, raw)
    return f"{percent(value)} ({change})" if change else percent(value)


def _coverage(result: Result) -> str:
    return f"{count(result.images, 'image')}, {count(result.objects, 'object')}"
