"""Scores served versions and the frozen peer, and computes each image's features only once."""

import statistics
import sys
from collections.abc import Sequence
from typing import NamedTuple

import torch
from sklearn.metrics import accuracy_score
from torch import Tensor

from dualnet.engine.compiling import compile_for
from dualnet.engine.embedder import Embedder
from dualnet.engine.engine import Engine
from dualnet.engine.feature_cache import FeatureCache, Features
from dualnet.errors import SetupError
from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.model.pretrained import locate
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import Hardware
from dualnet.serving.encoder import Encoder
from dualnet.serving.model import ServedModel
from dualnet_bench.pictures import Picture, pixels
from dualnet_bench.quality.metrics import auroc
from dualnet_bench.quality.peer import peer_predictions
from dualnet_fast.classifier import Classifier, embedder_for


class Answer(NamedTuple):
    truth: str | None
    label: str
    confidence: float
    novelty: float

    @property
    def is_right(self) -> bool:
        return self.label == self.truth


class Grader:
    def __init__(self, recipe: Recipe, hardware: Hardware) -> None:
        self._side = recipe.image_size
        recipe = recipe.model_copy(update={"gates": "identity"})
        network = DualNet(load_backbone(recipe), recipe, hardware).eval()
        self._untrained = Encoder(network, 1, network)
        self._cache = FeatureCache(sys.maxsize)
        self._encoders: dict[int, Encoder] = {}
        """By fingerprint, so that runs with the same weights share their features."""

    def ask(
        self, model: ServedModel, pictures: Sequence[Picture], given: Features | None = None
    ) -> list[Answer]:
        features = (
            torch.stack([given[it.id] for it in pictures])
            if given
            else self.embed(model.encoder, pictures)
        )
        classes, logits, novelties = model.score(features)
        confidences, best = logits.softmax(dim=1).max(dim=1)
        columns = pictures, best.tolist(), confidences.tolist(), novelties
        return [
            Answer(picture.label, classes[position], confidence, novelty or 0)
            for picture, position, confidence, novelty in zip(*columns, strict=True)
        ]

    def classifier(self, recipe: Recipe) -> Classifier:
        """One that never trains, and is given its features."""
        embedder = embedder_for(recipe, lambda ids: torch.empty(0))
        return Classifier(self._untrained.network, recipe, embedder, trains=False)

    def untrained_features(self, pictures: Sequence[Picture]) -> Features:
        features = self.embed(self._untrained, pictures)
        return {picture.id: row for picture, row in zip(pictures, features, strict=True)}

    def compiled_features(self, pictures: Sequence[Picture], recipe: Recipe) -> Features:
        """The untrained network's, as a service on this processor computes them."""
        encoder, by_id = self._untrained, {picture.id: picture for picture in pictures}
        if not (encoder.network.hardware.is_x86 and encoder.network.backbone.pretrained):
            raise SetupError("Only a pretrained backbone on an x86 processor is compiled.")
        engine = Engine(Hardware.detect(recipe.precision))
        list(compile_for(engine, encoder.inference, recipe, locate(recipe.backbone)))
        embedder = Embedder(
            lambda ids: pixels([by_id[id] for id in ids], self._side), FeatureCache(0), engine
        )
        return embedder.features(encoder, {id: id for id in by_id})

    def untrained_class_tokens(self, pictures: Sequence[Picture]) -> Tensor:
        return self._untrained.network.class_token(self.embed(self._untrained, pictures))

    def peer_accuracy(self, train: Sequence[Picture], test: Sequence[Picture]) -> float:
        # Untrained identity gates change nothing, so these columns are the backbone's own features.
        width = self._untrained.network.backbone.feature_width
        seen, unseen = (self.embed(self._untrained, each)[:, :width] for each in (train, test))
        predictions = peer_predictions(seen, [str(each.label) for each in train], unseen)
        return 100 * float(accuracy_score([each.label for each in test], predictions))

    def embed(self, encoder: Encoder, pictures: Sequence[Picture]) -> Tensor:
        by_id = {picture.id: picture for picture in pictures}
        encoder = self._encoders.setdefault(encoder.fingerprint, encoder)

        def load(ids: Sequence[str]) -> Tensor:
            return pixels([by_id[id] for id in ids], self._side)

        features = Embedder(load, self._cache).features(encoder, {id: id for id in by_id})
        return torch.stack([features[picture.id] for picture in pictures])


def accuracy(answers: Sequence[Answer]) -> float:
    return 100 * statistics.mean(answer.is_right for answer in answers)


def balanced_accuracy(answers: Sequence[Answer]) -> float:
    classes = {answer.truth for answer in answers}
    return statistics.mean(
        accuracy([answer for answer in answers if answer.truth == label]) for label in classes
    )


def unknown(answers: Sequence[Answer]) -> float:
    return 100 * statistics.mean(answer.novelty > 1 for answer in answers)


def novelty_auroc(known: Sequence[Answer], strangers: Sequence[Answer]) -> float:
    return auroc([each.novelty for each in known], [each.novelty for each in strangers])
