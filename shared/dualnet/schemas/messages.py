"""What the client, the gateway, the store and the learners tell one another."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dualnet.names import Metadata

SMALL_REQUEST = 4
"""A request of up to this many images goes ahead of larger ones."""
MOST_TESTS = 5000
"""Images in a test set. A candidate looks at them all before it is promoted."""
SIMILAR_SAMPLES = 5
"""How many an explained prediction names."""


class Posted(NamedTuple):
    """An image file's bytes, and what is known about it."""

    image: bytes
    label: str | None = None
    id: str | None = None
    task: str | None = None
    name: str | None = None
    metadata: Metadata | None = None
    box: tuple[float, float, float, float] | None = None
    labels: Sequence[str] | None = None


class Picture(NamedTuple):
    """An image to predict."""

    pixels: NDArray[np.uint8] | None
    """Its square, if that has been decoded already."""
    file: bytes | None
    """An inspector needs this, and so does a model that takes squares of another size."""
    teacher: bytes | None = None
    """The teacher's feature of it, for a careful answer."""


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
    audited: bool = False
    """It was drawn at random to be checked."""

    @property
    def image(self) -> str:
        """A name that no later sample takes over. Images load by id, and a deleted one as grey."""
        return f"{self.id}\n{self.stored_at}" if self.stored_at else self.id


class Seen(NamedTuple):
    """A sample, to the teacher. Unlike its id, its number of arrival is never another's."""

    arrival: int
    id: str


class Changes(NamedTuple):
    """What some events tell."""

    samples: Sequence[Labeled] = ()
    removed: Sequence[str] = ()
    """Ids that were deleted, or have no label any more."""
    renames: Sequence[tuple[str, str]] = ()
    stamp: str = ""
    """Tells the last of the events from any other that has had its number."""


class EvaluationSet(NamedTuple):
    """The user's own test set."""

    edition: int = 0
    """It changes whenever the set does."""
    answers: Mapping[str, tuple[str, str | None]] = {}
    """Each image's label and task, by its digest."""
    clearings: int = 0
    """How often images have been seen to leave it. One that is read meanwhile loads as grey."""


class Query(NamedTuple):
    top_k: int = 5
    task: str | None = None
    after: int = 0
    """The last event that the asker may have caused, and expects the answer to reflect."""
    similar: int = 0
    """How many of the most similar labelled samples to name."""
    version: str | None = None
    """A kept version to ask, in place of the one that answers."""
    heatmap: bool = False
    inspects: bool = True
    """False spares an inspector's pass, for an asker who wants only the feature."""
    careful: bool = False
    target_error: float | None = None
    """The gateway says whether an answer is `accepted` at this error."""
    monitor: bool = True
    """False keeps the images out of the watch for drift."""
