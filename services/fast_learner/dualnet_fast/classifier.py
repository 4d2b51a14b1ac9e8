"""The fast learner as a whole: labels go in, training goes on, predictions come out."""

import functools
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from dualnet.hardware import Hardware, PixelLoader
from dualnet.model.backbone import Backbone
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.schemas import Labeled, Prediction, Query, Ranked
from dualnet_fast.latest import LatestServing
from dualnet_fast.learner import FastLearner
from dualnet_fast.promotion import PromotedServing

FEW_LABELS = 4
LABEL_WAIT_SECONDS = 2
POLL_SECONDS = 0.005


class Classifier:
    """Made for three threads, one each for `record`, `predict`, and the other methods.

    `predict` takes no lock, and `record` never waits for a gradient step.
    """

    def __init__(
        self,
        backbone: Backbone,
        recipe: Recipe,
        hardware: Hardware,
        load: PixelLoader,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._lock = threading.Lock()
        self.learner = FastLearner(DualNet(backbone, recipe, hardware), recipe, load)
        self.serving = (
            PromotedServing(self.learner, recipe, load, self._lock, clock)
            if recipe.serving == "promoted"
            else LatestServing(self.learner, recipe)
        )
        self.event = 0
        """The last event recorded."""
        self._slow_updates = 0

    def record(self, samples: Sequence[Labeled], event: int = 0) -> None:
        with self._lock:
            for id, entry in self.serving.record(samples).to_train.items():
                self.learner.learn(id, entry.label, entry.task, entry.repeat)
            self.event = event

    def note_slow_update(self) -> None:
        self._slow_updates += 1
        self.learner.follow_slow_update()

    def work(self, busy: bool = False) -> bool:
        """Do one step's worth. False means there was nothing to do.

        While the caller is `busy` recording, no trial starts: its table could not catch up.
        """
        return self.serving.work(self.learner.steps + self._slow_updates, busy)

    def predict(self, pixels: Tensor, queries: Sequence[Query]) -> list[Prediction]:
        version = self.serving.version
        features = version.embed(pixels)
        # Waiting comes second, so that the images and the labels are embedded side by side.
        self._await_labels(max(query.after for query in queries))
        if version is not self.serving.version:
            version = self.serving.version
            features = version.embed(pixels)
        classes, logits, novelties = version.score(features, [query.task for query in queries])
        allowed = functools.cache(self.serving.ledger.classes)
        predictions = []
        for row, novelty, query in zip(logits, novelties, queries, strict=True):
            top = _rank(classes, row, allowed(query.task), query.top_k)
            predictions.append(
                Prediction(
                    label=top[0].label if top else None,
                    confidence=top[0].probability if top else 0,
                    unknown=not top or (novelty or 0) > 1,
                    novelty=novelty,
                    top=top,
                    model_version=version.name,
                )
            )
        return predictions

    def is_about_to_reflect(self, event: int) -> bool:
        """Whether waiting is worth it: few labels are missing, or there is no class to name yet."""
        return 0 < event - self.event <= FEW_LABELS or (
            event > 0 and not self.serving.version.classes
        )

    def _await_labels(self, event: int) -> None:
        deadline = time.monotonic() + LABEL_WAIT_SECONDS
        while self.is_about_to_reflect(event) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)

    def state(self) -> dict[str, Any]:
        with self._lock:
            return {
                "event": self.event,
                "learner": self.learner.state(),
                "ledger": self.serving.ledger.state(),
                "serving": self.serving.state(),
            }

    def restore(self, state: dict[str, Any]) -> None:
        self.learner.restore(state["learner"])
        self.serving.ledger.restore(state["ledger"])
        self.serving.restore(state["serving"])
        self.event = state["event"]


def _rank(classes: list[str], logits: Tensor, allowed: dict[str, int], count: int) -> list[Ranked]:
    positions = [position for position, label in enumerate(classes) if label in allowed]
    best = logits[positions].softmax(dim=0).topk(min(count, len(positions)))
    return [
        Ranked(label=classes[positions[index]], probability=probability)
        for index, probability in zip(best.indices.tolist(), best.values.tolist(), strict=True)
    ]
