"""The paper's Figures 2 and 3."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dualnet_bench.meta.outputs import BINS, WIDEST
from dualnet_bench.meta.plan import TITLES, Method
from dualnet_bench.meta.report import Findings
from dualnet_bench.meta.run import Run

STYLES = {Method.learned: "-", Method.sgd: ":"}


def plot_tasks(findings: Findings, file: Path) -> None:
    figure = Figure(figsize=(5 * len(findings), 7.5), layout="constrained")
    panels = figure.subplots(2, len(findings), squeeze=False).T
    for (during, after), (kind, methods) in zip(panels, findings.items(), strict=True):
        shown = {method: style for method, style in STYLES.items() if method in methods}
        for method, style in (shown or {next(iter(methods)): "-"}).items():
            _while_learning(during, methods[method], style)
        during.set(title=kind.capitalize(), xlabel="Steps after task 1")
        during.set_ylabel("Validation accuracy on each task (%)")
        during.legend(fontsize="small")
        for method, runs in methods.items():
            tested = np.mean([run.tested for run in runs], axis=0)
            colour = f"C{list(Method).index(method)}"
            after.plot(range(1, len(tested) + 1), tested, "o-", c=colour, label=TITLES[method])
        after.set(xlabel="Task", ylabel="Test accuracy at the end (%)")
        after.locator_params(axis="x", integer=True)
        after.legend(fontsize="small")
    figure.savefig(file, dpi=100)


def _while_learning(axes: Axes, runs: Sequence[Run], style: str) -> None:
    """A colour for each task."""
    for task in range(len(runs[0].tested)):
        curves = [
            [(step, scores[task]) for step, scores in run.checks if task < len(scores)]
            for run in runs
        ]
        label = None if task else TITLES[runs[0].method]
        axes.plot(*np.mean(curves, axis=0).T, style, c=f"C{task}", marker=".", ms=3, label=label)


def plot_outputs(stages: Mapping[str, Sequence[int]], file: Path) -> None:
    figure = Figure(figsize=(3 * len(stages), 3), layout="constrained")
    panels = figure.subplots(1, len(stages), sharey=True, squeeze=False)[0]
    for axes, (step, counts) in zip(panels, stages.items(), strict=True):
        axes.stairs(
            np.divide(counts, sum(counts)), np.linspace(-WIDEST, WIDEST, BINS + 1), fill=True
        )
        axes.set(title=f"Meta-training step {step}", xlabel="h, the update in units of η")
    panels[0].set(ylabel="Share of the weights", yscale="log")
    figure.savefig(file, dpi=100)
