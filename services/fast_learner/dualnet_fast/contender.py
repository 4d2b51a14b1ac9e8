"""A network on trial, with the features of it that have been computed so far."""

import itertools
from collections.abc import Iterable, Iterator, Mapping

from torch import Tensor

from dualnet.hardware import PixelLoader
from dualnet_fast.ledger import Entry
from dualnet_fast.table import Row
from dualnet_fast.versions import ReadOutVersion

CHUNK = 16

Features = dict[str, Tensor]
"""One network's, by sample id."""
Pauses = Iterator[None]
"""A long job that pauses often, so that its thread can checkpoint, exchange and stop."""


class Contender:
    def __init__(self, version: ReadOutVersion, features: Features, load: PixelLoader) -> None:
        self.version, self.features, self._load = version, features, load

    def embed(self, ids: Iterable[str]) -> Pauses:
        """Add the features that are missing."""
        missing = (id for id in ids if id not in self.features)
        while chunk := list(itertools.islice(missing, CHUNK)):
            self.features.update(zip(chunk, self.version.embed(self._load(chunk)), strict=True))
            yield

    def embed_now(self, ids: Iterable[str]) -> None:
        for _ in self.embed(ids):
            pass

    def catch_up(self, entries: Mapping[str, Entry]) -> None:
        """Make its table agree with the entries."""
        self.embed_now(entries)
        rows = self.version.table.rows
        changes: dict[str, Row | None] = dict.fromkeys(rows.keys() - entries.keys())
        for id, entry in entries.items():
            if id not in rows or (rows[id].label, rows[id].repeat) != (entry.label, entry.repeat):
                changes[id] = Row(entry.label, self.features[id], entry.repeat)
        if changes:
            self.version.update(changes)
