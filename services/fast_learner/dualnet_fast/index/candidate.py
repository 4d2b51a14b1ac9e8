"""Weights that may come to be served, with the features that they have given so far."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from operator import call
from typing import Self

from torch import Tensor

from dualnet.runtime.cpu import Executor
from dualnet.runtime.hardware import PixelLoader
from dualnet.serving.encoder import CHUNK, Encoder
from dualnet.serving.labels import Entry
from dualnet.serving.model import ServedModel
from dualnet.serving.readout import Calibration, Guidance
from dualnet.serving.row import Row
from dualnet.serving.scorers import ReadOutScorer
from dualnet.serving.table import Table

Entries = Mapping[str, Entry]
Features = dict[str, Tensor]
"""One encoder's, by image."""
Pauses = Iterator[None]
"""A long job that pauses often, so that its thread can be checkpointed, exchange and stop."""


def images_of(entries: Entries) -> dict[str, str]:
    return {id: entry.image for id, entry in entries.items()}


def features_of(table: Table, entries: Entries) -> Features:
    return {entry.image: table.rows[id].feature for id, entry in entries.items()}


class Candidate:
    """It belongs to one thread at a time."""

    def __init__(self, encoder: Encoder, features: Features, load: PixelLoader) -> None:
        self.encoder, self.features, self._load = encoder, features, load
        self.table, self.calibration = Table(encoder.network.feature_width), Calibration()
        self.guidance: Guidance | None = None

    @classmethod
    def of(cls, model: ServedModel, load: PixelLoader) -> Self:
        scorer = model.read_out
        candidate = cls(model.encoder, features_of(scorer.table, model.labels.entries), load)
        candidate.table, candidate.calibration = scorer.table, scorer.calibration
        return candidate

    @property
    def scorer(self) -> ReadOutScorer:
        return ReadOutScorer(self.table, self.calibration, self.guidance)

    def embed(self, images: Mapping[str, str], executor: Executor = call) -> Pauses:
        """Add the features that are missing of these images, which are given by sample id."""
        missing = (id for id, image in images.items() if image not in self.features)
        while chunk := list(itertools.islice(missing, CHUNK)):
            features = executor(self.encoder.embed, self._load(chunk))
            for id, feature in zip(chunk, features, strict=True):
                self.features[images[id]] = feature
            yield

    def embed_now(self, images: Mapping[str, str], executor: Executor = call) -> None:
        for _ in self.embed(images, executor):
            pass

    def close_in_on(self, current: Callable[[], ServedModel]) -> Pauses:
        """Fill its table while labels come, until little is left for the index to wait for."""
        while True:
            images = images_of(entries := current().labels.entries)
            if len(set(images.values()) - self.features.keys()) <= CHUNK:
                return self.catch_up(entries)
            yield from self.embed(images)

    def catch_up(self, entries: Entries) -> None:
        """Make its table agree with the entries."""
        self.embed_now(images_of(entries))
        rows = self.table.rows
        changes: dict[str, Row | None] = dict.fromkeys(rows.keys() - entries.keys())
        for id, entry in entries.items():
            row, old = Row(entry.label, self.features[entry.image], entry.repeat), rows.get(id)
            if not (old and old.is_same_as(row)):
                changes[id] = row
        if changes:
            self.table = self.table.changed(changes)
