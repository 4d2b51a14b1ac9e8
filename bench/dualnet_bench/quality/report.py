"""Turns the figures of `dualnet bench quality` into the rows of its table."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dualnet_bench.quality.results import Case, Results
from dualnet_bench.series import Series

BUDGETS = (100, 200, 300, 400, 500)
POOLS = {
    "even": "even pool",
    "skewed": "skewed pool",
    "half": "half the classes",
    "foreign": "foreign pool",
}


class Comparison(NamedTuple):
    title: str
    ours: Series
    reference_name: str
    reference: Series
    promotions: Series | None


class Score(NamedTuple):
    title: str
    value: Series
    digits: int = 3


# A title, the case, our figure, the reference's name and figure, and the count of promotions.
COMPARISONS = [
    ("All labels, pending 0", Case.all_labels, "at_pending_0", "frozen peer", "peer", None),
    (
        "All labels, consolidated",
        Case.all_labels,
        "consolidated",
        "frozen peer",
        "peer",
        "promotions",
    ),
    ("Few labels", Case.few_labels, "slow_on", "slow learner off", "slow_off", "promotions"),
    (
        "Few labels, equal replay",
        Case.few_labels,
        "slow_on",
        "slow learner off",
        "slow_off_rehearsing",
        "promotions",
    ),
    *(
        (title, case, "slow_on", "slow learner off", "slow_off", "promotions")
        for case, title in {
            Case.skewed_pool: "Skewed pool",
            Case.half_the_classes: "Half the classes",
        }.items()
    ),
    *(
        (title, case, "trained", "no training", "untrained", "promotions")
        for case, title in {Case.foreign_pool: "Foreign pool", Case.no_pool: "No pool"}.items()
    ),
    ("A late class", Case.guesses, "new_class/late", "from the start", "new_class/early", None),
    *(
        (f"Guesses, {title}", Case.guesses, f"{pool}/with", "no guesses", f"{pool}/without", None)
        for pool, title in POOLS.items()
    ),
    (
        "First classes",
        Case.forgetting,
        "in_turn",
        "all taught together",
        "at_once",
        "in_turn_promotions",
    ),
    ("After strangers only", Case.no_labels, "after", "before", "before", "promotions"),
    (
        "One common class",
        Case.imbalance,
        "flooded",
        "balanced stream",
        "balanced",
        "flooded_promotions",
    ),
]


def comparisons(results: Results) -> Iterator[Comparison]:
    for title, case, ours, name, reference, promotions in COMPARISONS:
        if series := _series(results, case):
            count = series[promotions] if promotions else None
            yield Comparison(title, series[ours], name, series[reference], count)


def scores(results: Results) -> Iterator[Score]:
    yield Score("Test images", Series([results.test_images]), digits=0)
    if untrained := _series(results, Case.backbone):
        yield Score("Accuracy with no training (%)", untrained["accuracy"], digits=1)
        yield Score("Milliseconds to learn a label", untrained["milliseconds"], digits=1)
    for name, series in _series(results, Case.compiled).items():
        if "/" in name:
            yield Score(name.replace("/", ": ").replace("_", " ").capitalize(), series)
    for name, series in _series(results, Case.all_labels).items():
        if name == "ece":
            yield Score("Expected calibration error", series)
        elif name == "auroc_new_classes":
            yield Score("Unknown: AUROC for untaught classes", series)
        elif name.startswith("auroc/"):
            yield Score(f"Unknown: AUROC for {name.removeprefix('auroc/')}", series)
    if few := _series(results, Case.few_labels):
        yield Score("Few labels: accuracy less the guesses (%)", few["without_guesses"], digits=1)
        yield Score("Few labels: expected calibration error", few["ece"])
    if guesses := _series(results, Case.guesses):
        yield Score("A late class's first label wins (%)", guesses["new_class/first"], digits=0)
        for kind in ("with", "without"):
            yield Score(f"Expected calibration error {kind} guesses", guesses[f"even/ece_{kind}"])
    yield from _savings(_series(results, Case.review))
    for name, series in _series(results, Case.groups).items():
        if whose := {"teacher": "the teacher's", "served": "the served model's"}.get(name):
            yield Score(f"Right with one label a group, by {whose} features (%)", series, 1)
    for case, when in {Case.suspects: "at once", Case.suspects_trained: "after training"}.items():
        if found := _series(results, case).get("found"):
            yield Score(f"Flipped labels among the top tenth of suspects, {when} (%)", found, 1)
    if found := _series(results, Case.suspects).get("found_with_teacher"):
        yield Score(
            "Flipped labels among the top tenth of suspects, with the teacher (%)", found, 1
        )
    for name, series in _series(results, Case.drift).items():
        what, _, mishap = name.partition("/")
        if title := {"unknown": "unknown (%)", "flagged": "share of runs flagged"}.get(what):
            yield Score(f"Drift, {mishap}: {title}", series, digits=1)
    yield from _fading(_series(results, Case.fading))
    for case in (Case.careful, Case.estimate, Case.accepting):
        for name, series in _series(results, case).items():
            if name != "minutes":
                yield Score(f"{case.capitalize()}, {name} (%)", series, digits=1)


def _fading(found: Mapping[str, Series]) -> Iterator[Score]:
    for name, series in found.items():
        match name.split("/"):
            case slow, "accuracy", light:
                yield Score(
                    f"At {light}% of the light, slow learner {slow}: accuracy (%)", series, 1
                )
            case "on", "flagged", light:
                yield Score(f"At {light}% of the light: share of runs flagged", series, 1)
            case ["steady"]:
                yield Score("In steady light: share of runs ever flagged", series, 1)


def labels_needed(curve: Mapping[int, float], accuracy: float) -> float:
    """Where accuracy by labels first reaches that level, going straight between its points."""
    last_labels, last = 0, 0.0
    for labels, reached in curve.items():
        if reached >= accuracy:
            return labels - (labels - last_labels) * (reached - accuracy) / (reached - last or 1)
        last_labels, last = labels, reached
    return math.inf


def _savings(series: Mapping[str, Series]) -> Iterator[Score]:
    """From the mean curves, as one seed's is too jagged to be crossed only once."""
    at_random, by_queue = (
        {int(name.removeprefix(way)): each.mean for name, each in series.items() if way in name}
        for way in ("random/", "queue/")
    )
    for budget in filter(at_random.__contains__, BUDGETS):
        goal = at_random[budget]
        usual, fewer = labels_needed(at_random, goal), labels_needed(by_queue, goal)
        title = f"Review: {goal:.1f}% takes {fewer:.0f} labels, not {usual:.0f}. Saved (%)"
        yield Score(title, Series([100 * (1 - fewer / usual)]), digits=0)


def _series(results: Results, case: Case) -> dict[str, Series]:
    runs = list(results.figures.get(case, {}).values())
    return {name: Series([run[name] for run in runs]) for name in (runs[0] if runs else ())}
