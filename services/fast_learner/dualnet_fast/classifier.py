"""The fast learner's parts and their jobs. It knows nothing of Ray, Redis or HTTP."""

import time
from collections.abc import Callable, Sequence
from operator import call
from pathlib import Path
from typing import Any

from torch import Tensor

from dualnet.engine.embedder import Embedder
from dualnet.engine.engine import Engine
from dualnet.engine.feature_cache import FeatureCache
from dualnet.engine.scheduler import UNTIL_WOKEN, Job, Lane
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import PixelLoader
from dualnet.schemas import Prediction, Versions
from dualnet.schemas.messages import MOST_TESTS, EvaluationSet, Query
from dualnet.serving.model import ServedModel
from dualnet.training.taught import MOST_IMAGES
from dualnet_fast.guessing.guesser import Guesser, TeacherFeatures
from dualnet_fast.index import fitting, versions
from dualnet_fast.index.archive import Archive
from dualnet_fast.index.bank_keeper import BankKeeper, Images
from dualnet_fast.index.index import LabelIndex, Writer
from dualnet_fast.promotion.evaluator import Evaluator
from dualnet_fast.promotion.latest import LatestTrainer
from dualnet_fast.promotion.promoted import PromotingTrainer
from dualnet_fast.training.learner import FastLearner
from dualnet_fast.training.trainer import Trainer
from dualnet_fast.upgrade import upgraded

LOOK_AGAIN_SECONDS = 1
"""For a job that waits for the clock, the store or the slow learner, and not only for the index."""
GUESSING_SHARE = 0.25


def embedder_for(recipe: Recipe, load: PixelLoader, engine: Engine | None = None) -> Embedder:
    """Its cache has room for all that one version's jobs use."""
    capacity = recipe.max_table_rows + recipe.review_pool + MOST_IMAGES + MOST_TESTS
    return Embedder(load, FeatureCache(capacity), engine)


class Classifier:
    """Labels go in through `index`. Earlier versions are kept in `folder`, if there is one."""

    def __init__(
        self,
        untrained: DualNet,
        recipe: Recipe,
        embedder: Embedder,
        clock: Callable[[], float] = time.monotonic,
        folder: Path | None = None,
        stored_side: int | None = None,
        writer: Writer = call,
        evaluator: Evaluator | None = None,
        seen: TeacherFeatures | None = None,
        first_number: int = 1,
        images: Images | None = None,
        trains: bool = True,
    ) -> None:
        """Unless it `trains`, it has no trainer yet, which would take most of its memory."""
        self._untrained, self._clock = untrained.eval(), clock
        self._evaluator = evaluator or Evaluator(EvaluationSet, embedder)
        first = ServedModel.first(untrained, recipe, stored_side or recipe.ample_side, first_number)
        is_promoted = recipe.serving == "promoted"
        archive = Archive(first.version, folder, recipe.kept_versions) if is_promoted else None
        self.index = index = LabelIndex(first, embedder, archive, writer)
        self.apply, self.record, self.quality = index.apply, index.record, index.quality
        self.guesser = Guesser(index, seen or dict, clock)
        self.bank_keeper = BankKeeper(index, images) if images and first.inspector else None
        self.trainer = self.new_trainer() if trains else None
        self.is_busy: Callable[[], bool] = lambda: False
        """Whether many labels are on their way to the index."""

        self.jobs = [Job(Lane.JOBS, self._fit)]
        """All but `train`, whose job depends on who else wants to train."""
        if self.bank_keeper:
            self.jobs.append(Job(Lane.JOBS, self._keep_bank))
        if seen:
            self.jobs.append(Job(Lane.TRAINING, self._guess, GUESSING_SHARE))
        index.listeners += [job.wake for job in self.jobs]

    @property
    def model(self) -> ServedModel:
        """The one that follows the labels."""
        return self.index.current()

    @property
    def event(self) -> int:
        return self.model.event

    @property
    def learner(self) -> FastLearner:
        assert self.trainer
        return self.trainer.learner

    @property
    def promotions(self) -> int:
        return self.index.archive.promotions if self.index.archive else 0

    def new_trainer(self) -> Trainer:
        learner = FastLearner(self._untrained.copy(), self.model.recipe, self.index.embedder.load)
        if not self.index.archive:
            return LatestTrainer(learner, self.index)
        return PromotingTrainer(learner, self.index, self._clock, self._evaluator, self.guesser)

    def lag(self) -> int:
        """The labels that it has applied, and that still need a step or an inspector's look."""
        waiting = self.bank_keeper.status().waiting if self.bank_keeper else 0
        return len(self.index.published.untaught) + waiting

    def refit(self) -> bool:
        return fitting.refit(self.index)

    def train(self) -> float:
        """No trial starts during a recount, as each promotion would begin it again."""
        assert self.trainer
        is_busy = bool(self.index.published.recount) or self.is_busy()
        return 0 if self.trainer.work(is_busy) else LOOK_AGAIN_SECONDS

    def catch_up(self) -> bool:
        """Do only what answers still lack for the labels that it has. False means nothing."""
        assert self.trainer
        return self.refit() or self.guesser.work(busy=False) or self.trainer.catch_up()

    def predict(self, pixels: Tensor, queries: Sequence[Query]) -> list[Prediction]:
        model = self.index.published.answering
        return model.answer(model.encoder.embed(pixels), queries)

    def versions(self) -> Versions:
        return versions.listed(self.index)

    def pin(self, name: str) -> None:
        self.index.pin(versions.to_pin(self.index, name))

    def state(self) -> dict[str, Any]:
        return {"index": self.index.state(), "training": self.trainer and self.trainer.state()}

    def restore(self, state: dict[str, Any]) -> None:
        state = upgraded(state)
        self.index.restore(state["index"])
        if self.trainer and state["training"]:
            self.trainer.restore(state["training"])

    def _fit(self) -> float:
        """While many labels wait, a fit slows them and is soon outdated, so few are made."""
        if not fitting.is_due(now := self.index.published):
            return UNTIL_WOKEN
        if fitting.is_overdue(now) or not self.is_busy():
            self.refit()
        return LOOK_AGAIN_SECONDS

    def _keep_bank(self) -> float:
        return 0 if self.bank_keeper and self.bank_keeper.step() else UNTIL_WOKEN

    def _guess(self) -> float:
        return 0 if self.guesser.work(self.is_busy()) else LOOK_AGAIN_SECONDS


def event_in(state: dict[str, Any]) -> int:
    """The last event that a classifier in this state has heard of."""
    return int(upgraded(state)["index"]["current"]["event"])


def ids_in(state: dict[str, Any]) -> set[str]:
    """The samples that a classifier in this state predicts by, or will train on."""
    index, training = (upgraded(state)[part] for part in ("index", "training"))
    rows = [*index["current"]["ledger"]]
    rows += [sample for word, *sample in index["lessons"][1] if word == "learn"]
    if learner := training and training["learner"]:
        rows += [*learner["backlog"], *(fields for fields, _ in learner["memory"]["examples"])]
    return {id for id, *_ in rows}
