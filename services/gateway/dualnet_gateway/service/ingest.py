"""Turns posted samples into stored ones."""

import functools
import json
import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

import numpy as np
from anyio import to_thread

from dualnet.errors import BacklogError, InputError
from dualnet.images import boxes, to_square
from dualnet.images.high_depth import Narrowed
from dualnet.names import digest_of, look_alikes
from dualnet.runtime.interval import Interval
from dualnet.schemas import Receipt, Result
from dualnet.schemas.cameras import Box
from dualnet.schemas.messages import MOST_TESTS, Posted
from dualnet.settings import LearnerSettings
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.edits import OUTRIGHT, Edits, Incoming, Intent, Outcome
from dualnet.stores.fixed_tests import FixedTests
from dualnet.stores.images import ImageStore, Pixels, is_worth_caching
from dualnet.stores.samples import SampleStore
from dualnet.tags import as_label, shown, tags_in
from dualnet_gateway.metrics import Metrics
from dualnet_gateway.service.decoder import Decoder, is_heavy

COMPLAINT_SECONDS = 60
Whole = Callable[[bytes], tuple[Narrowed, str]]
"""Gives a file's picture and its digest."""
Facts = tuple[str | None, str | None, str | None, str | None, str | None]

log = logging.getLogger(__name__)


class Decoded(NamedTuple):
    square: Pixels | None
    warning: str | None


class Checked(NamedTuple):
    """A sample whose image has been decoded, and so is known to be whole."""

    sample: Incoming
    file: bytes
    """What is kept of the image."""
    square: Pixels | None
    """The network's pixels, if they are worth caching."""
    warning: str | None
    cut: tuple[tuple[str, Box], bytes] | None = None
    """For a box."""


