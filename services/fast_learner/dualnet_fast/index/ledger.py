"""Decides which labelled samples the served model keeps, and which of them are held out."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping
from typing import NamedTuple

from dualnet.recipe import ServingSettings
from dualnet.schemas.messages import Labeled
from dualnet.serving.labels import Entry, Labels

FEW_HELD_OUT = 10
TRAINED_WHILE_FEW = 5
"""Until a class has that many held out, only every fifth sample is trained on."""


class Outcome(NamedTuple):
    entries: dict[str, Entry | None]
    """The ids whose label or task changed. None means that one was evicted."""
    to_train: dict[str, Entry]
    evicted: dict[str, Entry]


class Ledger:
    """A sample is held out from its first label on, or never: it can only move to training."""

    def __init__(self, settings: ServingSettings, hold_out: bool) -> None:
        self.entries: dict[str, Entry] = {}
        self._settings, self._hold_out = settings, hold_out
        # Ids by label, oldest first.
        self._held: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._trained: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def record(
        self,
        samples: Iterable[Labeled],
        repeats: Container[str] = (),
        originals: Mapping[str, str] = {},
    ) -> Outcome:
        """Make the entries agree with the samples. Recording one twice changes nothing.

        A near-duplicate is held out only if the sample that `originals` names for it is.
        """
        changes = Outcome({}, {}, {})
        for sample in samples:
            old = self.entries.get(sample.id)
            if self.has(sample):
                continue
            original = self.entries.get(originals.get(sample.id, sample.id))
            held_out = (
                self._remove(sample.id).held_out if old else self._holds_out(sample, original)
            )
            entry = Entry(sample.label, sample.task, held_out, sample.id in repeats, sample.image)
            self._add(sample.id, entry)
            changes.entries[sample.id] = entry
            if not held_out:
                changes.to_train[sample.id] = entry
        while sum(map(len, self._held.values())) > self._settings.max_held_out:
            id = self._most_spare(max(self._held.values(), key=_spareness))
            changes.to_train[id] = self._remove(id)._replace(held_out=False)
            self._add(id, changes.to_train[id])
        while len(self.entries) > self._settings.max_table_rows:
            id = self._most_spare(max(self._trained.values(), key=len))
            changes.entries[id], changes.evicted[id] = None, self._remove(id)
        return changes

    def has(self, sample: Labeled) -> bool:
        entry = self.entries.get(sample.id)
        wanted = sample.label, sample.task, sample.image
        return entry is not None and (entry.label, entry.task, entry.image) == wanted

    def forget(self, ids: Iterable[str]) -> None:
        for id in self.entries.keys() & ids:
            self._remove(id)

    def restore(self, labels: Labels) -> None:
        for id, entry in labels.entries.items():
            self._add(id, entry)

    def _holds_out(self, sample: Labeled, original: Entry | None) -> bool:
        # A relabelled sample may have been trained on before it was evicted.
        if not self._hold_out or sample.relabeled:
            return False
        if original:
            return original.held_out
        held, trained = len(self._held[sample.label]), len(self._trained[sample.label])
        if held < FEW_HELD_OUT:
            return (held + trained) % TRAINED_WHILE_FEW > 0
        return zlib.crc32(sample.id.encode()) < self._settings.held_out_share * 2**32

    def _most_spare(self, ids: Collection[str]) -> str:
        """The oldest repeat, or else the oldest sample."""
        return next((id for id in ids if self.entries[id].repeat), next(iter(ids)))

    def _add(self, id: str, entry: Entry) -> None:
        self.entries[id] = entry
        (self._held if entry.held_out else self._trained)[entry.label][id] = None

    def _remove(self, id: str) -> Entry:
        entry = self.entries.pop(id)
        by_label = self._held if entry.held_out else self._trained
        del by_label[entry.label][id]
        if not by_label[entry.label]:
            del by_label[entry.label]
        return entry


def _spareness(held_out: Collection[str]) -> float:
    """Leave-one-out needs two of a class, so a lone sample goes before a pair is broken up."""
    return 2.5 if len(held_out) == 1 else len(held_out)
