"""The fields that requests may carry."""

import math
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    model_validator,
)

from dualnet.stores.edits import Intent
from dualnet.tags import as_label
from dualnet_gateway.http.values import (
    Base64Image,
    FileName,
    FormBox,
    FormMetadata,
    FormName,
    FormTags,
    JsonBox,
    JsonMetadata,
    Name,
    Tags,
    Time,
    Token,
)

MAX_IDS = 20_000


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class SampleFields(Fields):
    label: FormName = None
    """The class. A sample without one is unlabelled."""
    id: FormName = None
    """Defaults to a hash of the image."""
    task: FormName = None
    name: FileName = None
    """Its file's name. A form's file gives its own."""
    metadata: FormMetadata = None
    """A flat JSON object."""
    box: FormBox = None
    """The part of the image that is the sample, as in 0.1,0.2,0.3,0.4."""
    labels: FormTags = None
    """With `multi_label`, a JSON list of its classes."""


class StreamOptions(SampleFields):
    by: FormName = None
    """Who gives the labels, for the samples' history."""
    overrule: bool = False
    """Give a sample its label even if that label has been corrected since."""
    if_class_exists: bool = False
    """Reject a sample that would make a new class."""


class JsonSample(Fields):
    image: Base64Image
    label: Name | None = None
    id: Name | None = None
    task: Name | None = None
    name: FileName = None
    metadata: JsonMetadata = None
    box: JsonBox | None = None
    """A sample with a box may leave `image` out, to have that of the sample before."""
    labels: Tags | None = None


class JsonSamples(Fields):
    samples: list[Any] = Field(min_length=1)
    """Each is checked on its own, so that a bad one does not fail its neighbours."""


class JsonFacts(Fields):
    """What `store=true` keeps of an image."""

    id: Name | None = None
    name: FileName = None
    metadata: JsonMetadata = None


class JsonPart(JsonFacts):
    image: Base64Image


class JsonImages(JsonFacts):
    image: Base64Image | None = None
    images: list[Base64Image] | None = Field(None, min_length=1, fail_fast=True)
    boxes: list[JsonBox] | None = Field(None, fail_fast=True)
    """Of the `image`, each as left, top, right and bottom in shares."""
    samples: list[JsonPart] | None = Field(None, min_length=1, fail_fast=True)
    """In place of `images`, to give each its `id`, `name` or `metadata`."""


class PredictOptions(Fields):
    top_k: int = Field(5, ge=1)
    """How many classes to list."""
    task: FormName = None
    """Choose only among the classes that were labelled with this task."""
    store: bool = False
    """Also stream the image, unlabelled, and keep the answer."""
    source: FormName = None
    """With `store`, the camera that the image is from."""
    id: FormName = None
    """With `store`, the sample's id, such as a part's number. It is then kept until deleted."""
    name: FileName = None
    """With `store`, its file's name."""
    metadata: FormMetadata = None
    """With `store`, a flat JSON object."""
    explain: bool = False
    """Also name the most similar labelled samples."""
    heatmap: bool = False
    """With inspection on, also give a map of where the image looks wrong."""
    version: FormName = None
    """Ask this kept version, and not the served one."""
    careful: bool = False
    """Take the time to ask the teacher too."""
    target_error: float | None = Field(None, ge=0.001, lt=1)
    """Say whether each answer is `accepted` at this error, in place of the project's."""
    monitor: bool = True
    """False keeps an image that is only being tried out of the watch for drift."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if self.source and not self.store:
            raise ValueError("A source is kept only with store=true")
        return self


class GetPredictOptions(PredictOptions):
    id: FormName = None
    """A stored sample to predict, in place of a body."""


class NewLabel(Fields):
    label: Name | None = None
    labels: Tags | None = None
    """With `multi_label`, in place of `label`."""
    by: Name | None = None
    """Who gives it, for the sample's history."""
    change: Token | None = None
    """A new name for this change, which makes it safe to repeat and lets it be undone."""
    if_label: Name | None = None
    """Refuse a sample unless it still has this label. Null asks that it has none."""
    if_labels: Tags | None = None
    if_class_exists: bool = False
    """Refuse to make a new class."""

    @model_validator(mode="after")
    def _check_label(self) -> Self:
        if not self.model_fields_set & {"label", "labels"}:
            raise ValueError("label: Field required")
        return self

    def read(self, multi_label: bool) -> tuple[str | None, Intent]:
        expected = None
        if self.model_fields_set & {"if_label", "if_labels"}:
            expected = as_label(self.if_label, self.if_labels, multi_label) or ""
        intent = Intent(self.by, self.change, expected, self.if_class_exists)
        return as_label(self.label, self.labels, multi_label), intent


