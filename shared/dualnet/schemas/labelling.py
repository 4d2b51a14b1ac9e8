"""Replies about labelling many samples, and about labelling them together."""

from datetime import datetime

from dualnet.schemas.reply import Reply, Tagged, optional
from dualnet.schemas.samples import Changed, Named


class Group(Tagged):
    ids: list[str]
    """The most typical first."""
    size: int
    label: str | None = optional()
    """In a group of confident predictions, their class."""


class Groups(Reply):
    groups: list[Group]
    """The largest first."""
    waiting: int
    """Samples that are still being looked at. While there are any, a later call has more."""


class Neighbour(Named, Tagged):
    label: str | None = None
    similarity: float
    """The cosine of the two images' features."""


class Neighbours(Reply):
    samples: list[Neighbour]
    """The most similar first."""
    waiting: int
    """Unlabelled samples that are still being looked at."""


class Refused(Reply):
    id: str
    error: str


class Relabeled(Changed):
    refused: list[Refused]
    """The samples that stay as they were."""
    change: str | None = optional()
    """The name to undo it by."""
    warning: str | None = optional()


class Renamed(Changed):
    change: str | None = optional()
    """After a merge, the name to undo it by."""


class LabelCount(Reply):
    count: int
    until: datetime | None
    """When the last of them was given. A take-back that ends there takes no later label."""
    by: dict[str, int] = {}
    """How many of them each person gave. An empty name stands for those who gave none."""


class StoredClass(Reply):
    name: str
    size: int


class Claim(Reply):
    ids: list[str]
    """Those that the holder now has."""
    others: int
    """How many samples the other holders have."""
