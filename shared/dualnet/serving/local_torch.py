"""A local model that is the served model itself."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dualnet.errors import NotFoundError
from dualnet.schemas import Prediction
from dualnet.schemas.messages import Picture, Query
from dualnet.serving.local import Decoding, LocalModel
from dualnet.serving.model import ServedModel, embeddings_in


def decoding_of(model: ServedModel) -> Decoding:
    return Decoding(model.recipe.image_size, model.recipe.pixel_range)


class TorchModel(LocalModel):
    def __init__(self, model: ServedModel) -> None:
        super().__init__(model.classes, model.version, model.revision, decoding_of(model))
        self._model = model

    def _predict(self, pictures: Sequence[Picture], query: Query) -> list[Prediction]:
        if query.task is not None and not self._model.labels.classes(query.task):
            raise NotFoundError(f"No labelled sample has the task {query.task!r}.")
        return [each.prediction for each in self._model.predict(pictures, [query] * len(pictures))]

    def _embed(self, pictures: Sequence[Picture]) -> NDArray[np.float32]:
        queries = [Query(top_k=1, inspects=False)] * len(pictures)
        return embeddings_in(self._model.predict(pictures, queries)).numpy()
