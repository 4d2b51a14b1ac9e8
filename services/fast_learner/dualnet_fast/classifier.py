"""The fast learner's parts, put together. A benchmark drives them from one thread."""

import time
from collections.abc import Callable, Sequence
from operator import call
from pathlib import Path
from typing import Any

from torch import Tensor

from dualnet.engine.embedder import Embedder
from dualnet.engine.engine import Engine
from dualnet.engine.feature_cache import FeatureCache
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import PixelLoader
from dualnet.schemas import Prediction, Versions
from dualnet.schemas.messages import MOST_TESTS, EvaluationSet, Query
from dualnet.serving.model import ServedModel
from dualnet.training.taught import MOST_IMAGES
from dualnet_fast.guessing.guesser import Guesser, TeacherFeatures
from dualnet_fast.index import versions
from dualnet_fast.index.archive import Archive
from dualnet_fast.index.bank_keeper import BankKeeper, Images
from dualnet_fast.index.fitting import Fitter
from dualnet_fast.index.index import LabelIndex, Writer
from dualnet_fast.promotion import LatestServing, PromotedServing, Serving
from dualnet_fast.promotion.evaluator import Evaluator
from dualnet_fast.training.learner import FastLearner
from dualnet_fast.training.trainer import Trainer
from dualnet_fast.upgrade import upgraded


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
        seen: TeacherFeatures = dict,
        first_number: int = 1,
        images: Images | None = None,
    ) -> None:
        self.learner = FastLearner(untrained.copy(), recipe, embedder.load)
        self.trainer = Trainer(self.learner)
        untrained.eval()
        first = ServedModel.first(untrained, recipe, stored_side or recipe.ample_side, first_number)
        self.serving: Serving
        if recipe.serving == "promoted":
            archive = Archive(first.version, folder, recipe.kept_versions)
            self.index = LabelIndex(first, embedder, archive, writer)
            evaluator = evaluator or Evaluator(EvaluationSet, embedder)
            guesser = Guesser(self.index, seen, clock)
            self.serving = PromotedServing(
                self.trainer, self.index, archive, clock, evaluator, guesser
            )
        else:
            self.index = LabelIndex(first, embedder, None, writer)
            self.serving = LatestServing(self.trainer, self.index)
        self.bank_keeper = BankKeeper(self.index, images) if images and first.inspector else None
        self.refit = Fitter(self.index).refit
        self.apply, self.record, self.quality = (
            self.index.apply,
            self.index.record,
            self.index.quality,
        )
        self.note_slow_update = self.trainer.note_slow_update

    @property
    def model(self) -> ServedModel:
        """The one that follows the labels."""
        return self.index.current()

    @property
    def event(self) -> int:
        return self.model.event

    def lag(self) -> int:
        """The labels that it has heard, and that still need a step or an inspector's look."""
        waiting = self.bank_keeper.status().waiting if self.bank_keeper else 0
        return len(self.index.published.untaught) + waiting

    def train(self, busy: bool = False) -> bool:
        """Do one step's worth. False means there was nothing to do."""
        self.trainer.follow(self.index.published)
        return self.serving.work(busy)

    def catch_up(self) -> bool:
        """Do only what answers still lack for the labels that it has. False means nothing."""
        return self.refit() or self.finish()

    def finish(self) -> bool:
        """The part of that which falls to the training thread."""
        self.trainer.follow(self.index.published)
        return self.serving.catch_up()

    def work(self, busy: bool = False) -> bool:
        """What the service does on two threads."""
        self.refit()
        return self.train(busy)

    def predict(self, pixels: Tensor, queries: Sequence[Query]) -> list[Prediction]:
        model = self.index.published.answering
        return model.answer(model.encoder.embed(pixels), queries)

    def versions(self) -> Versions:
        return versions.listed(self.index)

    def pin(self, name: str) -> None:
        self.index.pin(versions.to_pin(self.index, name))

    def training_state(self) -> dict[str, Any]:
        """Only while it does not train."""
        learner, serving = self.learner.state(), self.serving.state()
        return {"read": self.trainer.read, "learner": learner, "serving": serving}

    def state(self) -> dict[str, Any]:
        return {"index": self.index.state(), "training": self.training_state()}

    def restore(self, state: dict[str, Any]) -> None:
        state = upgraded(state)
        training = state["training"]
        self.index.restore(state["index"])
        self.learner.restore(training["learner"])
        self.trainer.read = training["read"]
        self.serving.restore(training["serving"])


def event_in(state: dict[str, Any]) -> int:
    """The last event that a classifier in this state has heard of."""
    return int(upgraded(state)["index"]["current"]["event"])


def ids_in(state: dict[str, Any]) -> set[str]:
    """The samples that a classifier in this state predicts by, or will train on."""
    state = upgraded(state)
    index, learner = state["index"], state["training"]["learner"]
    remembered = [fields for fields, _ in learner["memory"]["examples"]]
    unread = [sample for word, *sample in index["lessons"][1] if word == "learn"]
    return {
        id for id, *_ in [*index["current"]["ledger"], *learner["backlog"], *remembered, *unread]
    }
