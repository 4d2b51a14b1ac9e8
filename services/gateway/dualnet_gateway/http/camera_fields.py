"""The fields of requests about cameras and kept predictions."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from PIL import Image
from pydantic import AfterValidator, Field, FiniteFloat

from dualnet.inspection import places
from dualnet.names import checked_place_name
from dualnet.recipe import Probability
from dualnet.regions import Region
from dualnet.schemas import Verdict
from dualnet.schemas.cameras import Box, Kind, Reason
from dualnet.stores.cameras import MOST_REGIONS
from dualnet.stores.history import CURSOR, Search
from dualnet_gateway.http.fields import Fields
from dualnet_gateway.http.values import Base64Image, FileName, FormName, Name, Tags, Time

MAX_FRAME_BYTES = 2**25


def _past(time: datetime) -> datetime:
    if not datetime.fromtimestamp(0, UTC) <= time <= datetime.now(UTC) + timedelta(days=1):
        raise ValueError("Must be after 1970, and not in the future. Check the sender's clock")
    return time.astimezone(UTC)


def _a_map(heatmap: str) -> str:
    try:
        return places.shrunk(heatmap)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError("Must be the `heatmap` of an answer") from error


def _a_box(box: Box) -> Box:
    """One from a file of boxes may be smaller than a region that is typed or drawn."""
    if not (0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
        raise ValueError("Give left, top, right and bottom as shares of the image")
    return box


PlaceName = Annotated[str, AfterValidator(checked_place_name)]


class HistoryOptions(Fields):
    since: Time | None = None
    """Such as 2026-03-01T22:00:00+01:00, or seconds since 1970."""
    until: Time | None = None
    label: FormName = None
    """Only those that were answered with this class."""
    source: FormName = None
    """Only those of this camera, or of one region, as `camera/region`."""
    id: FormName = None
    """Only those of this sample, such as a part's number."""
    name: FileName = None
    """Only those whose name is this, or ends in a slash and this."""
    verdict: Verdict | None = None
    unknown: bool | None = None
    heatmap: bool = False
    """Also give the inspector's maps."""
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(None, pattern=CURSOR)
    """The `next` of the page before."""

    @property
    def search(self) -> Search:
        since, until = (end.timestamp() if end else None for end in (self.since, self.until))
        return Search(
            since, until, self.label, self.source, self.id, self.name, self.verdict, self.unknown
        )


class NewPrediction(Fields):
    image: Base64Image
    time: Annotated[Time, AfterValidator(_past)]
    """When the image was taken."""
    source: Name | None = None
    label: Name | None
    """This and all but `reason` below are from the answer of `POST /predict`."""
    labels: Tags | None = None
    confidence: Probability
    unknown: bool
    accepted: bool | None = None
    verdict: Verdict | None = None
    score: FiniteFloat | None = None
    box: Box | None = None
    heatmap: Annotated[str, Field(max_length=2**18), AfterValidator(_a_map)] | None = None
    model_version: Name
    revision: Name
    reason: Reason | None = None


class ReportedRegion(Fields):
    name: PlaceName = ""
    box: Annotated[Box, AfterValidator(_a_box)]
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
