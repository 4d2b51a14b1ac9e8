"""Replies about images: receipts, predictions, and stored samples."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, Self

from dualnet.names import Metadata
from dualnet.schemas.cameras import Box
from dualnet.schemas.inspection import Defect
from dualnet.schemas.reply import Reply, Tagged, optional
from dualnet.tags import counted, joined


class Result(Reply):
    id: str | None
    """Null only when a rejected sample had no usable id."""
    status: Literal["accepted", "duplicate", "rejected"]
    error: str | None = optional()
    warning: str | None = optional()
    moved_from: str | None = optional()
    """With `overrule=true`, the class that the sample has left."""


class Receipt(Reply):
    accepted: int
    results: list[Result]
    """In request order."""
    dropped: int | None = optional()
    """With `max_unlabeled` set, how many older images were dropped to make room."""


class Ranked(Reply):
    label: str
    probability: float


class Named(Reply):
    """A stored sample, as its owner knows it."""

    id: str
    name: str | None = None
    """That of its file."""
    metadata: Metadata = {}


class Similar(Named, Tagged):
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
    tags: list[Ranked] | None = optional()
    """With `multi_label`, the classes that apply. `confidence` is then that of all together."""
    model_version: str
    """Names the weights."""
    revision: str = ""
    """Names all that decides answers. One image under one revision gets one answer."""
    pending: int = 0
    """The acknowledged changes that this answer does not reflect."""
    accepted: bool | None = optional()
    """With a `target_error`: audits support that error among the answers that are this sure."""
    defect: Defect | None = optional()
    """With inspection on."""
    id: str | None = optional()
    """The stored sample, with `store=true`."""
    similar: list[Similar] | None = optional()
    """The most similar labelled samples, with `explain=true`."""
    warning: str | None = optional()
    """What the image lost on its way to 8-bit colour."""

    @classmethod
    def of(cls, top: list[Ranked], novelty: float | None, **fields: Any) -> Self:
        label, confidence = (top[0].label, top[0].probability) if top else (None, 0)
        unknown = not top or (novelty or 0) > 1
        return cls(
            label=label, confidence=confidence, unknown=unknown, novelty=novelty, top=top, **fields
        )

    def set_tags(
        self, names: Sequence[str], chances: Sequence[float], thresholds: Sequence[float]
    ) -> None:
        ranked = sorted(zip(chances, names, thresholds, strict=True), reverse=True)
        self.top = [Ranked(label=tag, probability=chance) for chance, tag, _ in ranked]
        self.tags = [Ranked(label=tag, probability=it) for it, tag, least in ranked if it >= least]
        self.label = self.tags[0].label if self.tags else None
        self.confidence = bool(ranked) * math.prod(
            it if it >= least else 1 - it for it, _, least in ranked
        )

    @property
    def answer(self) -> str | None:
        """As a sample's label would be stored."""
        return (
            joined(each.label for each in self.tags)
            if self.tags is not None and self.top
            else self.label
        )

    @property
    def sureness(self) -> float:
        """What accepting goes by. An inspector is as sure as its score is far from 1."""
        if self.defect:
            return abs(math.log(self.defect.score or 1)) * (self.defect.verdict != "review")
        return 0 if self.unknown else self.confidence

    def summary(self) -> dict[str, Any]:
        """The fields that the history keeps."""
        kept = {"label", "confidence", "unknown", "model_version", "revision", "accepted"}
        found = self.defect and self.defect.model_dump(
            include={"verdict", "score", "box", "heatmap"}
        )
        tags = {} if self.tags is None else {"labels": [each.label for each in self.tags]}
        return self.model_dump(include=kept) | (found or {}) | tags


class Predictions(Reply):
    predictions: list[Prediction]
    counts: dict[str, int] | None = optional()
    """With `boxes`, how many are of each class. One that is `unknown` counts by its best class."""

    @classmethod
    def of_boxes(cls, predictions: list[Prediction]) -> Self:
        counts = counted(Counter(each.answer for each in predictions if each.answer))
        return cls(predictions=predictions, counts=counts)


class Embeddings(Reply):
    embeddings: list[list[float]]
    """One of unit length for each image. Only those of one `model_version` are comparable."""
    model_version: str


class GivenLabel(Tagged):
    label: str | None
    time: datetime
    by: str | None = optional()
    """Who gave it, if they said."""
    given_at: datetime | None = optional()
    """If a take-back restored it at `time`, when it was first given."""


class StoredSample(Named, Tagged):
    label: str | None
    task: str | None
    stored_at: datetime | None
    labeled_at: datetime | None
    confirmed: bool
    """Its label was given again with `PUT`, so it is no suspect."""
    history: list[GivenLabel]
    """Its last labels, with the current one last."""
    box: Box | None = optional()
    """The part of its image that it is."""
    image: str | None = optional()
    """A small PNG or JPEG of it in base64, with `images=true`."""


class SamplePage(Reply):
    samples: list[StoredSample]
    total: int | None
    """On all pages. With a filter by name, metadata or time, only the first page has it."""
    next: int | None
    """The `cursor` of the next page, if there is one."""


class Classes(Reply):
    classes: dict[str, int]
    """Stored samples by class."""


class Pending(Reply):
    through: int
    """The number of the last change that is asked about."""
    pending: int
    """How many changes up to that one predictions do not reflect yet."""


class Changed(Reply):
    changed: int
    """Samples."""


class ToReview(Named):
    prediction: Prediction


class Review(Reply):
    samples: list[ToReview]
    considered: int
    """Unlabelled samples that these were chosen from."""
    waiting: int
    """Those that the fast learner is still looking at. Ask again for a better choice."""


class Audit(Review):
    due: int
    """Checks to make now: those that `target_error` still needs, and those of new images."""
    audits: int
    """Those that count so far."""


class Suspect(Named, Tagged):
    label: str
    suggested: str
    """The best other class, going by all the other samples."""
    suggested_labels: list[str] | None = optional()
    suspicion: float
    """Above 0, that class fits better than its label."""


class Suspects(Reply):
    samples: list[Suspect]
