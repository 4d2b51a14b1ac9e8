"""Replies about cameras, and about the answers that were kept."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import WithJsonSchema

from dualnet.schemas.inspection import Verdict
from dualnet.schemas.reply import Reply, optional


def _numbers(count: int) -> WithJsonSchema:
    """A tuple's own schema types each place, which some of OpenAPI's tools cannot read."""
    items = {"items": {"type": "number"}, "minItems": count, "maxItems": count}
    return WithJsonSchema({"type": "array"} | items)


Box = Annotated[tuple[float, float, float, float], _numbers(4)]
"""Left, top, right and bottom, as shares of the upright image."""
Kind = Literal["class", "tags", "unknown", "verdict", "offline"]
Reason = Literal["change", "doubtful", "new"]


class KeptPrediction(Reply):
    id: str
    """The sample that holds its image."""
    name: str | None = optional()
    """That of its file."""
    time: datetime
    source: str | None = None
    """The camera, and after a slash its region if that has a name."""
    label: str | None
    """The answer of that time, under the name that the class has now."""
    labels: list[str] | None = optional()
    """With `multi_label`, all the tags of that answer. `label` is the likeliest."""
    confidence: float
    unknown: bool
    accepted: bool | None = optional()
    careful_label: str | None = optional()
    """What the teacher makes of the image now, if it has seen it and does not find it unknown."""
    verdict: Verdict | None = optional()
    score: float | None = optional()
    """This, `box` and `heatmap` are the inspector's."""
    box: Box | None = optional()
    heatmap: str | None = optional()
    """A base64 PNG to lay over the image, with `heatmap=true`."""
    model_version: str
    revision: str
    reason: Reason | None = optional()
    """Why a camera's frame was kept."""
    stored: bool = True
    """False once the image has been dropped or deleted."""
    given_label: str | None = None
    """The label that the sample has now."""


class KeptPredictions(Reply):
    predictions: list[KeptPrediction]
    next: str | None
    """The `cursor` of the next page, if there is one."""


class RegionState(Reply):
    name: str
    """Empty for a camera's only region."""
    box: Box
    label: str | None = None
    """The state, or null until one has held."""
    kind: Kind | None = None
    confidence: float | None = None
    since: datetime | None = None
    trouble: str | None = None
    """Why it is offline."""


class Camera(Reply):
    name: str
    regions: list[RegionState]
    drawn: dict[str, Box] = {}
    """The regions that people have drawn, by name. They replace the watcher's own."""
    heard_at: datetime
    frame_at: datetime | None = None
    watched: bool = True
    """False once its watcher has gone silent. The states are then the last that were heard."""


class Cameras(Reply):
    cameras: list[Camera]


class Briefing(Reply):
    """What a camera's watcher needs to know of its project."""

    revision: str | None
    drawn: dict[str, Box]
    side: int | None
    """A small copy has the area of this square. Null if all of an image's detail matters."""
    pixel_range: Annotated[tuple[float, float], _numbers(2)] | None
    multi_label: bool = False
    inspects: bool = False
