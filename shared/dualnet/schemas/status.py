"""Replies about the service: its status, its versions, and how good they are."""

from datetime import datetime
from typing import Literal

from dualnet.schemas.inspection import DefectScores, InspectionStatus
from dualnet.schemas.reply import Reply, optional

Lighting = Literal["darker", "brighter"]


class StreamStatus(Reply):
    labeled: int
    unlabeled: int
    pending: int
    """Acknowledged changes that predictions do not reflect yet."""


class LearnerStatus(Reply):
    steps: int = 0
    loss: float | None = None
    pid: int | None = None
    node: str | None = None
    """The name of its machine."""
    device: str | None = None
    exchange_seconds: float = 0
    """Spent on publishing and taking in snapshots, since its process started."""
    skipped: int = 0
    """Updates since its process started that it left out, as they were not finite."""
    checkpoint_trouble: str | None = None
    processes: int = 0
    """How many have run this learner, over all starts of the service."""
    starved: bool = False
    """Its training has had next to no processor time of late, as other work takes it all."""
    start_error: str | None = None
    """Why it cannot start. The other fields are then those of its last run."""


class TeacherStatus(Reply):
    name: str | None = None
    """Null with no teacher."""
    seen: int = 0
    """Stored images whose features it has computed."""
    waiting: int = 0
    """Those that it has yet to look at."""
    trouble: str | None = None
    """Why it cannot work."""


class Guesses(Reply):
    """The labels that the teacher gives to unlabelled images."""

    count: int = 0
    followed: bool = False
    """Answers use them, as the labels do not show that they mislead."""
    weak_teacher: bool = False
    """The labels show the teacher's features to be worse than the served model's own."""
    accuracy: float | None = None
    """Cross-validated on the labels, with all classes alike. Null with too few labels."""
    accuracy_without: float | None = None
    """The same with no guesses, so the difference is what unlabelled images have gained."""

    @property
    def gain(self) -> float | None:
        if self.accuracy is None or self.accuracy_without is None:
            return None
        return self.accuracy - self.accuracy_without


class NextModel(Reply):
    """It is being built from the stored samples, and will replace the one that answers."""

    backbone: str
    image_size: int
    learned: int = 0
    """Labelled samples, as is `waiting`."""
    waiting: int = 0
    trouble: str | None = None
    """Why it cannot be built, or cannot take over."""


class SlowStatus(LearnerStatus):
    snapshot: int = 0
    """The last snapshot that it published."""
    fast_snapshot: int = 0
    """The last snapshot that it took from the fast learner."""
    unlabeled_seen: int = 0
    """Unlabelled images in its steps so far, repeats included."""
    paused: bool = False
    teacher: TeacherStatus = TeacherStatus()


class FastStatus(LearnerStatus):
    backlog: int = 0
    """Labelled samples still waiting for a gradient step."""
    slow_snapshot: int = 0
    """The last snapshot that it took from the slow learner."""
    slow_snapshot_at: datetime | None = None
    """When it did, if since its process started."""
    waits_for_turn: bool = False
    """The learners are training another project. Labels and predictions go on."""
    promotions: int = 0
    restarts: int = 0
    """Times that training went back to the served weights."""
    guesses: Guesses = Guesses()
    next_model: NextModel | None = None


class Limit(Reply):
    """What the audits support, for one kind of answer and one error."""

    error: float
    careful: bool
    sureness: float | None
    """An answer is accepted from here on. Null accepts none."""
    share: float
    """Of the audited answers, that it accepts."""
    needed: int
    """About so many more checks should let it accept some. 0 if it does."""


class Acceptance(Reply):
    audits: int = 0
    """Those that count."""
    narrowed: Literal["audits", "drift"] | None = None
    """Why earlier audits do not: new ones have failed, or the images have changed."""
    limits: list[Limit] = []

    def limit(self, error: float, careful: bool) -> Limit | None:
        """That for the largest error that is no larger."""
        within = (it for it in self.limits if it.careful == careful and it.error <= error)
        return max(within, key=lambda each: each.error, default=None)


class Served(Reply):
    """What predictions reflect, as the fast learner reports it."""

    event: int = 0
    lag: int = 0
    """Labels up to that event which still need a gradient step to count."""
    fitted: bool = True
    classes: dict[str, int] = {}
    model_version: str | None = None
    revision: str | None = None
    pinned: bool = False
    accuracy: float | None = None
    unknown_share: float | None = None
    drift: bool = False
    lighting: Lighting | None = None
    inspection: InspectionStatus | None = None


