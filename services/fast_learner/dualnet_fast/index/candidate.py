"""Weights that may come to be served, with a table of the features that they give."""

from collections.abc import Callable, Mapping
from typing import Self

from dualnet.engine.embedder import CHUNK, Embedder, Images, Pauses
from dualnet.serving.encoder import Encoder
from dualnet.serving.labels import Entry
from dualnet.serving.model import ServedModel
from dualnet.serving.readout import Calibration, Guidance
from dualnet.serving.row import Row
from dualnet.serving.scorers import ReadOutScorer
from dualnet.serving.table import Table

Entries = Mapping[str, Entry]


def images_of(entries: Entries) -> Images:
    return {id: entry.image for id, entry in entries.items()}


def cache_rows(model: ServedModel, entries: Entries, embedder: Embedder) -> None:
    """A table that was read from disk has features that the cache lacks."""
    if table := model.scorer.table:
        features = {entry.image: table.rows[id].feature for id, entry in entries.items()}
        embedder.cache.put(model.encoder, features)


class Candidate:
    """It belongs to one thread at a time."""

    def __init__(self, encoder: Encoder, embedder: Embedder) -> None:
        self.encoder, self._embedder = encoder, embedder
        self.table, self.calibration = Table(encoder.network.feature_width), Calibration()
        self.guidance: Guidance | None = None

    @classmethod
    def of(cls, model: ServedModel, embedder: Embedder) -> Self:
        cache_rows(model, model.labels.entries, embedder)
        candidate = cls(model.encoder, embedder)
        candidate.table, candidate.calibration = model.read_out.table, model.read_out.calibration
        return candidate

    @property
    def scorer(self) -> ReadOutScorer:
        return ReadOutScorer(self.table, self.calibration, self.guidance)

    def close_in_on(self, current: Callable[[], ServedModel]) -> Pauses:
        """Fill its table while labels come, until little is left for the index to wait for."""
        while True:
            images = images_of(entries := current().labels.entries)
            if len(list(self._embedder.missing(self.encoder, images))) <= CHUNK:
                return self.catch_up(entries)
            yield from self._embedder.prepare(self.encoder, images)

    def catch_up(self, entries: Entries) -> None:
        """Make its table agree with the entries."""
        features, rows = self._embedder.features(self.encoder, images_of(entries)), self.table.rows
        changes: dict[str, Row | None] = dict.fromkeys(rows.keys() - entries.keys())
        for id, entry in entries.items():
            row, old = Row(entry.label, features[id], entry.repeat), rows.get(id)
            if not (old and old.is_same_as(row)):
                changes[id] = row
        if changes:
            self.table = self.table.changed(changes)
