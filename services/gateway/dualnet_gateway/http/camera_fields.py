"""The fields of requests about cameras and kept predictions."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator, Field

from dualnet.names import checked_place_name
from dualnet.recipe import Probability
from dualnet.regions import Region
from dualnet.schemas import Verdict
from dualnet.schemas.cameras import Kind, Reason
from dualnet.stores.cameras import MOST_REGIONS
from dualnet.stores.history import CURSOR, Search
from dualnet_gateway.http.fields import Base64Image, Fields, FormName, Name, Time

MAX_FRAME_BYTES = 2**25


def _past(time: datetime) -> datetime:
    if not datetime.fromtimestamp(0, UTC) <= time <= datetime.now(UTC) + timedelta(days=1):
        raise ValueError("Must be after 1970, and not in the future. Check the sender's clock")
    return time.astimezone(UTC)


PlaceName = Annotated[str, AfterValidator(checked_place_name)]


class HistoryOptions(Fields):
    since: Time | None = None
    """Such as 2026-03-01T22:00:00+01:00, or seconds since 1970."""
    until: Time | None = None
    label: FormName = None
    """Only those that were answered with this class."""
    source: FormName = None
    """Only those of this camera, or of one region, as `camera/region`."""
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(None, pattern=CURSOR)
    """The `next` of the page before."""

    @property
    def search(self) -> Search:
        since, until = (end.timestamp() if end else None for end in (self.since, self.until))
        return Search(since, until, self.label, self.source)


class NewPrediction(Fields):
    image: Base64Image
    time: Annotated[Time, AfterValidator(_past)]
    """When the image was taken."""
    source: Name | None = None
    label: Name | None
    """This and the next five are from the answer of `POST /predict`."""
    confidence: Probability
    unknown: bool
    verdict: Verdict | None = None
    model_version: Name
    revision: Name
    reason: Reason | None = None


class ReportedRegion(Fields):
    name: PlaceName = ""
    box: Region
    label: Name | None = None
    kind: Kind | None = None
    confidence: Probability | None = None
    since: Time | None = None
    trouble: str | None = Field(None, max_length=1000)


class CameraReport(Fields):
    regions: list[ReportedRegion] = Field(max_length=2 * MOST_REGIONS)
    frame: Base64Image | None = None
    """The whole picture. Without it, the last one stays."""


class DrawnRegion(Fields):
    name: PlaceName = ""
    """Empty for a camera's only region. A new name adds a region."""
    box: Region | None
    """Left, top, right and bottom, as shares of the frame. Null takes the drawn box away."""
