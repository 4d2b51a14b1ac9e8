"""Turns posted samples into stored ones."""

import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from anyio import to_thread

from dualnet.errors import BacklogError, InputError
from dualnet.images import Converted, convert
from dualnet.names import digest_of, look_alikes
from dualnet.runtime.interval import Interval
from dualnet.schemas import Receipt, Result
from dualnet.schemas.messages import Posted
from dualnet.settings import LearnerSettings
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.edits import Edits, Incoming, Outcome
from dualnet.stores.fixed_tests import MOST_TESTS, FixedTests
from dualnet.stores.samples import SampleStore
from dualnet_gateway.metrics import Metrics
from dualnet_gateway.service.decoder import Decoder, is_heavy

COMPLAINT_SECONDS = 60

log = logging.getLogger(__name__)


class Checked(NamedTuple):
    sample: Incoming
    warning: str | None


def checked(sample: Posted, converted: Converted, source: str | None = None) -> Checked:
    digest, sha1 = digest_of(sample.image), hashlib.sha1(sample.image).hexdigest()
    metadata = json.dumps(sample.metadata, ensure_ascii=False) if sample.metadata else None
    known = sample.label, sample.task, sha1, source, sample.name, metadata
    return Checked(
        Incoming(sample.id or digest, digest, converted.image, *known), converted.warning
    )


class Ingest:
    def __init__(
        self,
        store: SampleStore,
        catalogue: Catalogue,
        edits: Edits,
        tests: FixedTests,
        decoder: Decoder,
        metrics: Metrics,
        settings: LearnerSettings,
    ) -> None:
        self._store, self._catalogue, self._edits = store, catalogue, edits
        self._decoder, self._metrics, self._settings = decoder, metrics, settings
        self._tests, self._side = tests, settings.side_to_store
        self._complaining = Interval(COMPLAINT_SECONDS, at_once=True)

    async def stream(
        self, items: Sequence[Posted | Result], by: str | None = None, overrule: bool = False
    ) -> Receipt:
        """Store the good samples. Items that are already rejected keep their place."""
        posted = [item for item in items if isinstance(item, Posted)]
        if any(each.label for each in posted):
            status = await to_thread.run_sync(self._store.status)
            if status.stream.pending >= self._settings.max_pending:
                raise BacklogError(
                    "Too many labels are pending. Try again when the learner has caught up."
                )
        receipt = await self._take(items, partial(self.add, by=by, overrule=overrule))
        self._metrics.count_results(receipt.results)
        return receipt

    async def add_tests(self, items: Sequence[Posted | Result]) -> Receipt:
        def with_label(item: Posted | Result) -> Posted | Result:
            if isinstance(item, Result) or item.label:
                return item
            return Result(id=item.id, status="rejected", error="A test image needs a label.")

        def add(good: Sequence[Checked]) -> list[Result]:
            return self._results(good, self._tests.add([each.sample for each in good]))

        return await self._take(list(map(with_label, items)), add)

    def add(
        self, good: Sequence[Checked], by: str | None = None, overrule: bool = False
    ) -> list[Result]:
        samples = [each.sample for each in good]
        known = self._catalogue.describe([each.id for each in samples]) if overrule else []
        before: dict[str | None, str | None] = {each.id: each.label for each in known}
        results = self._results(good, self._edits.add(samples, by, overrule))
        for result in results:
            if result.status == "accepted":
                result.moved_from = before.get(result.id)
        return results

    def convert(self, posted: bytes) -> Converted:
        return convert(posted, self._side, self._settings.pixel_range, self._settings.least_scale)

    async def _take(
        self, items: Sequence[Posted | Result], add: Callable[[Sequence[Checked]], list[Result]]
    ) -> Receipt:
        heavy = is_heavy([each.image for each in items if isinstance(each, Posted)])
        decoded = await self._decoder.map(self._check, items, heavy)
        stored = iter(
            await to_thread.run_sync(add, [it for it in decoded if isinstance(it, Checked)])
        )
        results = [next(stored) if isinstance(item, Checked) else item for item in decoded]
        return Receipt(accepted=sum(each.status == "accepted" for each in results), results=results)

    def _check(self, sample: Posted | Result) -> Checked | Result:
        if isinstance(sample, Result):
            return sample
        try:
            return checked(sample, self.convert(sample.image))
        except InputError as error:
            return Result(id=sample.id, status="rejected", error=str(error))

    def _results(self, good: Sequence[Checked], outcomes: Sequence[Outcome]) -> list[Result]:
        alike = look_alikes(self._catalogue.classes()) if "founded" in outcomes else {}
        results = []
        for (sample, warning), outcome in zip(good, outcomes, strict=True):
            results.append(result := self._result(sample, outcome))
            if outcome == "founded" and sample.label in alike:
                result.warning = alike[sample.label]
                log.warning("%s", result.warning)
            result.warning = " ".join(filter(None, [result.warning, warning])) or None
        return results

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
            case "tested":
                return "This image is in the test set, which is never trained on."
            case "trained":
                return "This image is a stored sample, so it is trained on and is no fair test."
            case "tests full":
                return f"The test set holds its limit of {MOST_TESTS} images."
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
