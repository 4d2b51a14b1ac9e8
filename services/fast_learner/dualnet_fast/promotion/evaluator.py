"""Scores a model on the user's own test set."""

from collections.abc import Callable

import torch
from torch import Tensor

from dualnet.engine.embedder import Embedder, Images, Pauses
from dualnet.schemas.messages import EvaluationSet, Query
from dualnet.serving.encoder import Encoder
from dualnet.serving.model import ServedModel


class Evaluator:
    def __init__(self, test_set: Callable[[], EvaluationSet], embedder: Embedder) -> None:
        """The embedder loads the test images."""
        self.test_set, self._embedder = test_set, embedder

    def prepare(self, encoder: Encoder, test_set: EvaluationSet) -> Pauses:
        """The long part."""
        return self._embedder.prepare(encoder, _images_of(test_set))

    def misses(self, model: ServedModel, test_set: EvaluationSet) -> Tensor:
        """1 for each image that it gets wrong, and 0 for the others."""
        features, answers = (
            self._embedder.features(model.encoder, _images_of(test_set)),
            test_set.answers,
        )
        queries = [Query(1, task) for _, task in answers.values()]
        given = model.answer(torch.stack(list(features.values())), queries)
        pairs = zip(given, answers.values(), strict=True)
        return torch.tensor([float(each.label != label) for each, (label, _) in pairs])


def _images_of(test_set: EvaluationSet) -> Images:
    """No sample's image has a name that starts with a line break."""
    return {id: f"\ntest {test_set.clearings} {id}" for id in test_set.answers}
