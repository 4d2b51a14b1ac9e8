"""The MNIST runs as a table and as JSON, with the paper's figures beside ours."""

from collections.abc import Sequence
from typing import Any

from dualnet_bench.meta.plan import TITLES, Kind, Method
from dualnet_bench.meta.run import Run
from dualnet_bench.series import Series

Findings = dict[Kind, dict[Method, list[Run]]]

# Tables 1 and 2 of Vuorio et al., who quote all but the last from Lee et al.
PUBLISHED = {
    Method.sgd_untuned: {Kind.disjoint: 47.72, Kind.shuffled: 89.15},
    Method.sgd: {Kind.disjoint: 71.32, Kind.shuffled: 95.5},
    Method.ewc: {Kind.disjoint: 52.72, Kind.shuffled: 98.2},
    Method.mode_imm: {Kind.disjoint: 94.12, Kind.shuffled: 98.3},
    Method.learned: {Kind.disjoint: 82.3, Kind.shuffled: 95.5},
}


def accuracy(runs: Sequence[Run]) -> Series:
    return Series([run.accuracy for run in runs])


def rows(findings: Findings) -> list[list[str]]:
    return [
        [
            kind,
            TITLES[method],
            f"{accuracy(runs):.1f}",
            str(PUBLISHED.get(method, {}).get(kind, "")),
            str(runs[0].setting),
        ]
        for kind, methods in findings.items()
        for method, runs in methods.items()
    ]


def as_json(findings: Findings) -> dict[str, Any]:
    """Each problem's key has the learned rule's mean, if that was run."""
    headline = {
        kind.value: accuracy(methods[Method.learned]).mean
        for kind, methods in findings.items()
        if Method.learned in methods
    }
    runs = [
        run.model_dump(mode="json", exclude={"checks"})
        | {"setting": run.setting._asdict(), "accuracy": run.accuracy}
        for methods in findings.values()
        for each in methods.values()
        for run in each
    ]
    return headline | {"runs": runs}
