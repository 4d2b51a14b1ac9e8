"""Draws samples for people to check, and says what the checks support."""

import heapq
import zlib
from collections.abc import Callable, Sequence

import torch

from dualnet.engine.embedder import Images
from dualnet.schemas import Acceptance, Audit, Estimate, Guesses, ToReview
from dualnet.schemas.messages import Query
from dualnet.serving.model import ServedModel
from dualnet_fast.index.index import LabelIndex
from dualnet_fast.monitoring.audits import NARROWED_AUDITS, Checked, acceptance
from dualnet_fast.monitoring.estimate import FEWEST, LeftOut, estimate, on_labels
from dualnet_fast.monitoring.review import SUGGESTIONS, Unlabeled

RATE = 0.02
"""Of the new images, so many are due for a check."""
INPUTS = 150
FOR_AN_ESTIMATE = 50


class Auditor:
    def __init__(self, index: LabelIndex, images_of: Callable[[Sequence[str]], Images]) -> None:
        self._index, self._monitor, self._images_of = index, index.monitor, images_of
        self._before_drift: set[str] | None = None
        self._acceptance: tuple[object, Acceptance] = None, Acceptance()
        self._on_labels: tuple[object, LeftOut | None] = None, None

    def draw(self, unlabeled: Unlabeled, limit: int) -> Audit:
        """The order is the same each time, so a sample that is skipped comes again."""
        model, ids = self._index.published.answering, _at_random(unlabeled, limit)
        features = self._index.embedder.features(model.encoder, self._images_of(ids))
        queries = [Query(SUGGESTIONS)] * len(ids)
        answers = model.answer(torch.stack(list(features.values())), queries) if ids else []
        now, error = self.acceptance(), model.recipe.target_error
        found = now.limit(error, careful=False) if error else None
        needed = found.needed if found else FOR_AN_ESTIMATE - now.audits
        new = sum(_shuffle(id) < RATE * 2**32 for id in unlabeled.values())
        return Audit(
            samples=[ToReview(id=id, prediction=it) for id, it in zip(ids, answers, strict=True)],
            considered=len(unlabeled),
            waiting=0,
            due=min(len(unlabeled), max(needed, new)),
            audits=now.audits,
        )

    def acceptance(self) -> Acceptance:
        """While the images drift, only audits that were made meanwhile count."""
        audits, model = self._monitor.audits, self._index.published.answering
        if not self._monitor.drift.verdict()[2]:
            self._before_drift = None
        elif self._before_drift is None:
            self._before_drift = {each.id for each in audits.checked}
        checked, outdated = self._checked(), self._before_drift or ()
        if (counted := [each for each in checked if each.id not in outdated]) != self._acceptance[
            0
        ]:
            self._acceptance = counted, acceptance(counted, model.recipe.target_error)
        has_failed = any(it.id == audits.alarm_at for it in checked[-NARROWED_AUDITS:])
        narrowed = "drift" if outdated else "audits" if has_failed else None
        return self._acceptance[1].model_copy(update={"narrowed": narrowed})

    def estimate(self, unlabeled: Unlabeled, guesses: Guesses) -> Estimate | None:
        model = self._index.published.answering
        if not model.scorer.table or model.inspector:
            return estimate(model, None, self._checked(), torch.empty(0), len(unlabeled))
        if (basis := (model.revision, guesses)) != self._on_labels[0]:
            self._on_labels = basis, on_labels(model, guesses)
        labeled, inputs = self._on_labels[1], self._inputs(model, unlabeled)
        return estimate(model, labeled, self._checked(), inputs, len(unlabeled))

    def _inputs(self, model: ServedModel, unlabeled: Unlabeled) -> torch.Tensor:
        """The images that it was last asked about, or else some of the unlabelled ones."""
        features = self._monitor.drift.asked(model)
        if len(features) < FEWEST and self._on_labels[1]:
            images = self._images_of(_at_random(unlabeled, INPUTS))
            features = list(self._index.embedder.features(model.encoder, images).values())
        return torch.stack(features) if features else torch.empty(0)

    def _checked(self) -> list[Checked]:
        """A pinned model has not learned from later audits, and may be far older than them."""
        pinned, checked = self._index.published.pinned, self._monitor.audits.checked
        return [each for each in checked if not pinned or each.version == pinned.version]


def _at_random(unlabeled: Unlabeled, count: int) -> list[str]:
    return heapq.nsmallest(count, unlabeled.values(), key=_shuffle)


def _shuffle(id: str) -> int:
    """As the teacher's order is, so that it has seen these first."""
    return zlib.crc32(id.encode())
