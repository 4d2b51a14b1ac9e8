"""What the benchmarks print for people."""

from collections.abc import Iterable, Mapping

from dualnet_bench.continual.scores import Matrix
from dualnet_bench.quality.report import Comparison, Score
from dualnet_bench.series import Series
from dualnet_cli.display import figures_table, out, uncut


def show_quality(comparisons: Iterable[Comparison], scores: Iterable[Score]) -> None:
    table = figures_table("Accuracy (%)", "dualnet", "Reference", "", "Promotions")
    table.columns[3].justify = "left"
    for title, ours, name, reference, promotions in comparisons:
        count = f"{promotions.mean:.2g}" if promotions else ""
        table.add_row(title, f"{ours:.1f}", f"{reference:.1f}", name, count)
    if table.rows:
        out.print(table)
    for title, value, digits in scores:
        out.print(f"{title}: {value:.{digits}f}")


def show_run(matrix: Matrix, measures: Mapping[str, Series]) -> None:
    tasks = len(matrix[-1])
    table = figures_table("Accuracy (%) on task", *map(str, range(1, tasks + 1)))
    for row in matrix:
        table.add_row(f"after task {len(row)}", *(f"{accuracy:.1f}" for accuracy in row))
    uncut.print(table)
    out.print()
    out.print(", ".join(f"{title} {each:.1f}" for title, each in measures.items() if each.values))
