"""A served model in the caller's own process, asked as a `Client` is."""

import itertools
from collections.abc import Iterable
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from dualnet.client.inputs import ImageLike, Sample, is_one_image, to_bytes
from dualnet.errors import InputError, NotFoundError
from dualnet.images import Converted, convert
from dualnet.names import normalize_name
from dualnet.schemas import Prediction
from dualnet.schemas.messages import SIMILAR_SAMPLES, Query
from dualnet.serving.batcher import MAX_BATCH
from dualnet.serving.model import Answer, ServedModel, embeddings_in


class LocalModel:
    """It gives the answers that the service gave under `revision`, and learns nothing."""

    def __init__(self, model: ServedModel) -> None:
        self._model = model
        self.classes, self.version, self.revision = model.classes, model.version, model.revision

    def __repr__(self) -> str:
        return f"<LocalModel {self.version}, with {len(self.classes)} classes>"

    @overload
    def predict(  # type: ignore[overload-overlap]
        self,
        images: ImageLike,
        top_k: int = 5,
        task: str | None = None,
        *,
        explain: bool = False,
        heatmap: bool = False,
    ) -> Prediction: ...

    @overload
    def predict(
        self,
        images: Iterable[ImageLike],
        top_k: int = 5,
        task: str | None = None,
        *,
        explain: bool = False,
        heatmap: bool = False,
    ) -> list[Prediction]: ...

    def predict(
        self,
        images: Any,
        top_k: int = 5,
        task: str | None = None,
        *,
        explain: bool = False,
        heatmap: bool = False,
    ) -> Prediction | list[Prediction]:
        """Name the class of an image, or of each of any number.

        `explain` adds the most similar labelled samples, and `heatmap` an inspector's map.
        """
        if top_k < 1:
            raise InputError("top_k must be 1 or more.")
        task = normalize_name(str(task)) if task not in (None, "") else None
        if task is not None and not self._model.labels.classes(task):
            raise NotFoundError(f"No labelled sample has the task {task!r}.")
        query = Query(top_k, task, similar=SIMILAR_SAMPLES * explain, heatmap=heatmap)
        answers = self._look(images, query)
        predictions = [each.prediction for each in answers]
        return predictions[0] if is_one_image(images) else predictions

    def embed(self, images: ImageLike | Iterable[ImageLike]) -> NDArray[np.float32]:
        """An image's features, of unit length, or a row of them for each of any number."""
        answers = self._look(images, Query(top_k=1, inspects=False))
        rows = embeddings_in(answers).numpy() if answers else np.empty(0, np.float32)
        return rows[0] if is_one_image(images) else rows

    def _look(self, images: Any, query: Query) -> list[Answer]:
        converted = map(self._convert, [images] if is_one_image(images) else images)
        answers = []
        while batch := list(itertools.islice(converted, MAX_BATCH)):
            looked = self._model.look([each.image for each in batch], [query] * len(batch))
            for answer, each in zip(looked, batch, strict=True):
                answer.prediction.warning = each.warning
            answers += looked
        return answers

    def _convert(self, given: ImageLike | Sample) -> Converted:
        image = given.image if isinstance(given, Sample) else given
        side, recipe = self._model.stored_side, self._model.recipe
        return convert(to_bytes(image), side, recipe.pixel_range, recipe.least_scale)
