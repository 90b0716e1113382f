"""Collects a run's failures, and says whom each one names and what it costs."""

from lowbench.common.reporter import Reporter
from lowbench.data.dataset import Split
from lowbench.running.grid import Grid
from lowbench.running.messages import Failed, Route, Step
from lowbench.store.records import Failure

_SHOWN_FOR_ONE_MODEL = 3


def affects(step: Step, route: Route) -> bool:
    """Whether a pipeline needs the step."""
    if step.route and step.image is None:
        return step.route[-1] in route
    return route[: len(step.route)] == step.route


class Failures:
    def __init__(self, grid: Grid, split: Split, reporter: Reporter) -> None:
        self.recorded: list[Failure] = []
        self._grid, self._reporter = grid, reporter
        self._names = [sample.name for sample in split.samples]
        self._shown: dict[str | None, int] = {}

    def add(self, failed: Failed) -> None:
        step, grid = failed.step, self._grid
        plugin = grid.describe(step.route[-1]) if step.route else None
        if failed.not_ready and step.image is None and step.route and step.route[-1] in grid.optional:
            self._reporter.problem(f"Leaving out the {plugin}, which is not ready: {failed.reason}")
            return
        reason = failed.reason
        if len(step.route) > 1:
            reason += f" (It was given the output of {grid.name(step.route[:-1])}.)"
        pipelines = [grid.name(route) for route in grid.routes if affects(step, route)]
        image = None if step.image is None else self._names[step.image]
        failure = Failure(plugin, image, reason, failed.log, pipelines)
        self.recorded.append(failure)
        self._shown[plugin] = self._shown.get(plugin, 0) + 1
        if plugin is None or self._shown[plugin] <= _SHOWN_FOR_ONE_MODEL:
            self._reporter.problem(str(failure))
