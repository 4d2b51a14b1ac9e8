"""Counts a student's right answers."""

from collections.abc import Sequence

import torch
from torch import Tensor

from dualnet.recipe import Recipe
from dualnet.serving.table import Row
from dualnet.serving.versions import HeadVersion, ReadOutVersion
from dualnet_bench.pictures import Gallery, Picture
from dualnet_fast.training.learner import FastLearner

CHUNK = 100

Version = HeadVersion | ReadOutVersion


class Examiner:
    def __init__(self, recipe: Recipe, gallery: Gallery) -> None:
        self._recipe, self._gallery = recipe, gallery

    def served(self, learner: FastLearner) -> Version:
        """A read-out may use only the replay memory, or it would beat the bound on memory."""
        if self._recipe.serving == "latest" or not learner.memory:
            return HeadVersion(learner.average, learner.steps)
        version, examples = ReadOutVersion(learner.average, number=1), list(learner.memory)
        features = self._embed(version, [example.id for example in examples])
        rows = zip(examples, features, strict=True)
        version.update({example.id: Row(example.label, feature) for example, feature in rows})
        return version

    def hits(self, version: Version, pictures: Sequence[Picture]) -> int:
        if not version.classes:
            return 0
        features = self._embed(version, [picture.id for picture in pictures])
        classes, logits, _ = version.score(features, [picture.task for picture in pictures])
        answers = zip(logits.argmax(dim=1).tolist(), pictures, strict=True)
        return sum(classes[best] == picture.label for best, picture in answers)

    def _embed(self, version: Version, ids: Sequence[str]) -> Tensor:
        chunks = (ids[start : start + CHUNK] for start in range(0, len(ids), CHUNK))
        side = self._recipe.image_size
        return torch.cat([version.embed(self._gallery.pixels(chunk, side)) for chunk in chunks])
