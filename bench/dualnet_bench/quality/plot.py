"""The picture of a `dualnet bench quality` run."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from dualnet_bench.quality.report import Comparison


def plot(rows: Sequence[Comparison], title: str, file: Path) -> None:
    """A line for each comparison, with a dot for each seed."""
    figure = Figure(figsize=(8, 1.5 + 0.6 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(rows):
        axes.plot([row.reference.mean, row.ours.mean], [place] * 2, color="silver", zorder=0)
        for series, style in ((row.ours, "C0o"), (row.reference, "C1x")):
            axes.plot(series.values, [place] * len(series.values), style)
    axes.set_yticks(
        range(len(rows)), [f"{row.title}\nagainst: {row.reference_name}" for row in rows]
    )
    axes.set(xlabel="Accuracy (%)", ylim=(len(rows), -1))
    axes.set_title(title, parse_math=False)
    figure.legend(axes.lines[1:3], ["dualnet", "reference"], loc="outside lower center", ncols=2)
    figure.savefig(file, dpi=150)
