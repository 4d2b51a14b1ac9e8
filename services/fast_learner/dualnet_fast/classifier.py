"""The fast learner as a whole: labels go in, training goes on, predictions come out."""

import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from operator import call
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from dualnet.errors import ConflictError
from dualnet.model.backbone import Backbone
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime.cpu import Executor
from dualnet.runtime.hardware import Hardware, PixelLoader
from dualnet.schemas import Labeled, News, Prediction, Quality, Query, Versions
from dualnet.serving.answers import answer
from dualnet.serving.versions import AnyVersion
from dualnet_fast.frozen import Frozen
from dualnet_fast.index.ledger import Ledger
from dualnet_fast.migration import from_format_1
from dualnet_fast.monitoring.accuracy import Scorecard
from dualnet_fast.monitoring.drift import Drift
from dualnet_fast.promotion.latest import LatestServing
from dualnet_fast.promotion.promoted import PromotedServing
from dualnet_fast.training.learner import FastLearner

FEW_LABELS = 4
LABEL_WAIT_SECONDS = 2
POLL_SECONDS = 0.005
LARGEST_PART = 250
"""Finding twins takes memory for each of these times the size of its class."""
ESTABLISHED = 20
"""Until a class has this many samples, an unknown image of it is no sign of drift."""


class Classifier:
    """Made for one thread that records, one that works and pins, and any number that ask.

    `predict` takes no lock, and `record` never waits for a gradient step. Earlier versions are
    kept in `folder`, if there is one.
    """

    def __init__(
        self,
        backbone: Backbone,
        recipe: Recipe,
        hardware: Hardware,
        load: PixelLoader,
        clock: Callable[[], float] = time.monotonic,
        folder: Path | None = None,
    ) -> None:
        self._lock, self._recipe = threading.Lock(), recipe
        self.learner = FastLearner(DualNet(backbone, recipe, hardware), recipe, load)
        self.serving = (
            PromotedServing(self.learner, recipe, load, self._lock, clock, folder)
            if recipe.serving == "promoted"
            else LatestServing(self.learner, recipe, load)
        )
        self.pinned: Frozen | None = None
        self.scorecard, self.drift = Scorecard(), Drift(recipe.unknown_share)
        self.event = 0
        """The last event recorded."""
        self._slow_updates = 0

    @property
    def promoted(self) -> PromotedServing:
        """For what only a table of features can do."""
        if isinstance(self.serving, LatestServing):
            raise ConflictError("This needs the read-out, which serving = latest does not have.")
        return self.serving

    def answering(self) -> tuple[AnyVersion, Ledger]:
        source = self.pinned or self.serving
        return source.version, source.ledger

    def hear(self, news: News, event: int, executor: Executor = call) -> None:
        """Make the model agree with the store. Hearing something twice changes nothing."""
        entries = self.serving.ledger.entries
        # A new name is no reason to bring back what the table has evicted.
        left_out = {each.id for each in news.samples if each.renamed and each.id not in entries}
        with self._lock:
            if gone := left_out.union(news.removed):
                self.serving.forget(gone)
                self.learner.forget(gone)
                self.scorecard.forget(gone)
        # New names come first, or new samples of those classes would be scored as misses.
        renamed = [each for each in news.samples if each.renamed and each.id not in left_out]
        others = [each for each in news.samples if not each.renamed]
        for part in itertools.chain(self._parts(renamed), self._parts(others)):
            self.record(part, self.event, executor)
        with self._lock:
            for old, new in news.renames:
                self.scorecard.rename(old, new)
            self.event = event

    def record(self, samples: Sequence[Labeled], event: int = 0, executor: Executor = call) -> None:
        with self._lock:
            if samples := [each for each in samples if not self.serving.ledger.has(each)]:
                features = self.serving.embed(samples, executor)  # It can fail, so it comes first.
                self._score(samples, features)
                new = {each.id for each in samples if each.id not in self.serving.ledger.entries}
                for id, entry in self.serving.record(samples, features).to_train.items():
                    self.learner.learn(id, entry.label, entry.task, entry.repeat, id not in new)
            self.event = event

    def note_slow_update(self) -> None:
        self._slow_updates += 1
        self.learner.follow_slow_update()

    def work(self, busy: bool = False) -> bool:
        """Do one step's worth. False means there was nothing to do.

        While the caller is `busy` recording, no trial starts: its table could not catch up.
        """
        self.learner.drop_classes_but(self.serving.ledger.head_classes())
        return self.serving.work(self.learner.steps + self._slow_updates, busy)

    def predict(
        self, pixels: Tensor, queries: Sequence[Query], executor: Executor = call
    ) -> list[Prediction]:
        embedder, _ = self.answering()
        features = executor(embedder.embed, pixels)
        if not self.pinned:
            # Waiting comes second, so that the labels are on their way meanwhile.
            self.await_labels(max(query.after for query in queries))
        version, ledger = self.answering()
        if version is not embedder:
            features = executor(version.embed, pixels)
        predictions = answer(version, ledger.classes, features, queries)
        for prediction, feature in zip(predictions, features, strict=True):
            self.drift.see(prediction, feature)
        return predictions

    def is_about_to_reflect(self, event: int) -> bool:
        """Whether waiting is worth it: few labels are missing, or there is no class to name yet."""
        missing = event - self.event
        is_blank = event > 0 and not self.serving.version.classes
        return 0 < missing <= FEW_LABELS or (is_blank and (missing > 0 or self.serving.lag > 0))

    def await_labels(self, event: int) -> None:
        deadline = time.monotonic() + LABEL_WAIT_SECONDS
        while self.is_about_to_reflect(event) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)

    def quality(self) -> Quality:
        unknown_share, inputs, drift = self.drift.verdict()
        with self._lock:
            return Quality(
                accuracy=self.scorecard.accuracy,
                count=self.scorecard.count,
                per_class=self.scorecard.recalls(),
                confusion=self.scorecard.confusion(),
                history=self.scorecard.history(),
                unknown_share=unknown_share,
                inputs=inputs,
                drift=drift,
            )

    def versions(self) -> Versions:
        current, pinned = self.serving.version.name, self.pinned and self.pinned.version.name
        listed = self.serving.versions()[::-1]
        for each in listed:
            each.current, each.pinned = each.name == current, each.name == pinned
            each.kept |= each.current
        return Versions(versions=listed, current=current, pinned=pinned)

    def pin(self, name: str) -> None:
        """An earlier version answers as it did when it was replaced."""
        current = self.serving.version.name
        if name == "current" and self.pinned:
            return  # A retry must not move the pin.
        name = current if name == "current" else self.serving.full_name(name)
        if self.pinned and self.pinned.version.name == name:
            return
        if name == current:
            with self._lock:
                state = Frozen(self.serving.version, self.serving.ledger).state()
        else:
            state = self.promoted.history.load(name)
        self.pinned = self._thaw(state)

    def _thaw(self, state: dict[str, Any]) -> Frozen:
        return Frozen.restore(state, self.serving.untrained, self._recipe)

    def _parts(self, samples: Sequence[Labeled]) -> Iterator[Sequence[Labeled]]:
        """A part is scored as one. It ends when a class has doubled, to give the rest a chance."""
        ledger, start = self.serving.ledger, 0
        room = Counter(ledger.classes())
        for end, sample in enumerate(samples, 1):
            room[sample.label] -= sample.id not in ledger.entries
            if room[sample.label] < 0 or end in (start + LARGEST_PART, len(samples)):
                yield samples[start:end]
                start, room = end, Counter(ledger.classes())

    def _score(self, samples: Sequence[Labeled], features: dict[str, Tensor]) -> None:
        ledger = self.serving.ledger
        for sample in samples:
            self.scorecard.correct(sample)
        if not (new := [each for each in samples if each.id not in ledger.entries]):
            return
        queries = [Query(1, each.task if self._recipe.task_aware else None) for each in new]
        stacked, sizes = torch.stack([features[each.id] for each in new]), ledger.classes()
        predictions = answer(self.serving.version, ledger.classes, stacked, queries)
        for sample, prediction in zip(new, predictions, strict=True):
            if prediction.label is not None:
                self.scorecard.score(sample, prediction.label)
            # A late label's image has been an input already, and was often picked for being odd.
            if not sample.late and sizes.get(sample.label, 0) >= ESTABLISHED:
                self.drift.see(prediction)

    def state(self) -> dict[str, Any]:
        with self._lock:
            return {
                "event": self.event,
                "learner": self.learner.state(),
                "ledger": self.serving.ledger.state(),
                "serving": self.serving.state(),
                "pin": self.pinned and self.pinned.state(),
                "scorecard": self.scorecard.state(),
            }

    def restore(self, state: dict[str, Any]) -> None:
        state = state if "scorecard" in state else from_format_1(state)
        self.learner.restore(state["learner"])
        self.serving.ledger.restore(state["ledger"])
        self.serving.restore(state["serving"])
        self.pinned = state["pin"] and self._thaw(state["pin"])
        self.scorecard.restore(state["scorecard"])
        self.event = state["event"]


def ids_in(state: dict[str, Any]) -> set[str]:
    """The samples that a classifier in this state predicts by, or will train on."""
    learner = state["learner"]
    remembered = [fields for fields, _ in learner["memory"]["examples"]]
    return {id for id, *_ in [*state["ledger"], *learner["backlog"], *remembered]}
