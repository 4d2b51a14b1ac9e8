"""The labelled samples that a served model reflects."""

import functools
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self


class Entry(NamedTuple):
    label: str
    task: str | None
    held_out: bool
    repeat: bool
    image: str
    """Names the image, which an id may not do for ever."""


@dataclass(frozen=True, eq=False)
class Labels:
    entries: dict[str, Entry] = field(default_factory=dict)
    """By sample id, oldest first."""
    counts: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    """By label and task."""
    digests: Counter[str] = field(default_factory=Counter)
    """Of each class's entries, in whatever order they came."""
    trained: Counter[str] = field(default_factory=Counter)
    """How many of each class's entries are not held out."""

    def changed(self, changes: Mapping[str, Entry | None]) -> Self:
        """With these entries for these ids. None removes one."""
        entries, counts = self.entries.copy(), self.counts.copy()
        digests, trained = self.digests.copy(), self.trained.copy()
        for id, entry in changes.items():
            for each, sign in [(entries.pop(id, None), -1), (entry, 1)]:
                if each:
                    counts[each.label, each.task] += sign
                    trained[each.label] += sign * (not each.held_out)
                    digests[each.label] += sign * _digest(id, each)
            if entry:
                entries[id] = entry
        return type(self)(entries, +counts, +digests, +trained)

    def classes(self, task: str | None = None) -> dict[str, int]:
        """Count samples by class, over one task or all."""
        counts: Counter[str] = Counter()
        for (label, its_task), count in self.counts.items():
            if task in (None, its_task):
                counts[label] += count
        return dict(sorted(counts.items()))

    @functools.cached_property
    def held_out(self) -> dict[str, str]:
        """Labels by id, class by class."""
        ids: defaultdict[str, list[str]] = defaultdict(list)
        for id, entry in self.entries.items():
            ids[entry.label] += [id] * entry.held_out
        return {id: label for label, its in ids.items() for id in its}

    def state(self) -> list[Any]:
        return [(id, *entry) for id, entry in self.entries.items()]

    @classmethod
    def restore(cls, state: Iterable[Any]) -> Self:
        return cls().changed({id: Entry(*entry) for id, *entry in state})


def _digest(id: str, entry: Entry) -> int:
    return int.from_bytes(hashlib.blake2b(ascii([id, *entry]).encode(), digest_size=8).digest())
