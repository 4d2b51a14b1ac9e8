"""Scores a model on the user's own test set."""

from collections.abc import Callable

import torch
from torch import Tensor

from dualnet.client.defects import is_right
from dualnet.engine.embedder import Embedder, Images, Pauses
from dualnet.schemas.messages import EvaluationSet, Query
from dualnet.serving.encoder import Encoder
from dualnet.serving.model import ServedModel
from dualnet_fast.monitoring.examiner import Examiner


class Evaluator:
    def __init__(
        self,
        test_set: Callable[[], EvaluationSet],
        embedder: Embedder,
        examiner: Examiner | None = None,
    ) -> None:
        """The embedder and the examiner load the test images."""
        self.test_set, self._embedder, self._examiner = test_set, embedder, examiner

    def prepare(self, encoder: Encoder, model: ServedModel, test_set: EvaluationSet) -> Pauses:
        """The long part, for the model with these weights."""
        yield from self._embedder.prepare(encoder, _images_of(test_set))
        if self._examiner:
            yield from self._examiner.prepare(model, _images_of(test_set))

    def misses(self, model: ServedModel, test_set: EvaluationSet) -> Tensor:
        """1 for each image that it gets wrong, and 0 for the others."""
        images, answers = _images_of(test_set), test_set.answers
        features = torch.stack(list(self._embedder.features(model.encoder, images).values()))
        found = self._examiner.examine(model, images) if self._examiner else {}
        findings = {at: found[id] for at, id in enumerate(images) if id in found}
        given = model.answer(features, [Query(1, task) for _, task in answers.values()], findings)
        pairs = zip(given, answers.values(), strict=True)
        return torch.tensor([float(not is_right(each, label)) for each, (label, _) in pairs])


def _images_of(test_set: EvaluationSet) -> Images:
    """No sample's image has a name that starts with a line break."""
    return {id: f"\ntest {test_set.clearings} {id}" for id in test_set.answers}
