"""A network that may come to be served, with the features of it that have been computed so far."""

import itertools
from collections.abc import Iterator, Mapping
from operator import call

from torch import Tensor

from dualnet.runtime.cpu import Executor
from dualnet.runtime.hardware import PixelLoader
from dualnet.serving.table import Row
from dualnet.serving.versions import ReadOutVersion
from dualnet_fast.index.ledger import Entry, Ledger

CHUNK = 16

Features = dict[str, Tensor]
"""One network's, by image."""
Pauses = Iterator[None]
"""A long job that pauses often, so that its thread can checkpoint, exchange and stop."""


def images_of(entries: Mapping[str, Entry]) -> dict[str, str]:
    return {id: entry.image for id, entry in entries.items()}


def features_of(version: ReadOutVersion, entries: Mapping[str, Entry]) -> Features:
    return {entry.image: version.table.rows[id].feature for id, entry in entries.items()}


class Candidate:
    def __init__(
        self,
        version: ReadOutVersion,
        features: Features,
        load: PixelLoader,
        executor: Executor = call,
    ) -> None:
        self.version, self.features, self._load, self._executor = version, features, load, executor

    def embed(self, images: Mapping[str, str]) -> Pauses:
        """Add the features that are missing of these images, which are given by sample id."""
        missing = (id for id, image in images.items() if image not in self.features)
        while chunk := list(itertools.islice(missing, CHUNK)):
            features = self._executor(self.version.embed, self._load(chunk))
            for id, feature in zip(chunk, features, strict=True):
                self.features[images[id]] = feature
            yield

    def embed_now(self, images: Mapping[str, str]) -> None:
        for _ in self.embed(images):
            pass

    def close_in_on(self, ledger: Ledger) -> Pauses:
        """Fill its table while labels come, until little is left to do under the ledger's lock."""
        while True:
            images = images_of(entries := ledger.entries.copy())
            if len(set(images.values()) - self.features.keys()) <= CHUNK:
                return self.catch_up(entries)
            yield from self.embed(images)

    def catch_up(self, entries: Mapping[str, Entry]) -> None:
        """Make its table agree with the entries."""
        self.embed_now(images_of(entries))
        rows = self.version.table.rows
        changes: dict[str, Row | None] = dict.fromkeys(rows.keys() - entries.keys())
        for id, entry in entries.items():
            row, old = Row(entry.label, self.features[entry.image], entry.repeat), rows.get(id)
            if not (old and old.is_same_as(row)):
                changes[id] = row
        if changes:
            self.version.update(changes)