class Ingest:
    def __init__(
        self,
        store: SampleStore,
        images: ImageStore,
        catalogue: Catalogue,
        edits: Edits,
        tests: FixedTests,
        decoder: Decoder,
        metrics: Metrics,
        settings: LearnerSettings,
    ) -> None:
        self._store, self._catalogue, self._edits = store, catalogue, edits
        self._decoder, self._metrics, self._settings = decoder, metrics, settings
        self._images, self._tests = images, tests
        self._complaining = Interval(COMPLAINT_SECONDS, at_once=True)

    async def stream(
        self, items: Sequence[Posted | Result], intent: Intent = OUTRIGHT, overrule: bool = False
    ) -> Receipt:
        """Store the good samples. Items that are already rejected keep their place."""
        posted = [item for item in items if isinstance(item, Posted)]
        if any(each.label or each.labels is not None for each in posted):
            status = await to_thread.run_sync(self._store.status)
            if status.stream.pending >= self._settings.max_pending:
                raise BacklogError(
                    "Too many labels are pending. Try again when the learner has caught up."
                )
        receipt = await self._take(items, partial(self.add, intent=intent, overrule=overrule))
        self._metrics.count_results(receipt.results)
        return receipt

    async def add_tests(self, items: Sequence[Posted | Result]) -> Receipt:
        def with_label(item: Posted | Result) -> Posted | Result:
            if isinstance(item, Result) or item.label or item.labels is not None:
                return item
            return Result(id=item.id, status="rejected", error="A test image needs a label.")

        def add(good: Sequence[Checked]) -> Receipt:
            with self._writing(good):
                outcomes = self._tests.add(list(map(self._as_its_original, good)))
            return _receipt(self._results(good, outcomes))

        return await self._take(list(map(with_label, items)), add, shares_files=False)

    def add(
        self, good: Sequence[Checked], intent: Intent = OUTRIGHT, overrule: bool = False
    ) -> Receipt:
        samples = [each.sample for each in good]
        known = self._catalogue.describe([each.id for each in samples]) if overrule else []
        before: dict[str | None, str | None] = {each.id: each.label for each in known}
        intent = self.allowing_new_sets(intent, [each.label for each in samples])
        with self._writing(good):
            outcomes, dropped = self._edits.add(samples, intent, overrule)
        results = self._results(good, outcomes)
        for result in results:
            if result.status == "accepted":
                result.moved_from = before.get(result.id)
        return _receipt(results, dropped if self._settings.max_unlabeled else None)

    def allowing_new_sets(self, intent: Intent, labels: Sequence[str | None]) -> Intent:
        """Where the classes must exist, known tags may still come in a set that is new."""
        if not (intent.if_class_exists and self._settings.multi_label):
            return intent
        tags = {tag for label in labels for tag in tags_in(label or "")}
        return intent._replace(if_class_exists=not self._catalogue.classes().keys() >= tags)

    def decode(self, file: bytes) -> Decoded:
        square, warning = to_square(file, self._settings.image_size, self._settings.pixel_range)
        return Decoded(np.asarray(square), warning)

    def check(
        self, posted: Posted, source: str | None = None, decoded: Decoded | None = None
    ) -> Checked:
        """Raises if the image cannot be decoded."""
        (square, warning), file = decoded or self.decode(posted.image), posted.image
        name = digest = digest_of(file)
        if not self._settings.keep_originals:
            name, square = digest_of(file := self._images.small_copy(file)), None
        is_cached = square is not None and is_worth_caching(file, square)
        sample = Incoming(posted.id or digest, digest, name, *self._facts(posted, source))
        return Checked(sample, file, square if is_cached else None, warning)

    def _check_box(self, posted: Posted, box: Box, whole: Whole, shares_file: bool) -> Checked:
        """A box that cannot share an original, as none is kept, becomes an image of its own."""
        (image, warning), digest = whole(posted.image)
        [cut], id = boxes.cut(image, [box]), posted.id or boxes.id_of(digest, box)
        if not shares_file:
            return self.check(posted._replace(image=cut, id=id))
        sample = Incoming(id, digest, digest, *self._facts(posted, None), json.dumps(box))
        return Checked(sample, posted.image, None, warning, ((digest, box), cut))

    def _facts(self, posted: Posted, source: str | None) -> Facts:
        metadata = json.dumps(posted.metadata, ensure_ascii=False) if posted.metadata else None
        label = as_label(posted.label, posted.labels, self._settings.multi_label)
        return label, posted.task, source, posted.name, metadata

    def _as_its_original(self, checked: Checked) -> Incoming:
        """A sample's small copy is no fairer a test than the sample is."""
        if checked.file != self._images.shown((sample := checked.sample).id):
            return sample
        return sample._replace(digest=digest_of(self._images.files([sample.id])[0]))

    def _writing(self, good: Sequence[Checked]) -> AbstractContextManager[None]:
        squares = {each.sample.file: each.square for each in good if each.square is not None}
        cuts = dict(each.cut for each in good if each.cut)
        return self._images.adding({each.sample.file: each.file for each in good}, squares, cuts)

    async def _take(
        self,
        items: Sequence[Posted | Result],
        add: Callable[[Sequence[Checked]], Receipt],
        shares_files: bool = True,
    ) -> Receipt:
        @functools.lru_cache(1)
        def whole(file: bytes) -> tuple[Narrowed, str]:
            return boxes.whole(file, self._settings.pixel_range), digest_of(file)

        def check(sample: Posted | Result) -> Checked | Result:
            if isinstance(sample, Result):
                return sample
            try:
                if sample.box:
                    shares = shares_files and self._settings.keep_originals
                    return self._check_box(sample, sample.box, whole, shares)
                return self.check(sample)
            except InputError as error:
                return Result(id=sample.id, status="rejected", error=str(error))

        heavy = is_heavy([each.image for each in items if isinstance(each, Posted)])
        decoded = await self._decoder.map(check, items, heavy)
        receipt = await to_thread.run_sync(add, [it for it in decoded if isinstance(it, Checked)])
        stored = iter(receipt.results)
        results = [next(stored) if isinstance(item, Checked) else item for item in decoded]
        return _receipt(results, receipt.dropped)

    def _results(self, good: Sequence[Checked], outcomes: Sequence[Outcome]) -> list[Result]:
        alike = look_alikes(self._catalogue.classes()) if "founded" in outcomes else {}
        results = []
        for (sample, _, _, warning, _), outcome in zip(good, outcomes, strict=True):
            results.append(result := self._result(sample, outcome))
            names = tags_in(sample.label or "") if outcome == "founded" else []
            if doubts := [alike[each] for each in names if each in alike]:
                result.warning = doubts[0]
                log.warning("%s", result.warning)
            result.warning = " ".join(filter(None, [result.warning, warning])) or None
        return results

    def _result(self, sample: Incoming, outcome: Outcome) -> Result:
        if error := self.refusal(sample.id, outcome):
            return Result(id=sample.id, status="rejected", error=error)
        if outcome == "outdated":
            label = shown(sample.label or "")
            warning = (
                f"{sample.id!r} was corrected since, and does not get {label!r} back. "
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
            case "class gone":
                return "Its class has been renamed or deleted."
            case "tests full":
                return f"The test set holds its limit of {MOST_TESTS} images."
            case "full":
                error = (
                    f"The store holds its limit of {self._settings.max_labeled} labelled samples. "
                    "Raise max_labeled."
                )
            case "too many samples":
                error = (
                    f"The store holds its limit of {self._settings.max_samples} samples. "
                    "Delete some, or raise max_samples."
                )
            case "too many classes":
                error = (
                    f"The store has its limit of {self._settings.max_classes} classes. "
                    "Check that the labels are classes, or raise max_classes."
                )
            case _:
                return None
        if self._complaining.due():
            log.warning("Samples are being rejected. %s", error)
        return error


def _receipt(results: list[Result], dropped: int | None = None) -> Receipt:
    accepted = sum(each.status == "accepted" for each in results)
    return Receipt(accepted=accepted, results=results, dropped=dropped)
