"""Puts the user's own test set to a model."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from dualnet.runtime.hardware import PixelLoader
from dualnet.schemas.messages import Query, Questions
from dualnet.serving.encoder import Encoder
from dualnet.serving.model import ServedModel
from dualnet_fast.index.candidate import Candidate, Features, Pauses


class Exam:
    """An encoder looks at each test image once. Two threads may share this, at worst twice."""

    def __init__(self, questions: Callable[[], Questions], load: PixelLoader) -> None:
        self.questions, self._load = questions, load
        self._features: WeakKeyDictionary[Encoder, Features] = WeakKeyDictionary()

    def prepare(self, encoder: Encoder, questions: Questions) -> Pauses:
        """The long part."""
        yield from self._reader(encoder, questions).embed({id: id for id in questions.answers})

    def misses(self, model: ServedModel, questions: Questions) -> Tensor:
        """1 for each image that it gets wrong, and 0 for the others."""
        reader, answers = self._reader(model.encoder, questions), questions.answers
        reader.embed_now({id: id for id in answers})
        features = torch.stack([reader.features[id] for id in answers])
        given = model.answer(features, [Query(1, task) for _, task in answers.values()])
        pairs = zip(given, answers.values(), strict=True)
        return torch.tensor([float(each.label != label) for each, (label, _) in pairs])

    def _reader(self, encoder: Encoder, questions: Questions) -> Candidate:
        known = dict(self._features.get(encoder, {}))
        features = self._features[encoder] = {
            id: known[id] for id in known.keys() & questions.answers
        }
        return Candidate(encoder, features, self._load)
