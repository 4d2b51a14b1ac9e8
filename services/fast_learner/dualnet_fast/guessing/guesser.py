"""Keeps the guesses in step with the labels, the pool and the served weights."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from dualnet.engine.embedder import Pauses
from dualnet.files.state_file import to_raw
from dualnet.schemas import Guesses
from dualnet.schemas.messages import Seen
from dualnet.serving.calibration import scorable
from dualnet.serving.encoder import Encoder
from dualnet.serving.labels import Entry
from dualnet.serving.model import ServedModel
from dualnet.serving.readout import Guidance
from dualnet.training.taught import MOST_UNLABELED, choose, is_spared
from dualnet_fast.guessing.fit import MIN_POOL, Outcome, fit_guesses
from dualnet_fast.guessing.opinion import Opinion, second_opinion
from dualnet_fast.index.candidate import Entries
from dualnet_fast.index.index import LabelIndex

TeacherFeatures = Callable[[], Mapping[Seen, Tensor]]

REFIT_AFTER = 0.1
"""The share of the teacher's features that must have changed, unless they have stopped changing."""
QUIET_SECONDS = 10
LEAST_GUESSED = 1 / 3
"""Of the pool. If less of it resembles the labelled images, its guesses cannot judge a trial."""
MOST_CLASSES = 500
"""With more, a fit would take minutes."""


class Guesser:
    """It works on the training thread. The *pool* is what the teacher has seen with no label."""

    def __init__(
        self, index: LabelIndex, teacher: TeacherFeatures, clock: Callable[[], float]
    ) -> None:
        self._report, self.opinion = Guesses(), Opinion()
        self._index, self._all_seen, self._clock = index, teacher, clock
        self._bounded: tuple[object, object, Mapping[Seen, Tensor]] = None, None, {}
        self._embedder, self._encoder = index.embedder, index.current().encoder
        self._guesses: dict[Seen, str] = {}
        self._fitted: tuple[object, set[Seen]] = None, set()
        self._latest: tuple[set[Seen], float] = set(), 0
        """What the teacher has seen, and since when."""

    @property
    def report(self) -> Guesses:
        model = self._index.current()
        is_followed = bool(model.scorer.table and model.read_out.guidance)
        standing = {"followed": is_followed, "weak_teacher": self.opinion.is_weak}
        return self._report.model_copy(update=standing)

    def work(self, busy: bool) -> bool:
        """Embed a few images of the pool, or else fit if that is due. False means neither."""
        now, seen = self._index.published, self._teacher()
        if not now.current.scorer.table:
            return False
        if self._encoder is not now.current.encoder:
            self.adopt(now.current.encoder)
            self._report = Guesses()
        if self._embedder.prepare_some(self._encoder, _images(_pool(now.current, seen))):
            return True
        if busy or not self._is_due(now.current, set(seen)):
            return False
        outcome = self._fit(now.current, seen)
        if outcome.guidance or now.current.read_out.guidance:
            self._index.guide(now, outcome.guidance)
        self.opinion = second_opinion(now.current, _labeled(now.current, seen))
        pool = _pool(now.current, seen)
        self._fitted = _labels_of(now.current), set(seen)
        self._guesses = {pool[at]: label for at, label in outcome.guesses.items()}
        self._report = Guesses(
            count=len(outcome.guesses),
            accuracy=outcome.accuracy,
            accuracy_without=outcome.accuracy_without,
        )
        return bool(pool)

    def to_try_on(self, model: ServedModel) -> Entries:
        """Guesses that training has not seen, as held-out rows."""
        is_foreign = len(self._guesses) < LEAST_GUESSED * len(_pool(model, self._teacher()))
        if not model.read_out.guidance or self._encoder is not model.encoder or is_foreign:
            return {}
        classes, entries = model.labels.classes(), model.labels.entries
        labels = scorable(
            {
                sample.id: label
                for sample, label in self._guesses.items()
                if is_spared(sample.id) and label in classes and sample.id not in entries
            }
        )
        return {
            each.id: Entry(labels[each.id], None, True, False, _name(each))
            for each in self._guesses
            if each.id in labels
        }

    def prepare(self, encoder: Encoder) -> Pauses:
        """Compute its features of the pool."""
        pool = _pool(self._index.current(), self._teacher())
        return self._embedder.prepare(encoder, _images(pool))

    def guidance_for(self, model: ServedModel) -> Guidance | None:
        return self._fit(model, self._teacher()).guidance

    def adopt(self, encoder: Encoder) -> None:
        self._encoder, self._guesses = encoder, {}

    def _teacher(self) -> Mapping[Seen, Tensor]:
        """Its features of no more images than a fit can afford."""
        seen, labels = self._all_seen(), self._index.current().labels
        if len(seen) <= MOST_UNLABELED:
            return seen
        if self._bounded[0] is not seen or self._bounded[1] is not labels:
            ids: defaultdict[str | None, list[bytes]] = defaultdict(list)
            for each in seen:
                entry = labels.entries.get(each.id)
                ids[entry and entry.label].append(each.id.encode())
            pool = ids.pop(None, [])
            chosen = {id.decode() for id in choose(list(ids.values()), pool)}
            self._bounded = seen, labels, {at: it for at, it in seen.items() if at.id in chosen}
        return self._bounded[2]

    def _is_due(self, model: ServedModel, seen: set[Seen]) -> bool:
        now, (labels, fitted) = self._clock(), self._fitted
        if seen != self._latest[0]:
            self._latest = seen, now
        tolerated = REFIT_AFTER * len(fitted) if now - self._latest[1] < QUIET_SECONDS else 0
        return labels != _labels_of(model) or len(seen ^ fitted) > tolerated

    def _fit(self, model: ServedModel, seen: Mapping[Seen, Tensor]) -> Outcome:
        if not (pool := _pool(model, seen)):
            return Outcome({}, None)
        theirs = torch.stack([seen[each] for each in pool])
        ours = torch.stack(list(self._embedder.features(model.encoder, _images(pool)).values()))
        facts = ascii([_labels_of(model), sorted(seen)]).encode() + to_raw(theirs[0])
        basis = hashlib.blake2b(facts, digest_size=8).hexdigest()
        return fit_guesses(model, _labeled(model, seen), theirs, ours, basis)


def _labeled(model: ServedModel, seen: Mapping[Seen, Tensor]) -> dict[str, Tensor]:
    return {each.id: seen[each] for each in sorted(seen) if each.id in model.labels.entries}


def _pool(model: ServedModel, seen: Mapping[Seen, Tensor]) -> list[Seen]:
    """Empty while there is too little to guess, or too much."""
    entries = model.labels.entries
    classes = {entries[each.id].label for each in seen if each.id in entries}
    pool = sorted(each for each in seen if each.id not in entries)
    return pool if 1 < len(classes) <= MOST_CLASSES and len(pool) >= MIN_POOL else []


def _labels_of(model: ServedModel) -> object:
    """And all else of the model that a fit depends on."""
    return model.version, model.labels.digests.total(), tuple(model.read_out.calibration)


def _name(sample: Seen) -> str:
    """In the cache of features, where no labelled image's name starts with a line break."""
    return f"\n{sample.arrival}"


def _images(pool: list[Seen]) -> dict[str, str]:
    return {each.id: _name(each) for each in pool}
