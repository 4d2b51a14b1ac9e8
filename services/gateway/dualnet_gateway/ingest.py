"""Turns posted samples into stored ones."""

import hashlib
from collections.abc import Sequence

from fastapi import HTTPException

from dualnet.errors import InputError
from dualnet.images import standardize
from dualnet.schemas import Result, Sample
from dualnet.settings import Settings
from dualnet.stores.samples import Incoming, Outcome, SampleStore


class Ingest:
    def __init__(self, store: SampleStore, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self.last_event = 0
        """The newest that this gateway has acknowledged."""

    def stream(self, items: Sequence[Sample | Result]) -> list[Result]:
        """Store the good samples. Items that are already rejected keep their place."""
        labeled = any(isinstance(item, Sample) and item.label for item in items)
        if labeled and self._store.status().stream.pending >= self._settings.max_pending:
            detail = "Too many labels are pending. Try again when the learner has caught up."
            raise HTTPException(429, detail, headers={"Retry-After": "2"})
        checked = [self._check(item) if isinstance(item, Sample) else item for item in items]
        stored = iter(self.add([item for item in checked if isinstance(item, Incoming)]))
        return [next(stored) if isinstance(item, Incoming) else item for item in checked]

    def prepare(self, sample: Sample) -> Incoming:
        digest = hashlib.sha256(sample.image).hexdigest()[:32]
        image = standardize(sample.image, self._settings.stored_side)
        return Incoming(sample.id or digest, digest, image, sample.label, sample.task)

    def add(self, samples: Sequence[Incoming]) -> list[Result]:
        outcomes, event = self._store.add(
            samples, self._settings.max_labeled, self._settings.max_unlabeled
        )
        self.last_event = max(self.last_event, event)
        return list(map(self._result, samples, outcomes))

    def _check(self, sample: Sample) -> Incoming | Result:
        try:
            return self.prepare(sample)
        except InputError as error:
            return Result(id=sample.id, status="rejected", error=str(error))

    def _result(self, sample: Incoming, outcome: Outcome) -> Result:
        match outcome:
            case "conflict":
                error = f"The id {sample.id!r} belongs to another image. Give this one a new id."
            case "full":
                error = (
                    f"The store holds its limit of {self._settings.max_labeled} labelled samples. "
                    "Raise max_labeled."
                )
            case _:
                return Result(id=sample.id, status=outcome)
        return Result(id=sample.id, status="rejected", error=error)