class PredictorStatus(Reply):
    pid: int | None = None
    node: str | None = None
    revision: str | None = None
    images: int = 0
    """That it has predicted since it started."""
    trouble: str | None = None


class Status(Reply):
    project: str = "default"
    store: str | None = None
    """It changes when the project is made anew or restored, or Redis has lost writes."""
    multi_label: bool = False
    stream: StreamStatus
    classes: dict[str, int]
    """The labelled samples that predictions reflect."""
    slow: SlowStatus
    fast: FastStatus
    model_version: str | None
    revision: str | None = None
    """That of the next prediction, unless something changes first."""
    settled: bool = True
    """Nothing is pending, and confidences and thresholds are fitted to the labels."""
    pinned: bool = False
    """Predictions are fixed. `pending` and `classes` then follow the model that learns on."""
    accuracy: float | None = None
    """This and the next three are from `GET /quality`."""
    unknown_share: float | None = None
    drift: bool = False
    lighting: Lighting | None = optional()
    inspection: InspectionStatus | None = optional()
    """With inspection on. Like `classes`, it follows the model that learns on."""
    acceptance: Acceptance | None = optional()
    """With a `target_error`, and its limits alone."""
    writes_lost_at: datetime | None = optional()
    """When Redis was found to have lost writes, if that was within a day."""
    predictors: list[PredictorStatus] = []
    gateway_pid: int | None = None
    dashboard_url: str | None = None
    """Of Ray's dashboard."""
    warnings: list[str] = []
    """What a person should look into."""


class TrialScores(Reply):
    """Leave-one-out on held-out samples, with all classes alike."""

    samples: int
    accuracy: float
    loss: float
    previous_accuracy: float
    """Of the version that it replaced, on the same samples."""
    previous_loss: float


class ScoreOnTestSet(Reply):
    accuracy: float
    samples: int
    revision: str
    """That was scored. The current version is scored again soon after its labels change."""


class Version(Reply):
    name: str
    promoted_at: datetime | None
    scores: TrialScores | None
    """Null for the first version, which had no trial."""
    test: ScoreOnTestSet | None = None
    """Null with no test set, and until it has been scored on the one that there is."""
    replaced_at: datetime | None = None
    """When it last ceased to be current."""
    rolled_back_at: datetime | None = None
    """When a rollback last left it."""
    current: bool = False
    """It takes in new labels, and answers unless a version is pinned."""
    pinned: bool = False
    kept: bool = False
    """It can be pinned or rolled back to."""


class Versions(Reply):
    versions: list[Version]
    """Newest first."""
    current: str
    pinned: str | None


class Recall(Reply):
    recall: float
    count: int


class Stretch(Reply):
    """Labels that came one after another."""

    time: datetime
    """Of the last one."""
    accuracy: float
    count: int


class Estimate(Reply):
    """Of the accuracy on ordinary new images."""

    accuracy: float
    low: float
    """The truth lies between this and `high` about 19 times in 20."""
    high: float
    count: int
    """The audits, or else the labels, that it rests on."""
    basis: str


class TagScore(Reply):
    average_precision: float
    f1: float
    count: int
    """Images that have the tag."""


class TagScores(Reply):
    """From 0 to 1, as means over the tags that some image has."""

    mean_average_precision: float
    macro_f1: float
    per_tag: dict[str, TagScore]


class Quality(Reply):
    """Each label is scored against what the model said just before learning it."""

    estimate: Estimate | None = None
    """Null while nothing can be said."""
    accuracy: float | None
    count: int
    per_class: dict[str, Recall]
    """Over each class's latest samples, as are `accuracy`, `count` and `confusion`."""
    confusion: dict[str, dict[str, int]]
    """Counts by label, and then by predicted class."""
    history: list[Stretch]
    unknown_share: float | None
    """Among the latest inputs, with or without labels."""
    inputs: int
    drift: bool
    """Far more of those are unknown than chance allows, or `lighting` has changed."""
    lighting: Lighting | None = optional()
    """Most of the latest inputs are darker, or brighter, than their classes' labelled samples."""
    tags: TagScores | None = optional()
    """With `multi_label`, on labels that are each left out. `accuracy` wants all of a sample's."""
    inspection: DefectScores | None = optional()
    """With inspection on. The fields above then judge the inspector, on each photo left out."""


class Moment(Reply):
    time: datetime
    steps: int
    loss: float | None
    rate: float
    """Steps a second since the moment before."""


class Progress(Reply):
    slow: list[Moment]
    fast: list[Moment]
