"""The rest of a board's page: accuracy against time, proposers' curves and the make-up of the data."""

from collections import defaultdict

from lowbench.data.dataset import leading_slices
from lowbench.reports import proposal_charts, wording
from lowbench.reports.charts import Chart, Line, Panel
from lowbench.site import sheets
from lowbench.site.ranking import source
from lowbench.site.sheets import Bar, Cell, Column, Row, Sheet, text_columns
from lowbench.site.standings import Standings


def speed(standings: Standings) -> Chart | None:
    """Times from different machines never share a panel, and a run that was spread over several is in none."""
    metric, by_hardware = standings.metric, defaultdict[str, list[Line]](list)
    for result in standings.ranked:
        if len(machines := {timing.hardware for timing in result.timings}) == 1 and result.seconds:
            own, lines = result.intervals.get(metric), by_hardware[machines.pop()]
            band = ([own.low], [own.high]) if own else None
            name = wording.run_name(result)
            lines.append(Line(name, [result.seconds], [result.metrics[metric]], len(lines), 0, band, result.run))
    axes = ("Seconds an image, from the file to the boxes", f"{wording.METRIC_NAMES[metric]} (%)")
    panels = [Panel(hardware, *axes, lines, log_x=True) for hardware, lines in by_hardware.items()]
    return Chart("", panels, columns=1) if panels else None


def proposal_curves(standings: Standings) -> list[Chart]:
    """Overall, then by slice."""
    if standings.board.task != "proposal" or not standings.ranked:
        return []
    names = next(iter(standings.slices.values()), [])
    return [
        proposal_charts.overall(standings.ranked),
        *proposal_charts.by_slice(standings.ranked, names)[: 2 * bool(names)],
    ]


def make_up(standings: Standings) -> list[Sheet]:
    result = standings.runs[0]
    slices = {name: result.slices[name].images for name in leading_slices(result.slices)}
    attribute = next(iter(slices), "").partition("=")[0]
    groups = [
        ("Objects", "class", {name: each.objects for name, each in result.classes.items()}, result.objects),
        ("Images", attribute, {name.partition("=")[2]: size for name, size in slices.items()}, result.images),
        ("Images", "number of objects", result.diagnosis.images_by_objects, result.images),
    ]
    found = []
    for number, (what, by, counts, total) in enumerate(groups):
        if most := max(counts.values(), default=0):
            rows = [
                Row(
                    [
                        Cell(name),
                        sheets.number(each),
                        sheets.score("", each / total)._replace(look="share", bar=Bar(0, 0, 100 * each / most)),
                    ]
                )
                for name, each in counts.items()
            ]
            columns = [*text_columns(by.capitalize()), Column(what), Column("%")]
            found.append(Sheet(f"data{number}", f"{what} by {by}", columns, rows, [], source(standings.board)))
    return found
