"""The values that cross process boundaries: the API's replies and the learners' inputs."""

import unicodedata
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field


def normalize_name(name: str) -> str:
    """Labels, ids and tasks that differ only by outer spaces or Unicode form are the same."""
    return unicodedata.normalize("NFC", name).strip()


class Sample(NamedTuple):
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


class Query(NamedTuple):
    top_k: int = 5
    task: str | None = None
    after: int = 0
    """The last event that the asker may have caused, and expects the answer to reflect."""


class Reply(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, protected_namespaces=())


class Result(Reply):
    id: str | None
    """Null only when a rejected sample had no usable id."""
    status: Literal["accepted", "duplicate", "rejected"]
    error: str | None = Field(default=None, exclude_if=lambda error: error is None)
    warning: str | None = Field(default=None, exclude_if=lambda warning: warning is None)


class Receipt(Reply):
    accepted: int
    results: list[Result]
    """In request order."""


class Ranked(Reply):
    label: str
    probability: float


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
    id: str | None = Field(default=None, exclude_if=lambda id: id is None)
    """The stored sample, with `store=true`."""


class Predictions(Reply):
    predictions: list[Prediction]


class StreamStatus(Reply):
    labeled: int
    unlabeled: int
    pending: int
    """Acknowledged labels that predictions do not reflect yet."""


class LearnerStatus(Reply):
    steps: int = 0
    loss: float | None = None
    pid: int | None = None
    device: str | None = None
    skipped: int = 0
    """Updates since its process started that it left out, as they were not finite."""
    checkpoint_trouble: str | None = None


class SlowStatus(LearnerStatus):
    snapshot: int = 0
    """The last snapshot that it published."""
    fast_snapshot: int = 0
    """The last snapshot that it took from the fast learner."""
    unlabeled_seen: int = 0
    """Unlabelled images in its steps so far, repeats included."""


class FastStatus(LearnerStatus):
    backlog: int = 0
    """Labelled samples still waiting for a gradient step."""
    slow_snapshot: int = 0
    """The last snapshot that it took from the slow learner."""
    promotions: int = 0
    restarts: int = 0
    """Times that training went back to the served weights."""


class Served(Reply):
    """What predictions reflect, as the fast learner reports it."""

    event: int = 0
    lag: int = 0
    """Labels up to that event which still need a gradient step to count."""
    classes: dict[str, int] = {}
    model_version: str | None = None


class Status(Reply):
    stream: StreamStatus
    classes: dict[str, int]
    """The labelled samples that predictions reflect."""
    slow: SlowStatus
    fast: FastStatus
    model_version: str | None
    gateway_pid: int | None = None
    warnings: list[str] = []
    """What a person should look into."""
