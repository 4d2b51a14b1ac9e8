"""Turns posted samples into stored ones."""

import hashlib
import logging
from collections.abc import Sequence

from fastapi import HTTPException

from dualnet.errors import InputError
from dualnet.every import Every
from dualnet.images import standardize
from dualnet.schemas import Result, Sample
from dualnet.settings import Settings
from dualnet.stores.samples import Bounds, Incoming, Outcome, SampleStore
from dualnet_gateway import cautions
from dualnet_gateway.problems import RETRY_SOON

COMPLAINT_SECONDS = 60

log = logging.getLogger(__name__)


class Ingest:
    def __init__(self, store: SampleStore, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._bounds = Bounds(
            settings.max_labeled, settings.max_unlabeled, settings.max_classes, settings.task_aware
        )
        self._complaining = Every(COMPLAINT_SECONDS, at_once=True)
        self.last_event = 0
        """The newest that this gateway has acknowledged."""

    def stream(self, items: Sequence[Sample | Result]) -> list[Result]:
        """Store the good samples. Items that are already rejected keep their place."""
        labeled = any(isinstance(item, Sample) and item.label for item in items)
        if labeled and self._store.status().stream.pending >= self._settings.max_pending:
            detail = "Too many labels are pending. Try again when the learner has caught up."
            raise HTTPException(429, detail, RETRY_SOON)
        checked = [self._check(item) if isinstance(item, Sample) else item for item in items]
        stored = iter(self.add([item for item in checked if isinstance(item, Incoming)]))
        return [next(stored) if isinstance(item, Incoming) else item for item in checked]

    def prepare(self, sample: Sample) -> Incoming:
        digest = hashlib.sha256(sample.image).hexdigest()[:32]
        image = standardize(sample.image, self._settings.stored_side)
        return Incoming(sample.id or digest, digest, image, sample.label, sample.task)

    def add(self, samples: Sequence[Incoming]) -> list[Result]:
        outcomes, event = self._store.add(samples, self._bounds)
        self.last_event = max(self.last_event, event)
        results = list(map(self._result, samples, outcomes))
        if "founded" in outcomes:
            warnings = cautions.about_case(self._store.labels())
            for sample, outcome, result in zip(samples, outcomes, results, strict=True):
                if outcome == "founded" and sample.label in warnings:
                    result.warning = warnings[sample.label]
                    log.warning("%s", result.warning)
        return results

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
            case "too many classes":
                error = (
                    f"The store has its limit of {self._settings.max_classes} classes. "
                    "Check that the labels are classes, or raise max_classes."
                )
            case "founded":
                return Result(id=sample.id, status="accepted")
            case "outdated":
                warning = (
                    f"{sample.id!r} was corrected since, and does not get {sample.label!r} back."
                )
                return Result(id=sample.id, status="duplicate", warning=warning)
            case _:
                return Result(id=sample.id, status=outcome)
        if outcome != "conflict" and self._complaining.due():
            log.warning("Labels are being rejected. %s", error)
        return Result(id=sample.id, status="rejected", error=error)
