"""Replies about defects."""

from typing import Literal

from dualnet.schemas.reply import Reply, optional

Verdict = Literal["pass", "review", "fail", "not_ready"]


class Defect(Reply):
    score: float | None
    """1 at the threshold, and higher is worse. Null while `not_ready`, as are `peak` and `box`."""
    verdict: Verdict
    peak: tuple[float, float] | None
    """The worst place: x and y, as shares of the upright image."""
    box: tuple[float, float, float, float] | None
    """Around the peak: left, top, right and bottom."""
    good_classes: list[str] = []
    """Those that the image was compared with."""
    heatmap: str | None = optional()
    """A base64 PNG to lay over the image, with `heatmap=true`."""


class InspectionStatus(Reply):
    ready: bool
    """There are enough good images to give verdicts."""
    good: int
    """Images that have been examined, as are `defective`."""
    defective: int
    waiting: int
    """Those that have yet to be."""
    side: int
    """Images are inspected with no more detail than a square of this side has."""


class Choice(Reply):
    false_alarm_rate: float
    threshold: float
    """That this rate would give, on the scale of today's scores."""


class Inspection(Reply):
    """Each score is that of an image left out, as a new one would get."""

    good: list[float]
    defective: list[float]
    set_by: Literal["false_alarm_rate", "target_recall", "cost_ratio"] | None
    """The setting that gives the threshold. Null with too few good images."""
    review_band: float
    choices: list[Choice]
