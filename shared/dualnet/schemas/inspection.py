"""Replies about defects."""

from typing import Literal

from dualnet.schemas.reply import Reply, optional

Verdict = Literal["pass", "review", "fail", "not_ready"]
ANY_DEFECT = "defect"
"""The label of a failed part, while no type of defect is known."""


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
    odd: list[str] = []
    """The ids of good photos that are far from all the others, and so set no threshold."""
    drifted: bool = False
    """Far fewer of the latest parts pass than of the good photos."""


class DefectScores(Reply):
    """A figure is null if the images that it needs are missing."""

    auroc: float | None
    """The chance that a defective image scores higher than a good one."""
    recall: float | None
    """The share of the defective images that score above the threshold."""
    false_alarms: float | None
    """The share of the good ones that do."""
    verdicts: dict[str, dict[str, int]]
    """Counts by label, and then by verdict."""
    escapes: float | None = None
    """The share of the defective images that get `pass`."""


class Scored(Reply):
    id: str
    label: str
    score: float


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
    """How far below 1 the verdict `review` begins."""
    choices: list[Choice]
    fail_above: float = 1
    photos: list[Scored] = []
    """Those that `good` and `defective` are the scores of, the highest first."""
    odd: list[str] = []
    """The ids of good photos that are far from all the others, and so set no threshold."""
    parts: int = 0
    """Among the good photos that set the threshold. Shots of one part count once."""
    advice: list[str] = []
    """What these photos can and cannot support."""
