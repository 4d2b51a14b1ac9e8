"""The service's two learners in one thread, taking turns, so that a seed repeats a run."""

import functools
import random
from collections import defaultdict
from collections.abc import Container, Sequence

from torch import Tensor

from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import Hardware
from dualnet.schemas.messages import Labeled, Seen
from dualnet.stores.teacher import choose
from dualnet.training.exchange import SharedWeights, Snapshot, Stamp
from dualnet.training.taught import may_distil
from dualnet_bench.pictures import Picture, pixels
from dualnet_bench.quality.teacher_cache import TeacherCache
from dualnet_fast.classifier import Classifier, embedder_for
from dualnet_fast.feed import EVENT_BATCH
from dualnet_fast.promotion import PromotedServing
from dualnet_slow.distillation import Target, favoured
from dualnet_slow.learner import SlowLearner


class Simulation:
    """The fast learner's clock counts the images that it has loaded, in place of seconds.

    With `always_rehearse`, it earns the replay steps of slow snapshots though none are made.
    The teacher sees each image as soon as it is stored.
    """

    def __init__(
        self,
        recipe: Recipe,
        hardware: Hardware,
        always_rehearse: bool = False,
        teacher: TeacherCache | None = None,
    ) -> None:
        self._recipe, self._always_rehearse = recipe, always_rehearse
        self._store: dict[str, Picture] = {}
        self._labels: dict[str, str | None] = {}
        self._chance = random.Random(recipe.seed)
        self._clock = 0.0
        self.turns = self._followed = 0
        backbones = load_backbone(recipe), load_backbone(recipe)
        self._teacher = teacher
        self._seen = functools.cache(self._look)
        untrained = DualNet(backbones[1], recipe, hardware)
        self.fast = Classifier(
            untrained,
            recipe,
            embedder_for(recipe, self._load),
            lambda: self._clock,
            seen=self._seen,
        )
        self.slow = SlowLearner(backbones[0], recipe, hardware)
        self._slow_side, self._fast_side = (
            SharedWeights.of(each.trainable())
            for each in (backbones[0], self.fast.learner.network.backbone)
        )
        assert isinstance(self.fast.serving, PromotedServing)
        self.serving = self.fast.serving

    @property
    def promotions(self) -> int:
        """Those that led to the served weights: none, if the frozen backbone has won back."""
        return self.serving.promotions if self.fast.model.encoder.is_trained else 0

    def store(self, pictures: Sequence[Picture]) -> None:
        """Post the images without their labels."""
        self._store.update((picture.id, picture) for picture in pictures)
        self._seen.cache_clear()

    def teach(self, pictures: Sequence[Picture]) -> None:
        """Post the images with their labels, and return when predictions reflect them."""
        self.store(pictures)
        self._labels.update((picture.id, picture.label) for picture in pictures)
        samples = [Labeled(picture.id, str(picture.label)) for picture in pictures]
        for start in range(0, len(samples), EVENT_BATCH):
            self.fast.record(samples[start : start + EVENT_BATCH])

    def run(self, turns: int) -> None:
        """In a turn, each learner takes a step if it can, after any trial that is due."""
        for _ in range(turns):
            self.turns += 1
            if self._recipe.slow_learning:
                self._slow_step()
            elif self._always_rehearse and self.turns % self._recipe.lookahead_steps == 0:
                self.fast.note_slow_update()
            steps, clock = self.fast.learner.steps, self._clock
            while self.fast.learner.steps == steps and self.fast.work():
                pass
            # Time passes for an idle learner too.
            self._clock = max(self._clock, clock + self._recipe.step_images)

    def finish(self) -> None:
        """Hold a last trial, due or not, so that all of the budget counts."""
        self.serving.start_trial()
        while self.serving.in_trial:
            self.fast.work()

    def _slow_step(self) -> None:
        held_out, size = self.fast.model.labels.held_out, self._recipe.slow_batch
        taught = self._to_distil(held_out)
        wanted = favoured(taught, size, self._chance)
        others = self._chance.sample(list(self._store), min(len(self._store), size))
        ids = list(dict.fromkeys(wanted + others))[:size]
        self.slow.step(
            pixels([self._store[id] for id in ids], self.slow.input_size),
            [None if id in held_out else self._labels.get(id) for id in ids],
            {at: Target(id, taught[id]) for at, id in enumerate(ids) if id in taught},
        )
        if self.slow.lookahead.between_rounds:
            stamp = Stamp(0, 0, self.slow.steps)
            self._slow_side.receive(Snapshot(stamp, self._fast_side.own_sum()))
            self._fast_side.receive(Snapshot(stamp, self._slow_side.own_sum()))
            self.fast.note_slow_update()
            if self._followed != self.serving.promotions:
                self._followed = self.serving.promotions
                self.slow.neighbours.follow(self.fast.model.encoder.network.backbone.trainable())

    def _to_distil(self, held_out: Container[str]) -> dict[str, Tensor]:
        if not self._recipe.distillation_weight or self.serving.opinion.is_weak:
            return {}
        seen = self._seen().items()
        return {id: it for (_, id), it in seen if may_distil(id, held_out)}

    def _look(self) -> dict[Seen, Tensor]:
        if not self._teacher:
            return {}
        by_label = defaultdict(list)
        for id in self._store:
            by_label[self._labels.get(id)].append(id.encode())
        pool, arrivals = by_label.pop(None, []), {id: at for at, id in enumerate(self._store)}
        ids = [id.decode() for id in choose(list(by_label.values()), pool)]
        features = self._teacher.features([self._store[id] for id in ids])
        return {Seen(arrivals[id], id): each for id, each in zip(ids, features, strict=True)}

    def _load(self, ids: Sequence[str]) -> Tensor:
        self._clock += len(ids)
        return pixels([self._store[id] for id in ids], self._recipe.image_size)
