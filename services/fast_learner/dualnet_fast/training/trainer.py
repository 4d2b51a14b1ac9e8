"""Keeps the learner in step with what the index has published."""

from dualnet.model.head import Class
from dualnet_fast.index.published import Published
from dualnet_fast.training.learner import FastLearner


class Trainer:
    def __init__(self, learner: FastLearner) -> None:
        self.learner = learner
        self.read = 0
        """The instructions that it has followed."""
        self._slow_updates = 0

    @property
    def updates(self) -> int:
        """Its own steps, plus the slow learner's snapshots that it has taken in."""
        return self.learner.steps + self._slow_updates

    def note_slow_update(self) -> None:
        self._slow_updates += 1
        self.learner.follow_slow_update()

    def follow(self, published: Published) -> None:
        learner, model = self.learner, published.current
        for instruction in published.queue.since(self.read):
            match instruction:
                case ["learn", *sample]:
                    learner.learn(*sample)
                case ["forget", ids]:
                    learner.forget(set(ids))
                case ["rename", old, new]:
                    learner.rename(old, new)
                case ["restart"]:
                    learner.restart_from(model.encoder.network)
        self.read = published.queue.end
        has_heads = model.recipe.task_aware
        learner.drop_classes_but(
            {Class(label, task if has_heads else None) for label, task in model.labels.counts}
        )
