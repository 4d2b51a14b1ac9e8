"""The service's two learners on one thread and a made-up clock, so that a seed repeats a run."""

import functools
import random
from collections import defaultdict
from collections.abc import Container, Sequence

from torch import Tensor

from dualnet.engine.scheduler import UNTIL_WOKEN, Job, Lane, Scheduler
from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import Hardware
from dualnet.schemas.messages import Labeled, Seen
from dualnet.training.exchange import SharedWeights, Snapshot, Stamp
from dualnet.training.taught import choose, may_distil
from dualnet_bench.pictures import Picture, pixels
from dualnet_bench.quality.teacher_cache import TeacherCache
from dualnet_fast.classifier import Classifier, embedder_for
from dualnet_fast.feed import EVENT_BATCH
from dualnet_fast.promotion.promoted import PromotingTrainer
from dualnet_slow.distillation import Target, favoured
from dualnet_slow.learner import SlowLearner
from dualnet_slow.teaching import STEPS_SHARE

IMAGE_SECONDS, SLOW_STEP_SECONDS, TEACHER_SECONDS = 1 / 64, 5 / 8, 1 / 8
"""What the fast learner takes for an image, the slow one for a step, and the teacher for an image.

They are in the proportions of their arithmetic at the default settings.
"""


class Clock:
    now = 0.0

    def __call__(self) -> float:
        return self.now


