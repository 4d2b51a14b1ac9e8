"""An experiment's picture."""

import math
from pathlib import Path
from statistics import mean

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dualnet_bench.continual.report import measured
from dualnet_bench.continual.results import Findings, Result

PANELS_ACROSS = 3


def plot(name: str, findings: Findings, file: Path) -> None:
    """Some run must have finished."""
    done = {
        column: {row: results for row, results in rows.items() if results}
        for column, rows in findings.items()
        if any(rows.values())
    }
    if name == "figure4":
        figure, panels = _figure(3)
        for axes, measure in zip(panels, ("ACC", "FM", "LA"), strict=True):
            _over_rounds(axes, measure, done)
    else:
        figure, panels = _figure(len(done))
        for axes, (column, rows) in zip(panels, done.items(), strict=True):
            _over_tasks(axes, column, rows)
    figure.savefig(file, dpi=150)


def _figure(panels: int) -> tuple[Figure, list[Axes]]:
    across, down = min(panels, PANELS_ACROSS), math.ceil(panels / PANELS_ACROSS)
    figure = Figure(figsize=(5 * across, 4 * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(panels)]


def _over_tasks(axes: Axes, title: str, rows: dict[str, list[Result]]) -> None:
    for row, results in rows.items():
        stages = list(zip(*(result.matrix for result in results), strict=True))
        tasks = [len(stage[0]) for stage in stages]
        axes.plot(tasks, [mean(map(mean, stage)) for stage in stages], "o-", label=row)
    axes.set(title=title, xlabel="Tasks learned", ylabel="Mean accuracy on them (%)")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.legend(fontsize="small")


def _over_rounds(axes: Axes, measure: str, findings: Findings) -> None:
    for column, rows in findings.items():
        rounds = [results[0].plan.schedule.rounds for results in rows.values()]
        series = [measured(results)[measure] for results in rows.values()]
        [line] = axes.plot(rounds, [each.mean for each in series], "o-", label=column)
        for n, each in zip(rounds, series, strict=True):
            axes.plot([n] * len(each.values), each.values, "_", color=line.get_color())
    axes.set(xlabel="Slow rounds for each batch, n", ylabel=f"{measure} (%)")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.legend(fontsize="small")
