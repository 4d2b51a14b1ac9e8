"""Which answers can be accepted at a stated error, going by labels of random samples.

It is Learn then Test (Angelopoulos, Bates, Candès, Jordan and Lei, 2021), with binomial tests in a
fixed sequence. Page's cumulative sum notices when the audits begin to fail, and a rank test when
their images have become harder.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr, bdtrin, pdtr
from scipy.stats import rankdata

from dualnet.client.defects import is_right
from dualnet.schemas import Acceptance, Limit, Prediction
from dualnet.schemas.messages import Labeled

KEPT = 2000
RISK = 0.1
"""The chance that the true error among the accepted answers exceeds the target."""
ERRORS = 0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2
"""Limits are worked out for these, besides the project's own target."""
WORSE, ALARM = 5, math.log(100)
"""The alarm is for audits that are 100 times likelier under an error of five times the target."""
WATCHED_ERROR = 0.02
HARDER, FEWEST_COMPARED = 4, 10
"""In standard errors of the mean rank, by which the latest audits are less sure than the others."""
LEAST_DROP = 0.05
"""In mean sureness. A new calibration alone can lower all answers by a few hundredths."""
NARROWED_AUDITS = 200
"""After so many audits, an alarm is no longer news."""

Said = tuple[str | None, float]
"""An answer's label and its sureness."""


class Checked(NamedTuple):
    id: str
    label: str
    original: str
    """The id that it shares with its near-duplicates."""
    quick: Said
    careful: Said | None
    version: str
    labels: int
    """How many the model had."""

    def said(self, careful: bool) -> Said | None:
        return self.careful if careful else self.quick


class Audits:
    """Each is scored by what the model said just before it learned that label."""

    def __init__(self) -> None:
        self.checked: list[Checked] = []
        """Oldest first. It is replaced and never changed, so any thread may read it."""
        self.alarm_at: str | None = None
        """The first audit that counts after an alarm."""

    def add(self, new: Iterable[Checked], target_error: float | None) -> None:
        """An alarm ends the audits from before the change, which no longer hold."""
        error = target_error or WATCHED_ERROR
        for each in new:
            if each.original in {it.original for it in self.checked}:
                continue
            self.checked = [*self.checked[1 - KEPT :], each]
            for careful in (False, True):
                if (said := each.said(careful)) and said[0] != each.label:
                    self._count_from(_failing_from(self.checked, error, careful))
            self._count_from(_harder_from(self.checked))

    def _count_from(self, start: int) -> None:
        if start:
            self.checked, self.alarm_at = self.checked[start:], self.checked[start].id

    def correct(self, samples: Sequence[Labeled]) -> None:
        labels = {each.id: each.label for each in samples}
        if any(each.id in labels for each in self.checked):
            self.checked = [it._replace(label=labels.get(it.id, it.label)) for it in self.checked]

    def rename(self, old: str, new: str) -> None:
        def renamed(said: Any) -> Any:
            return said and (new if said[0] == old else said[0], said[1])

        self.checked = [
            it._replace(quick=renamed(it.quick), careful=renamed(it.careful)) for it in self.checked
        ]

    def forget(self, ids: Iterable[str]) -> None:
        if gone := {each.id for each in self.checked}.intersection(ids):
            self.checked = [each for each in self.checked if each.id not in gone]

    def state(self) -> list[Any]:
        return [self.checked, self.alarm_at]

    def restore(self, state: Sequence[Any]) -> None:
        self.checked, self.alarm_at = [Checked(*each) for each in state[0]], state[1]


def said_by(prediction: Prediction, label: str) -> Said:
    return label if is_right(prediction, label) else prediction.answer, prediction.sureness


def acceptance(checked: Sequence[Checked], target_error: float | None) -> Acceptance:
    errors = sorted({*ERRORS, target_error or ERRORS[0]})
    limits = [limit(checked, error, careful) for careful in (False, True) for error in errors]
    return Acceptance(audits=len(checked), limits=limits)


def limit(checked: Sequence[Checked], error: float, careful: bool) -> Limit:
    """Thresholds are tested from a strict one downwards, until one fails.

    The first is the one that is likeliest to pass going by the confidences, which use no label.
    """
    answers = sorted(
        (-said[1], said[0] != it.label) for it in checked if (said := it.said(careful))
    )
    sure = np.array([(-negated, is_miss) for negated, is_miss in answers if negated]).reshape(-1, 2)
    sureness, misses, counts = sure[:, 0], sure[:, 1].cumsum(), np.arange(1, len(sure) + 1)
    fewest = math.ceil(math.log(RISK) / math.log(1 - error))
    found = Limit(
        error=error, careful=careful, sureness=None, share=0, needed=max(fewest - len(sure), 1)
    )
    if len(sure) < fewest:
        return found
    # A test is likeliest to pass at a count that has just come to allow one more miss.
    allowed = np.arange(error * len(sure))
    starts = np.ceil(bdtrin(allowed, RISK, error)).astype(int) - 1
    starts = starts[starts < len(sure)]
    expected = (1 - sureness).clip(0).cumsum()[starts]
    start = starts[pdtr(allowed[: len(starts)], expected).argmax()]
    holds = bdtr(misses.astype(int), counts, error)[start:] <= RISK
    # Answers that are equally sure are accepted together.
    is_cut = np.append(sureness[1:] < sureness[:-1], True)[start:]
    passed = np.flatnonzero(is_cut & ((is_cut & ~holds).cumsum() == 0))
    if not len(passed):
        return found.model_copy(update={"needed": math.ceil(fewest / 2)})
    last = start + passed[-1]
    share = (last + 1) / len(answers)
    return Limit(error=error, careful=careful, sureness=sureness[last], share=share, needed=0)


def _failing_from(checked: Sequence[Checked], error: float, careful: bool) -> int:
    """Where the newest accepted answers began to be wrong too often, or 0."""
    worse = min(WORSE * error, (1 + error) / 2)
    steps = {True: math.log(worse / error), False: math.log((1 - worse) / (1 - error))}
    # The limit from before the failures says which answers were being accepted.
    for start in range(len(checked) - 1, max(0, len(checked) - NARROWED_AUDITS), -1):
        said = checked[start].said(careful)
        if (
            said
            and said[0] != checked[start].label
            and (least := limit(checked[:start], error, careful).sureness)
        ):
            later = ((it.said(careful), it.label) for it in checked[start:])
            if (
                sum(steps[its[0] != label] for its, label in later if its and its[1] >= least)
                > ALARM
            ):
                return start
    return 0


def _harder_from(checked: Sequence[Checked]) -> int:
    """Where the answers became clearly less sure, or 0. That shows long before their errors do."""
    count = len(checked)
    latest = np.arange(FEWEST_COMPARED, min(NARROWED_AUDITS, count - FEWEST_COMPARED))
    if not len(latest):
        return 0
    sureness = np.array([it.quick[1] for it in checked])
    below = ((count + 1) / 2 - rankdata(sureness))[::-1].cumsum()
    errors = below[latest - 1] / np.sqrt(latest * (count - latest) * (count + 1) / 12)
    start = count - int(latest[errors.argmax()])
    drop = sureness[:start].mean() - sureness[start:].mean()
    return start if errors.max() > HARDER and drop > LEAST_DROP else 0
