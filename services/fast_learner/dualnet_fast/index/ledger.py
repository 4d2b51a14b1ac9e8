"""Which labelled samples the served model reflects, and which of them are held out."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Mapping
from typing import Any, NamedTuple

from dualnet.model.head import Class
from dualnet.recipe import Recipe
from dualnet.schemas import Labeled

FEW_HELD_OUT = 10
TRAINED_WHILE_FEW = 5
"""Until a class has that many held out, only every fifth sample is trained on."""


class Entry(NamedTuple):
    label: str
    task: str | None
    held_out: bool
    repeat: bool
    image: str
    """Names the image, which an id may not do for ever."""


class Changes(NamedTuple):
    entries: dict[str, Entry | None]
    """The ids whose label or task changed. None means that one was evicted."""
    to_train: dict[str, Entry]


class Ledger:
    """A sample is held out from its first label on, or never: it can only move to training."""

    def __init__(self, recipe: Recipe, hold_out: bool) -> None:
        self.entries: dict[str, Entry] = {}
        self._recipe, self._hold_out = recipe, hold_out
        self._counts: Counter[tuple[str, str | None]] = Counter()
        # Ids by label, oldest first.
        self._held: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._trained: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def record(
        self,
        samples: Iterable[Labeled],
        repeats: Container[str] = (),
        twins: Mapping[str, str] = {},
    ) -> Changes:
        """Make the entries agree with the samples. Recording one twice changes nothing.

        `twins` names an earlier sample for some. They are held out only if that one is.
        """
        changes = Changes({}, {})
        for sample in samples:
            old = self.entries.get(sample.id)
            if self.has(sample):
                continue
            twin = self.entries.get(twins.get(sample.id, sample.id))
            held_out = self._remove(sample.id).held_out if old else self._holds_out(sample, twin)
            entry = Entry(sample.label, sample.task, held_out, sample.id in repeats, sample.image)
            self._add(sample.id, entry)
            changes.entries[sample.id] = entry
            if not held_out:
                changes.to_train[sample.id] = entry
        while sum(map(len, self._held.values())) > self._recipe.max_held_out:
            id = self._most_spare(max(self._held.values(), key=_spareness))
            changes.to_train[id] = self._remove(id)._replace(held_out=False)
            self._add(id, changes.to_train[id])
        while len(self.entries) > self._recipe.max_table_rows:
            id = self._most_spare(max(self._trained.values(), key=len))
            self._remove(id)
            changes.entries[id] = None
        return changes

    def has(self, sample: Labeled) -> bool:
        entry = self.entries.get(sample.id)
        wanted = sample.label, sample.task, sample.image
        return entry is not None and (entry.label, entry.task, entry.image) == wanted

    def forget(self, ids: Iterable[str]) -> None:
        for id in self.entries.keys() & ids:
            self._remove(id)

    def head_classes(self) -> set[Class]:
        """Safe to call from any thread."""
        task_aware = self._recipe.task_aware
        return {Class(label, task if task_aware else None) for label, task in dict(self._counts)}

    def held_out(self) -> dict[str, str]:
        return {id: label for label, ids in self._held.items() for id in ids}

    def trained_classes(self) -> set[str]:
        """Safe to call from any thread."""
        return {label for label, ids in dict(self._trained).items() if ids}

    def classes(self, task: str | None = None) -> dict[str, int]:
        """Count samples by class, over one task or all. Safe to call from any thread."""
        counts: Counter[str] = Counter()
        for (label, its_task), count in dict(self._counts).items():
            if task in (None, its_task):
                counts[label] += count
        return dict(sorted(counts.items()))

    def state(self) -> list[Any]:
        return [(id, *entry) for id, entry in self.entries.items()]

    def restore(self, state: list[Any]) -> None:
        for id, *entry in state:
            self._add(id, Entry(*entry))

    def _holds_out(self, sample: Labeled, twin: Entry | None) -> bool:
        # A relabelled sample may have been trained on before it was evicted.
        if not self._hold_out or sample.relabeled:
            return False
        if twin:
            return twin.held_out
        held, trained = len(self._held[sample.label]), len(self._trained[sample.label])
        if held < FEW_HELD_OUT:
            return (held + trained) % TRAINED_WHILE_FEW > 0
        return zlib.crc32(sample.id.encode()) < self._recipe.held_out_share * 2**32

    def _most_spare(self, ids: Collection[str]) -> str:
        """The oldest repeat, or else the oldest sample."""
        return next((id for id in ids if self.entries[id].repeat), next(iter(ids)))

    def _add(self, id: str, entry: Entry) -> None:
        self.entries[id] = entry
        self._counts[entry.label, entry.task] += 1
        (self._held if entry.held_out else self._trained)[entry.label][id] = None

    def _remove(self, id: str) -> Entry:
        entry = self.entries.pop(id)
        name = entry.label, entry.task
        self._counts[name] -= 1
        if not self._counts[name]:
            del self._counts[name]
        by_label = self._held if entry.held_out else self._trained
        del by_label[entry.label][id]
        if not by_label[entry.label]:
            del by_label[entry.label]
        return entry


def _spareness(held_out: Collection[str]) -> float:
    """Leave-one-out needs two of a class, so a lone sample goes before a pair is broken up."""
    return 2.5 if len(held_out) == 1 else len(held_out)
