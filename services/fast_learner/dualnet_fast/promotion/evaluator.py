"""Scores a model on the user's own test set."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from dualnet.runtime.hardware import PixelLoader
from dualnet.schemas.messages import EvaluationSet, Query
from dualnet.serving.encoder import Encoder
from dualnet.serving.model import ServedModel
from dualnet_fast.index.candidate import Candidate, Features, Pauses


class Evaluator:
    """An encoder looks at each test image once. Two threads may share this, at worst twice."""

    def __init__(self, test_set: Callable[[], EvaluationSet], load: PixelLoader) -> None:
        self.test_set, self._load = test_set, load
        self._features: WeakKeyDictionary[Encoder, Features] = WeakKeyDictionary()

    def prepare(self, encoder: Encoder, test_set: EvaluationSet) -> Pauses:
        """The long part."""
        yield from self._reader(encoder, test_set).embed({id: id for id in test_set.answers})

    def misses(self, model: ServedModel, test_set: EvaluationSet) -> Tensor:
        """1 for each image that it gets wrong, and 0 for the others."""
        reader, answers = self._reader(model.encoder, test_set), test_set.answers
        reader.embed_now({id: id for id in answers})
        features = torch.stack([reader.features[id] for id in answers])
        given = model.answer(features, [Query(1, task) for _, task in answers.values()])
        pairs = zip(given, answers.values(), strict=True)
        return torch.tensor([float(each.label != label) for each, (label, _) in pairs])

    def _reader(self, encoder: Encoder, test_set: EvaluationSet) -> Candidate:
        known = dict(self._features.get(encoder, {}))
        features = self._features[encoder] = {
            id: known[id] for id in known.keys() & test_set.answers
        }
        return Candidate(encoder, features, self._load)