class NewLabels(NewLabel):
    ids: list[Name] = Field(min_length=1, max_length=MAX_IDS, fail_fast=True)


class DeleteOptions(Fields):
    if_label: Name | Literal[""] | None = None
    """Refuse unless the sample still has this label. An empty one asks that it has none."""
    if_labels: FormTags = None


class NewClaim(Fields):
    ids: list[Name] = Field(max_length=MAX_IDS, fail_fast=True)
    """Those that the holder would like, the most wanted first."""
    limit: int = Field(MAX_IDS, ge=1)
    """How many of them to take."""
    unlabeled: bool = False
    """Take only those that are still unlabelled."""


class Declined(Fields):
    ids: list[Name] = Field(min_length=1, max_length=MAX_IDS, fail_fast=True)
    declined: bool = True
    """False lets them be offered again."""


class NewName(Fields):
    name: Name
    change: Token | None = None
    """For a merge, a new name to undo it by."""


class PageOptions(Fields):
    label: FormName = None
    """Only this class."""
    unlabeled: bool = False
    """Only those with no label."""
    limit: int = Field(100, ge=1, le=1000)
    cursor: int | None = Field(None, ge=0, le=2**53)
    """The `next` of the page before."""
    oldest_first: bool = False
    images: bool = False
    """Include each `image`, as base64."""
    name: FileName = None
    """Only those whose name is this, or ends in a slash and this."""
    metadata: FormMetadata = None
    """Only those that have all the values of this JSON object."""
    since: Time | None = None
    """Only those that were stored at this time or later."""
    until: Time | None = None

    @property
    def seconds(self) -> tuple[float | None, float | None]:
        since, until = (end.timestamp() if end else None for end in (self.since, self.until))
        return since, until


class Span(Fields):
    since: Time | None = None
    """Such as 2026-03-01T22:00:00+01:00, or seconds since 1970."""
    until: Time | None = None

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if not (self.since or self.until):
            raise ValueError("Give since, until or both. With neither, all labels would go")
        if self.since and self.until and self.since > self.until:
            raise ValueError("since must not be later than until")
        return self

    @property
    def seconds(self) -> tuple[float, float]:
        since = self.since.timestamp() if self.since else 0
        return since, self.until.timestamp() if self.until else math.inf


class TakeBackOptions(Span):
    restore: bool = False
    """Give each sample the label that it had before the span, if it had one."""
    dry_run: bool = False
    """Only count them."""
    by: FormName = None
    """Who takes them back, for the samples' history."""
    change: Token | None = None
    """A new name for this change, which lets it be undone."""


class DeleteClassOptions(Fields):
    keep_images: bool = False
    """Leave its samples stored, with no label."""


class ReviewOptions(Fields):
    limit: int = Field(20, ge=1, le=1000)
    wait: float = Field(2, ge=0, le=60)
    """Seconds to spend on images that the fast learner has not looked at yet."""


class GroupOptions(ReviewOptions):
    limit: int = Field(50, ge=1, le=1000)
    """The most groups."""


class ConfidentOptions(GroupOptions):
    min_confidence: float = Field(0.9, ge=0, le=1)


class SimilarOptions(ReviewOptions):
    unlabeled: bool = False
    """Only those with no label."""


class SuspectOptions(Fields):
    limit: int = Field(20, ge=1, le=100_000)


class NewProject(Fields):
    settings: dict[str, Any] = {}
    """Those that differ from the service's, and optionally `api_key` and `predict_key`."""


class SettingChanges(Fields):
    """New values by name. Null brings a setting's default back."""

    model_config = ConfigDict(extra="allow")
