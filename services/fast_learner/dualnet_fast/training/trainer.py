"""Spends the fast learner's time, and hands the index the weights that should be served."""

from abc import ABC, abstractmethod
from typing import Any

from dualnet.model.head import Class
from dualnet_fast.index.index import LabelIndex
from dualnet_fast.training.learner import FastLearner


class Trainer(ABC):
    """Each kind of `serving` has a subclass."""

    def __init__(self, learner: FastLearner, index: LabelIndex) -> None:
        self.learner, self._index = learner, index
        self.read = 0
        """The instructions in the index's queue that it has followed."""
        self._slow_updates = 0

    @property
    def updates(self) -> int:
        """Its own steps, plus the slow learner's snapshots that it has taken in."""
        return self.learner.steps + self._slow_updates

    @property
    def in_trial(self) -> bool:
        return False

    def note_slow_update(self) -> None:
        self._slow_updates += 1
        self.learner.follow_slow_update()

    @abstractmethod
    def work(self, busy: bool = False) -> bool:
        """Do one step's worth. False means there was nothing to do. `busy` is the index."""

    @abstractmethod
    def catch_up(self) -> bool:
        """Like `work`, but only on what the served model lacks, or on a trial that has begun."""

    def follow(self) -> None:
        learner, published = self.learner, self._index.published
        for instruction in published.queue.since(self.read):
            match instruction:
                case ["learn", *sample]:
                    learner.learn(*sample)
                case ["forget", ids]:
                    learner.forget(set(ids))
                case ["rename", old, new]:
                    learner.rename(old, new)
                case ["restart"]:
                    learner.restart_from(published.current.encoder.network)
        self.read = published.queue.end
        has_heads, classes = published.current.recipe.task_aware, published.current.labels.counts
        learner.drop_classes_but(
            {Class(label, task if has_heads else None) for label, task in classes}
        )

    def state(self) -> dict[str, Any]:
        """Only while it does not train."""
        return {"read": self.read, "learner": self.learner.state(), "serving": {}}

    def restore(self, state: dict[str, Any]) -> None:
        self.learner.restore(state["learner"])
        self.read = state["read"]
