"""How many of a camera's regions show each class."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from dualnet.tags import tags_in
from dualnet_camera.states import State


class Tally(NamedTuple):
    """Of the regions in one project. A count that may be short is none at all."""

    classes: Sequence[str]
    counts: dict[str, int] | None
    unknown: int | None
    """The regions that resemble no class."""

    @classmethod
    def of(cls, classes: Iterable[str], states: Sequence[State | None], unknown: int) -> Self:
        known = [each for each in states if each and each.kind in ("class", "tags", "verdict")]
        found = Counter(tag for each in known for tag in tags_in(each.label))
        counts = {name: found[name] for name in sorted({*classes, *found})}
        if len(known) < len(states):
            return cls(list(counts), None, None)
        return cls(list(counts), counts, unknown)
