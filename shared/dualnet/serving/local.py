"""An exported model in the caller's own process, asked as a `Client` is."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from dualnet.client.batches import BATCH_IMAGES
from dualnet.client.inputs import ImageLike, Sample, is_one_image, to_bytes
from dualnet.errors import InputError
from dualnet.images import PixelRange, to_square
from dualnet.images.boxes import checked, cut, whole
from dualnet.names import normalize_name
from dualnet.schemas import Prediction, Predictions
from dualnet.schemas.messages import SIMILAR_SAMPLES, Picture, Query


class Decoding(NamedTuple):
    """The settings with which the service decoded its images."""

    image_size: int
    pixel_range: PixelRange | None


class LocalModel(ABC):
    """It gives the answers that the service gave under `revision`, and learns nothing."""

    def __init__(self, classes: list[str], version: str, revision: str, decoding: Decoding) -> None:
        self.classes, self.version, self.revision = classes, version, revision
        self._decoding = decoding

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
        query = Query(top_k, task, similar=SIMILAR_SAMPLES * explain, heatmap=heatmap)
        predictions = []
        for batch in self._batches(images):
            answers = self._predict([picture for picture, _ in batch], query)
            for answer, (_, warning) in zip(answers, batch, strict=True):
                answer.warning = " ".join(filter(None, [warning, answer.warning])) or None
            predictions += answers
        return predictions[0] if is_one_image(images) else predictions

    def predict_boxes(
        self, image: ImageLike, boxes: Iterable[Sequence[float]], top_k: int = 5
    ) -> Predictions:
        """Name the class of each box: left, top, right and bottom, as shares of the image."""
        picture, _ = whole(to_bytes(image), self._decoding.pixel_range)
        files = (file for box in boxes for file in cut(picture, [checked(box)]))
        return Predictions.of_boxes(self.predict(files, top_k))

    def embed(self, images: ImageLike | Iterable[ImageLike]) -> NDArray[np.float32]:
        """An image's features, of unit length, or a row of them for each of any number."""
        batches = (
            self._embed([picture for picture, _ in batch]) for batch in self._batches(images)
        )
        rows = np.array([row for batch in batches for row in batch], np.float32)
        return rows[0] if is_one_image(images) else rows

    @abstractmethod
    def _predict(self, pictures: Sequence[Picture], query: Query) -> list[Prediction]: ...

    @abstractmethod
    def _embed(self, pictures: Sequence[Picture]) -> NDArray[np.float32]: ...

    def _batches(self, images: Any) -> Iterator[list[tuple[Picture, str | None]]]:
        decoded = map(self._decode, [images] if is_one_image(images) else images)
        while batch := list(itertools.islice(decoded, BATCH_IMAGES)):
            yield batch

    def _decode(self, given: ImageLike | Sample) -> tuple[Picture, str | None]:
        file = to_bytes(given.image if isinstance(given, Sample) else given)
        if isinstance(given, Sample) and given.box is not None:
            [file] = cut(whole(file, self._decoding.pixel_range).image, [checked(given.box)])
        square, warning = to_square(file, *self._decoding)
        return Picture(np.asarray(square), file), warning
