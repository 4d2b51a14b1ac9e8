"""Turns posted samples into stored ones."""

import hashlib
import logging
from collections.abc import Sequence

from fastapi import HTTPException

from dualnet.errors import InputError
from dualnet.images import standardize
from dualnet.runtime.interval import Interval
from dualnet.schemas import Posted, Result, digest_of
from dualnet.settings import Settings
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.edits import Edits, Incoming, Outcome
from dualnet.stores.samples import SampleStore
from dualnet_gateway.http.errors import RETRY_SOON
from dualnet_gateway.service.warnings import about_case

COMPLAINT_SECONDS = 60

log = logging.getLogger(__name__)


class Ingest:
    def __init__(
        self, store: SampleStore, catalogue: Catalogue, edits: Edits, settings: Settings
    ) -> None:
        self._store, self._catalogue, self._edits, self._settings = (
            store,
            catalogue,
            edits,
            settings,
        )
        self._complaining = Interval(COMPLAINT_SECONDS, at_once=True)

    def stream(self, items: Sequence[Posted | Result]) -> list[Result]:
        """Store the good samples. Items that are already rejected keep their place."""
        labeled = any(isinstance(item, Posted) and item.label for item in items)
        if labeled and self._store.status().stream.pending >= self._settings.max_pending:
            detail = "Too many labels are pending. Try again when the learner has caught up."
            raise HTTPException(429, detail, RETRY_SOON)
        checked = [self._check(item) if isinstance(item, Posted) else item for item in items]
        stored = iter(self.add([item for item in checked if isinstance(item, Incoming)]))
        return [next(stored) if isinstance(item, Incoming) else item for item in checked]

    def prepare(self, sample: Posted) -> Incoming:
        digest, sha1 = digest_of(sample.image), hashlib.sha1(sample.image).hexdigest()
        image = standardize(sample.image, self._settings.side_to_store)
        return Incoming(sample.id or digest, digest, image, sample.label, sample.task, sha1)

    def add(self, samples: Sequence[Incoming]) -> list[Result]:
        outcomes = self._edits.add(samples)
        results = list(map(self._result, samples, outcomes))
        if "founded" in outcomes:
            warnings = about_case(self._catalogue.classes())
            for sample, outcome, result in zip(samples, outcomes, results, strict=True):
                if outcome == "founded" and sample.label in warnings:
                    result.warning = warnings[sample.label]
                    log.warning("%s", result.warning)
        return results

    def _check(self, sample: Posted) -> Incoming | Result:
        try:
            return self.prepare(sample)
        except InputError as error:
            return Result(id=sample.id, status="rejected", error=str(error))

    def _result(self, sample: Incoming, outcome: Outcome) -> Result:
        if error := self.refusal(sample.id, outcome):
            return Result(id=sample.id, status="rejected", error=error)
        if outcome == "outdated":
            warning = (
                f"{sample.id!r} was corrected since, and does not get {sample.label!r} back. "
                "Label it by its id if it should."
            )
            return Result(id=sample.id, status="duplicate", warning=warning)
        return Result(id=sample.id, status="duplicate" if outcome == "duplicate" else "accepted")

    def refusal(self, id: str, outcome: Outcome) -> str | None:
        match outcome:
            case "conflict":
                return f"The id {id!r} belongs to another image. Give this one a new id."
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
            case _:
                return None
        if self._complaining.due():
            log.warning("Labels are being rejected. %s", error)
        return error
