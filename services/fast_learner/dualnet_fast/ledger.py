"""Which labelled samples the served model reflects, and which of them are held out."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from dualnet.recipe import Recipe
from dualnet.schemas import Labeled

FEW_HELD_OUT = 10
SHARE_WHILE_FEW = 0.7


class Entry(NamedTuple):
    label: str
    task: str | None
    held_out: bool


class Changes(NamedTuple):
    labels: dict[str, str | None]
    """The new label of each id that changed. None means that it was evicted."""
    to_train: dict[str, str]


class Ledger:
    """A sample is held out from its first label on, or never: it can only move to training."""

    def __init__(self, recipe: Recipe, hold_out: bool) -> None:
        self.entries: dict[str, Entry] = {}
        self._recipe, self._hold_out = recipe, hold_out
        self._counts: Counter[tuple[str, str | None]] = Counter()
        # Ids by label, oldest first.
        self._held: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._trained: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def record(self, samples: Iterable[Labeled]) -> Changes:
        """Make the entries agree with the samples. Recording one twice changes nothing."""
        changes = Changes({}, {})
        for sample in samples:
            old = self.entries.get(sample.id)
            if old and (old.label, old.task) == (sample.label, sample.task):
                continue
            held_out = self._remove(sample.id).held_out if old else self._draws_hold_out(sample)
            self._add(sample.id, Entry(sample.label, sample.task, held_out))
            changes.labels[sample.id] = sample.label
            if not held_out:
                changes.to_train[sample.id] = sample.label
        while sum(map(len, self._held.values())) > self._recipe.max_held_out:
            id = _oldest_of_largest(self._held)
            entry = self._remove(id)
            self._add(id, entry._replace(held_out=False))
            changes.to_train[id] = entry.label
        while len(self.entries) > self._recipe.max_table_rows:
            id = _oldest_of_largest(self._trained)
            self._remove(id)
            changes.labels[id] = None
        return changes

    def held_out(self) -> dict[str, str]:
        return {id: label for label, ids in self._held.items() for id in ids}

    def classes(self, task: str | None = None) -> dict[str, int]:
        """Count samples by class, over one task or all. Safe to call from any thread."""
        counts: Counter[str] = Counter()
        for (label, its_task), count in dict(self._counts).items():
            if count and task in (None, its_task):
                counts[label] += count
        return dict(sorted(counts.items()))

    def state(self) -> list[Any]:
        return [(id, *entry) for id, entry in self.entries.items()]

    def restore(self, state: list[Any]) -> None:
        for id, *entry in state:
            self._add(id, Entry(*entry))

    def _draws_hold_out(self, sample: Labeled) -> bool:
        # A relabelled sample may have been trained on before it was evicted.
        if not self._hold_out or sample.relabeled:
            return False
        few = len(self._held[sample.label]) < FEW_HELD_OUT
        share = SHARE_WHILE_FEW if few else self._recipe.held_out_share
        return zlib.crc32(sample.id.encode()) < share * 2**32

    def _add(self, id: str, entry: Entry) -> None:
        self.entries[id] = entry
        self._counts[entry.label, entry.task] += 1
        (self._held if entry.held_out else self._trained)[entry.label][id] = None

    def _remove(self, id: str) -> Entry:
        entry = self.entries.pop(id)
        self._counts[entry.label, entry.task] -= 1
        del (self._held if entry.held_out else self._trained)[entry.label][id]
        return entry


def _oldest_of_largest(classes: dict[str, dict[str, None]]) -> str:
    largest = max(classes.values(), key=len)
    return next(iter(largest))
