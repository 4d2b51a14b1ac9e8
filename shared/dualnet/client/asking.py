"""The client's calls that ask about images."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, TypedDict, Unpack, cast, overload

import numpy as np
from numpy.typing import NDArray

from dualnet.client.batches import Item, in_batches
from dualnet.client.calls import Calls
from dualnet.client.inputs import ImageLike, Sample, is_one_image, to_bytes
from dualnet.client.items import bodies_of, image_item, sample_item
from dualnet.errors import ConflictError, InputError
from dualnet.names import Metadata
from dualnet.schemas import (
    Embeddings,
    Prediction,
    Predictions,
)


class PredictOptions(TypedDict, total=False):
    explain: bool
    """Add the most similar labelled samples."""
    store: bool
    """Also stream the images, unlabelled, and keep the answers in `history`."""
    source: str | None
    """With `store`, the camera."""
    id: str | None
    """With `store`, as are `name` and `metadata`. Among several, each `Sample` has its own."""
    name: str | None
    metadata: Metadata | None
    version: str | None
    """Ask a kept version in place of the served one."""
    heatmap: bool
    """Add an inspector's map."""
    careful: bool
    """Take the time to ask the teacher too."""
    target_error: float | None
    """Say whether each answer is `accepted` at this error, in place of the project's."""


class AskingCalls(Calls):
    @overload
    def predict(  # type: ignore[overload-overlap]
        self,
        images: ImageLike,
        top_k: int = 5,
        task: str | None = None,
        **options: Unpack[PredictOptions],
    ) -> Prediction: ...

    @overload
    def predict(
        self,
        images: Iterable[ImageLike | Sample],
        top_k: int = 5,
        task: str | None = None,
        **options: Unpack[PredictOptions],
    ) -> list[Prediction]: ...

    def predict(
        self,
        images: Any,
        top_k: int = 5,
        task: str | None = None,
        *,
        explain: bool = False,
        store: bool = False,
        version: str | None = None,
        heatmap: bool = False,
        source: str | None = None,
        id: str | None = None,
        name: str | None = None,
        metadata: Metadata | None = None,
        careful: bool = False,
        target_error: float | None = None,
    ) -> Prediction | list[Prediction]:
        """Name the class of an image, or of each of any number. See `PredictOptions`."""
        is_lone = isinstance(images, Sample) or is_one_image(images)
        facts = {"id": id, "name": name, "metadata": metadata}
        options: Item = {"top_k": top_k, "task": task, "explain": explain, "store": store}
        options |= {"version": version, "heatmap": heatmap, "source": source}
        options |= {"careful": careful or None, "target_error": target_error}
        if any(facts.values()) and not store:
            raise InputError("An id, a name and metadata are kept only with store=True.")
        if id and not is_lone:
            raise InputError("One id cannot name several images. Give each a Sample of its own.")

        def item(given: Any) -> Item:
            if store and isinstance(given, Sample) and given.box is not None:
                raise InputError("Boxes cannot be stored with their answers. Pass them to `learn`.")
            whole = sample_item(given, **facts) if store else image_item(given)
            return {name: whole[name] for name in ("image", "box", *facts) if name in whole}

        def ask(body: Item) -> list[Prediction]:
            reply = self._call("POST", "/predict", body, "", **options)
            return Predictions.model_validate(reply).predictions

        def post(items: list[Item]) -> list[Prediction]:
            return [
                answer
                for body in ([{"samples": items}] if store else bodies_of(items))
                for answer in self._writes.reflected_by(partial(ask, body), may_repeat=not store)
            ]

        return post([item(images)])[0] if is_lone else in_batches(post, map(item, images))

    def predict_boxes(
        self,
        image: ImageLike,
        boxes: Iterable[Sequence[float]],
        top_k: int = 5,
        task: str | None = None,
        **options: Unpack[PredictOptions],
    ) -> Predictions:
        """Name the class of each box: left, top, right and bottom, as shares of the image."""
        file = to_bytes(image)
        samples = [Sample(file, box=each) for each in boxes]
        return Predictions.of_boxes(self.predict(samples, top_k, task, **options))

    def embed(self, images: ImageLike | Iterable[ImageLike]) -> NDArray[np.float32]:
        """An image's features, of unit length, or a row of them for each of any number."""
        versions = set[str]()

        def post(items: list[Item]) -> list[NDArray[np.float32]]:
            replies = [
                Embeddings.model_validate(self._call("POST", "/embed", body))
                for body in bodies_of(items)
            ]
            versions.update(each.model_version for each in replies)
            if len(versions) > 1:
                raise ConflictError(
                    "The model's weights changed midway, so the features cannot be compared. "
                    "Pin the model, and call this again."
                )
            return [np.array(it, np.float32) for each in replies for it in each.embeddings]

        if isinstance(images, Sample) or is_one_image(images):
            return post([image_item(images)])[0]
        return np.array(
            in_batches(post, map(image_item, cast(Iterable[ImageLike], images))), np.float32
        )
