"""Counts a student's right answers."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.serving.encoder import Encoder, StepEncoder
from dualnet.serving.readout import Calibration
from dualnet.serving.row import Row
from dualnet.serving.scorers import HeadScorer, ReadOutScorer, Scorer
from dualnet.serving.table import Table
from dualnet_bench.pictures import Gallery, Picture
from dualnet_fast.training.learner import FastLearner

CHUNK = 100


class Version(NamedTuple):
    encoder: Encoder
    scorer: Scorer

    @classmethod
    def with_head(cls, network: DualNet) -> Self:
        return cls(StepEncoder(network, 0), HeadScorer(network.head))


class Grader:
    def __init__(self, recipe: Recipe, gallery: Gallery) -> None:
        self._recipe, self._gallery = recipe, gallery

    def served(self, learner: FastLearner) -> Version:
        """A read-out may use only the replay memory, or it would beat the bound on memory."""
        network = learner.average
        if self._recipe.serving == "latest" or not learner.memory:
            return Version.with_head(network)
        encoder, examples = Encoder(network, 1, network), list(learner.memory)
        features = self._embed(encoder, [example.id for example in examples])
        rows = {it.id: Row(it.label, row) for it, row in zip(examples, features, strict=True)}
        table = Table(network.feature_width).changed(rows)
        return Version(encoder, ReadOutScorer(table, Calibration()))

    def hits(self, version: Version, pictures: Sequence[Picture]) -> int:
        if not version.scorer.classes:
            return 0
        features = self._embed(version.encoder, [picture.id for picture in pictures])
        classes, logits, _ = version.scorer.score(features, [picture.task for picture in pictures])
        answers = zip(logits.argmax(dim=1).tolist(), pictures, strict=True)
        return sum(classes[best] == picture.label for best, picture in answers)

    def _embed(self, encoder: Encoder, ids: Sequence[str]) -> Tensor:
        chunks = (ids[start : start + CHUNK] for start in range(0, len(ids), CHUNK))
        side = self._recipe.image_size
        return torch.cat([encoder.embed(self._gallery.pixels(chunk, side)) for chunk in chunks])
