"""An experiment's Markdown tables, with the published figures beside ours."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import resources

from dualnet_bench.continual.experiments import EXPERIMENTS, TITLES
from dualnet_bench.continual.plan import Method, Plan
from dualnet_bench.continual.results import Findings, Result
from dualnet_bench.series import Series

Published = dict[str, dict[str, list[float]]]
"""By column and row, in the order of the experiment's measures."""

MEASURES: dict[str, Callable[[Result], float | None]] = {
    "ACC": lambda result: result.acc,
    "FM": lambda result: result.fm,
    "BWT": lambda result: result.bwt,
    "LA": lambda result: result.la,
    "Test-then-train": lambda result: result.test_then_train,
    "Minutes": lambda result: result.seconds / 60,
    "TFLOP": lambda result: result.flops / 1e12,
}


def published(experiment: str) -> Published:
    text = resources.files(__package__).joinpath("published.csv").read_text(encoding="utf-8")
    figures: Published = defaultdict(dict)
    for name, column, row, *values in csv.reader(text.splitlines()):
        if name == experiment:
            figures[column][row] = [float(value) for value in values if value]
    return figures


def markdown(name: str, findings: Findings, changes: Mapping[str, object]) -> str:
    experiment, quoted = EXPERIMENTS[name], published(name)
    parts = [f"# {name}: {experiment.title}"]
    if changes:
        parts.append(f"Changed: {', '.join(f'{key}={value}' for key, value in changes.items())}.")
    for column, rows in findings.items():
        parts.append(f"## {column}")
        if results := [result for results in rows.values() for result in results]:
            parts.append(_describe(results[0].plan))
        parts.append(_table(rows, quoted[column], experiment.measures))
    machines = {
        machine
        for rows in findings.values()
        for results in rows.values()
        for result in results
        for machine in result.machines
    }
    parts.append(
        "Accuracies are in percent, as mean ± standard deviation over seeds. Published figures are "
        "quoted, and are at their authors' scale."
    )
    if machines:
        parts.append(f"Run on: {'; '.join(sorted(machines))}.")
    return "\n\n".join(parts) + "\n"


def transfer(results: Sequence[Result], independent: Sequence[Result]) -> dict[str, Series]:
    """Δ is the last task's lead over a model that learned it alone, with the same seed."""
    pairs = zip(results, independent, strict=False)
    return {
        "First task": Series([result.matrix[-1][0] for result in results]),
        "Last task": Series([result.matrix[-1][-1] for result in results]),
        "Δ": Series([ours.matrix[-1][-1] - alone.matrix[-1][-1] for ours, alone in pairs]),
    }


def measured(results: Sequence[Result]) -> dict[str, Series]:
    return {
        title: Series([value for value in map(measure, results) if value is not None])
        for title, measure in MEASURES.items()
    }


def _table(
    rows: dict[str, list[Result]], quoted: dict[str, list[float]], measures: Sequence[str]
) -> str:
    def figures(results: list[Result]) -> dict[str, Series]:
        if "Δ" in measures:
            return transfer(results, rows[TITLES[Method.independent]])
        return measured(results)

    ours = list(figures([]))
    theirs = [f"Published {measure}" for measure in measures] if quoted else []
    lines = [["", "Seeds", *ours, *theirs], ["---"] * (2 + len(ours) + len(theirs))]
    for row in rows | quoted:
        results = rows.get(row, [])
        seeds = str(len(results) or "not run") if row in rows else "quoted only"
        seeds += ", diverged" * any(result.skipped for result in results)
        cells = [f"{series:.1f}" if series.values else "" for series in figures(results).values()]
        others = [f"{value:.1f}" for value in quoted.get(row, [])] or [""] * len(theirs)
        lines.append([row, seeds, *cells, *others])
    return "\n".join(map(_line, lines))


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _describe(plan: Plan) -> str:
    stream, recipe = plan.stream, plan.recipe
    facts = [
        stream.data,
        stream.tasks and f"{stream.tasks} tasks",
        stream.per_class and f"{stream.per_class} images a class",
        recipe.epochs > 1 and f"{recipe.epochs} epochs",
        f"{recipe.image_size} px",
        f"backbone {recipe.backbone} of width {recipe.width}",
        stream.validation and "scored on validation images",
    ]
    return ", ".join(fact for fact in facts if isinstance(fact, str)) + "."