class Simulation:
    """Each learner has the service's scheduler, with a clock that only its work moves on.

    With `always_rehearse`, it earns the replay steps of slow snapshots though none are made.
    """

    def __init__(
        self,
        recipe: Recipe,
        hardware: Hardware,
        always_rehearse: bool = False,
        teacher: TeacherCache | None = None,
    ) -> None:
        self._recipe, self._always_rehearse, self._teacher = recipe, always_rehearse, teacher
        self._store: dict[str, Picture] = {}
        self._labels: dict[str, str | None] = {}
        self._seen: dict[Seen, Tensor] = {}
        self._chosen = functools.cache(self._choose)
        self._chance = random.Random(recipe.seed)
        self._fast_clock, self._slow_clock = Clock(), Clock()
        self.rounds = self._followed = 0
        backbones = load_backbone(recipe), load_backbone(recipe)
        self.fast = Classifier(
            DualNet(backbones[1], recipe, hardware),
            recipe,
            embedder_for(recipe, self._load),
            self._fast_clock,
            seen=(lambda: self._seen) if teacher else None,
        )
        self.slow = SlowLearner(backbones[0], recipe, hardware)
        self._slow_side, self._fast_side = (
            SharedWeights.of(each.trainable())
            for each in (backbones[0], self.fast.learner.network.backbone)
        )
        assert isinstance(self.fast.trainer, PromotingTrainer)
        self._trainer = self.fast.trainer
        self._fast_jobs, self._slow_jobs = Scheduler(self._fast_clock), Scheduler(self._slow_clock)
        self._training, self._looking = (
            Job(Lane.TRAINING, self.fast.train),
            Job(Lane.TRAINING, self._look),
        )
        self._fast_jobs.add(*self.fast.jobs, self._training)
        self._slow_jobs.add(Job(Lane.TRAINING, self._slow_step, STEPS_SHARE), self._looking)

    @property
    def promotions(self) -> int:
        """Those that led to the served weights: none, if the frozen backbone has won back."""
        return self.fast.promotions if self.fast.model.encoder.is_trained else 0

    def store(self, pictures: Sequence[Picture]) -> None:
        """Post the images without their labels."""
        self._store.update((picture.id, picture) for picture in pictures)
        self._chosen.cache_clear()
        self._looking.wake()

    def teach(self, pictures: Sequence[Picture]) -> None:
        """Post the images with their labels, and return when predictions reflect them."""
        self.store(pictures)
        self._labels.update((picture.id, picture.label) for picture in pictures)
        samples = [Labeled(picture.id, str(picture.label)) for picture in pictures]
        for start in range(0, len(samples), EVENT_BATCH):
            self.fast.record(samples[start : start + EVENT_BATCH])

    def run(self, rounds: int) -> None:
        """In a round, each learner takes a step if it can, after its other jobs that are due."""
        for _ in range(rounds):
            self.rounds += 1
            while self._recipe.slow_learning and self.slow.steps < self.rounds:
                self._slow_jobs.step(Lane.TRAINING)
            is_due = self._always_rehearse and self.rounds % self._recipe.lookahead_steps == 0
            if is_due and not self._recipe.slow_learning:
                self._trainer.note_slow_update()
            steps, start = self.fast.learner.steps, self._fast_clock.now
            self._training.wake()
            while self.fast.learner.steps == steps and self._step_fast():
                pass
            # Time passes for an idle learner too.
            self._fast_clock.now = max(
                self._fast_clock.now, start + self._recipe.step_images * IMAGE_SECONDS
            )

    def finish(self) -> None:
        """Hold a last trial, due or not, so that all of the budget counts."""
        while self.fast.catch_up():
            pass
        self._trainer.start_trial()
        while self.fast.catch_up():
            pass

    def _step_fast(self) -> bool:
        return self._fast_jobs.step(Lane.JOBS) or self._fast_jobs.step(Lane.TRAINING)

    def _slow_step(self) -> float:
        held_out, size = self.fast.model.labels.held_out, self._recipe.slow_batch
        taught = self._to_distil(held_out)
        wanted = favoured(taught, size, self._chance)
        others = self._chance.sample(list(self._store), min(len(self._store), size))
        ids = list(dict.fromkeys(wanted + others))[:size]
        hidden = held_out if self._recipe.hides_labels else {}
        self.slow.step(
            pixels([self._store[id] for id in ids], self.slow.input_size),
            [None if id in hidden else self._labels.get(id) for id in ids],
            {at: Target(id, taught[id]) for at, id in enumerate(ids) if id in taught},
        )
        if self.slow.lookahead.between_rounds:
            self.slow.distortable = self.fast.learner.distortable
            stamp = Stamp(0, 0, self.slow.steps)
            self._slow_side.receive(Snapshot(stamp, self._fast_side.own_sum()))
            self._fast_side.receive(Snapshot(stamp, self._slow_side.own_sum()))
            self._trainer.note_slow_update()
            if self._followed != self.fast.promotions:
                self._followed = self.fast.promotions
                self.slow.neighbours.follow(self.fast.model.encoder.network.backbone.trainable())
        self._slow_clock.now += SLOW_STEP_SECONDS
        return 0

    def _to_distil(self, held_out: Container[str]) -> dict[str, Tensor]:
        if not self._recipe.distillation_weight or self.fast.guesser.opinion.is_weak:
            return {}
        return {id: it for (_, id), it in self._seen.items() if may_distil(id, held_out)}

    def _look(self) -> float:
        chosen = self._chosen()
        self._seen = seen = {each: self._seen[each] for each in chosen if each in self._seen}
        if not self._teacher or not (sample := next((it for it in chosen if it not in seen), None)):
            return UNTIL_WOKEN
        [seen[sample]] = self._teacher.features([self._store[sample.id]])
        self._slow_clock.now += TEACHER_SECONDS
        return 0

    def _choose(self) -> list[Seen]:
        by_label = defaultdict(list)
        for id in self._store:
            by_label[self._labels.get(id)].append(id.encode())
        pool, arrivals = by_label.pop(None, []), {id: at for at, id in enumerate(self._store)}
        ids = (id.decode() for id in choose(list(by_label.values()), pool))
        return [Seen(arrivals[id], id) for id in ids]

    def _load(self, ids: Sequence[str]) -> Tensor:
        self._fast_clock.now += len(ids) * IMAGE_SECONDS
        return pixels([self._store[id] for id in ids], self._recipe.image_size)
