"""The values that cross process boundaries: the API's replies and the learners' inputs."""

import hashlib
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

SMALL_REQUEST = 4
"""A request of up to this many images goes ahead of larger ones."""
SIMILAR_SAMPLES = 5
"""How many an explained prediction names."""


def normalize_name(name: str) -> str:
    """Labels, ids and tasks that differ only by outer spaces or Unicode form are the same."""
    return unicodedata.normalize("NFC", name).strip()


def digest_of(image: bytes) -> str:
    """It is also the id of a sample that was given none."""
    return hashlib.sha256(image).hexdigest()[:32]


class Posted(NamedTuple):
    """An image file's bytes, and what is known about it."""

    image: bytes
    label: str | None = None
    id: str | None = None
    task: str | None = None


class Labeled(NamedTuple):
    """A stored sample that has a label, less its image."""

    id: str
    label: str
    task: str | None = None
    relabeled: bool = False
    stored_at: str = ""
    late: bool = False
    """The label came after the image."""
    renamed: bool = False
    """Nothing has changed but the name of its class."""

    @property
    def image(self) -> str:
        """A name that no later sample takes over. Images load by id, and a deleted one as grey."""
        return f"{self.id}\n{self.stored_at}" if self.stored_at else self.id


class News(NamedTuple):
    """What some events tell."""

    samples: Sequence[Labeled] = ()
    removed: Sequence[str] = ()
    """Ids that were deleted, or have no label any more."""
    renames: Sequence[tuple[str, str]] = ()


class Query(NamedTuple):
    top_k: int = 5
    task: str | None = None
    after: int = 0
    """The last event that the asker may have caused, and expects the answer to reflect."""
    similar: int = 0
    """How many of the most similar labelled samples to name."""


class Reply(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, protected_namespaces=())


def _optional() -> Any:
    """A field that is left out when it is None."""
    return Field(default=None, exclude_if=lambda value: value is None)


class Result(Reply):
    id: str | None
    """Null only when a rejected sample had no usable id."""
    status: Literal["accepted", "duplicate", "rejected"]
    error: str | None = _optional()
    warning: str | None = _optional()


class Receipt(Reply):
    accepted: int
    results: list[Result]
    """In request order."""


class Ranked(Reply):
    label: str
    probability: float


class Similar(Reply):
    id: str
    label: str
    similarity: float
    """The cosine of the two images' features, which is 1 for the same image."""


class Prediction(Reply):
    label: str | None
    """The best class, or null before the first label."""
    confidence: float
    unknown: bool
    """The image resembles no known class."""
    novelty: float | None
    """How unlike the labelled samples it is. Above 1 is unknown. Null with too few labels."""
    top: list[Ranked]
    model_version: str
    """Names the weights."""
    revision: str = ""
    """Names all that decides answers. One image under one revision gets one answer."""
    id: str | None = _optional()
    """The stored sample, with `store=true`."""
    similar: list[Similar] | None = _optional()
    """The most similar labelled samples, with `explain=true`."""


class Predictions(Reply):
    predictions: list[Prediction]


class Embeddings(Reply):
    embeddings: list[list[float]]
    """One of unit length for each image. Only those of one `model_version` are comparable."""
    model_version: str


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


class SlowStatus(LearnerStatus):
    snapshot: int = 0
    """The last snapshot that it published."""
    fast_snapshot: int = 0
    """The last snapshot that it took from the fast learner."""
    unlabeled_seen: int = 0
    """Unlabelled images in its steps so far, repeats included."""
    paused: bool = False


class FastStatus(LearnerStatus):
    backlog: int = 0
    """Labelled samples still waiting for a gradient step."""
    slow_snapshot: int = 0
    """The last snapshot that it took from the slow learner."""
    slow_snapshot_at: datetime | None = None
    """When it did, if since its process started."""
    promotions: int = 0
    restarts: int = 0
    """Times that training went back to the served weights."""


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


class Status(Reply):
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
    """This and the next two are from `GET /quality`."""
    unknown_share: float | None = None
    drift: bool = False
    gateway_pid: int | None = None
    dashboard_url: str | None = None
    """Of Ray's dashboard."""
    warnings: list[str] = []
    """What a person should look into."""


class GivenLabel(Reply):
    label: str | None
    time: datetime


class StoredSample(Reply):
    id: str
    label: str | None
    task: str | None
    stored_at: datetime | None
    labeled_at: datetime | None
    confirmed: bool
    """Its label was given again with `PUT`, so it is no suspect."""
    history: list[GivenLabel]
    """Its last labels, with the current one last."""
    image: str | None = _optional()
    """The stored PNG or JPEG in base64, with `images=true`."""


class SamplePage(Reply):
    samples: list[StoredSample]
    total: int
    """On all pages."""
    next: int | None
    """The `cursor` of the next page, if there is one."""


class Classes(Reply):
    classes: dict[str, int]
    """Stored samples by class."""


class Changed(Reply):
    changed: int
    """Samples."""


class ToReview(Reply):
    id: str
    prediction: Prediction


class Review(Reply):
    samples: list[ToReview]
    considered: int
    """Unlabelled samples that these were chosen from."""
    waiting: int
    """Those that the fast learner is still looking at. Ask again for a better choice."""


class Suspect(Reply):
    id: str
    label: str
    suggested: str
    """The best other class, going by all the other samples."""
    suspicion: float
    """Above 0, that class fits better than its label."""


class Suspects(Reply):
    samples: list[Suspect]


class TrialScores(Reply):
    """Leave-one-out on held-out samples, with all classes alike."""

    samples: int
    accuracy: float
    loss: float
    previous_accuracy: float
    """Of the version that it replaced, on the same samples."""
    previous_loss: float


class Version(Reply):
    name: str
    promoted_at: datetime | None
    scores: TrialScores | None
    """Null for the first version, which had no trial."""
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


class Quality(Reply):
    """Each label is scored against what the model said just before learning it."""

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
    """Far more of those are unknown than chance allows."""


class Moment(Reply):
    time: datetime
    steps: int
    loss: float | None
    rate: float
    """Steps a second since the moment before."""


class Progress(Reply):
    slow: list[Moment]
    fast: list[Moment]
