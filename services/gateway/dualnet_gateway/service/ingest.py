"""Turns posted samples into stored ones."""

import hashlib
import logging
from collections.abc import Sequence

from anyio import to_thread

from dualnet.errors import BacklogError, InputError
from dualnet.images import standardize
from dualnet.runtime.interval import Interval
from dualnet.schemas import Posted, Receipt, Result, digest_of
from dualnet.settings import LearnerSettings
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.edits import Edits, Incoming, Outcome
from dualnet.stores.samples import SampleStore
from dualnet_gateway.metrics import Metrics
from dualnet_gateway.service.decoder import Decoder, is_heavy
from dualnet_gateway.service.warnings import about_case

COMPLAINT_SECONDS = 60

log = logging.getLogger(__name__)


def incoming(sample: Posted, standardized: bytes) -> Incoming:
    digest, sha1 = digest_of(sample.image), hashlib.sha1(sample.image).hexdigest()
    return Incoming(sample.id or digest, digest, standardized, sample.label, sample.task, sha1)


class Ingest:
    def __init__(
        self,
        store: SampleStore,
        catalogue: Catalogue,
        edits: Edits,
        decoder: Decoder,
        metrics: Metrics,
        settings: LearnerSettings,
    ) -> None:
        self._store, self._catalogue, self._edits = store, catalogue, edits
        self._decoder, self._metrics, self._settings = decoder, metrics, settings
        self._side = settings.side_to_store
        self._complaining = Interval(COMPLAINT_SECONDS, at_once=True)

    async def stream(self, items: Sequence[Posted | Result]) -> Receipt:
        """Store the good samples. Items that are already rejected keep their place."""
        posted = [item for item in items if isinstance(item, Posted)]
        if any(each.label for each in posted):
            status = await to_thread.run_sync(self._store.status)
            if status.stream.pending >= self._settings.max_pending:
                raise BacklogError(
                    "Too many labels are pending. Try again when the learner has caught up."
                )
        heavy = is_heavy([each.image for each in posted])
        checked = await self._decoder.map(self._check, items, heavy)
        good = [item for item in checked if isinstance(item, Incoming)]
        stored = iter(await to_thread.run_sync(self.add, good))
        results = [next(stored) if isinstance(item, Incoming) else item for item in checked]
        self._metrics.count_results(results)
        return Receipt(accepted=sum(each.status == "accepted" for each in results), results=results)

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

    def _check(self, sample: Posted | Result) -> Incoming | Result:
        if isinstance(sample, Result):
            return sample
        try:
            return incoming(sample, standardize(sample.image, self._side))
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
