"""A client of the HTTP API."""

import base64
import io
import itertools
import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from datetime import datetime
from typing import IO, Any, Self, cast, overload
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from dualnet.client.batches import TOO_LARGE, Item, in_batches
from dualnet.client.http import Connection
from dualnet.client.inputs import ImageLike, Sample, is_one_image, to_bytes
from dualnet.errors import ConflictError, InputError, ServiceError, UnavailableError
from dualnet.schemas import (
    Classes,
    Embeddings,
    Prediction,
    Predictions,
    Quality,
    Receipt,
    Result,
    Review,
    SamplePage,
    Status,
    StoredSample,
    Suspect,
    Suspects,
    Versions,
)

DEFAULT_URL = "http://127.0.0.1:8000"
POLL_SECONDS = 0.1
START_PATIENCE = 10
"""Seconds for which a learner may fail to start before waiting for it is given up."""

log = logging.getLogger(__name__)

Label = str | int


class Client:
    """Calls retry for `patience` seconds when the service is busy, or has answered and is gone.

    A retry never counts twice.
    """

    def __init__(
        self, url: str = DEFAULT_URL, api_key: str | None = None, patience: float = 120
    ) -> None:
        self._connection = Connection(url, api_key, patience)
        self._call, self.url = self._connection.call, self._connection.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def learn(
        self,
        images: ImageLike | Sample | Iterable[ImageLike | Sample],
        label: Label | Iterable[Label | None] | None = None,
        *,
        id: str | None = None,
        task: str | None = None,
    ) -> Receipt:
        """Stream an image or any number, with no label, one for all, or one for each.

        A lone image that is rejected raises. Among several, its result says why.
        """

        def post(items: list[Item]) -> list[Result]:
            try:
                reply = self._call("POST", "/stream", {"samples": items}, also_if="results")
            except ServiceError as error:
                if error.status != TOO_LARGE or len(items) > 1:
                    raise
                return [Result(id=None, status="rejected", error=str(error))]
            return Receipt.model_validate(reply).results

        is_lone = isinstance(images, Sample) or is_one_image(images)
        if id is not None and not is_lone:
            raise InputError("One id cannot name several images. Give each a Sample of its own.")
        samples: Any = [images] if is_lone else images
        items = (_item(image, its, id, task) for image, its in _with_labels(samples, label))
        results = in_batches(post, items)
        if is_lone and results[0].error:
            raise ServiceError(results[0].error, 422)
        return Receipt(accepted=sum(each.status == "accepted" for each in results), results=results)

    @overload
    def predict(  # type: ignore[overload-overlap]
        self,
        images: ImageLike,
        top_k: int = 5,
        task: str | None = None,
        *,
        explain: bool = False,
        store: bool = False,
    ) -> Prediction: ...

    @overload
    def predict(
        self,
        images: Iterable[ImageLike],
        top_k: int = 5,
        task: str | None = None,
        *,
        explain: bool = False,
        store: bool = False,
    ) -> list[Prediction]: ...

    def predict(
        self,
        images: Any,
        top_k: int = 5,
        task: str | None = None,
        *,
        explain: bool = False,
        store: bool = False,
    ) -> Prediction | list[Prediction]:
        """Name the class of an image, or of each of any number.

        `explain` adds the most similar labelled samples. `store` also streams them, unlabelled.
        """

        def post(items: list[Item]) -> list[Prediction]:
            body = {"images": [item["image"] for item in items]}
            reply = self._call(
                "POST", "/predict", body, top_k=top_k, task=task, explain=explain, store=store
            )
            return Predictions.model_validate(reply).predictions

        if is_one_image(images):
            return post([_item(images)])[0]
        return in_batches(post, map(_item, images))

    def embed(self, images: ImageLike | Iterable[ImageLike]) -> NDArray[np.float32]:
        """An image's features, of unit length, or a row of them for each of any number."""
        versions = set()

        def post(items: list[Item]) -> list[NDArray[np.float32]]:
            body = {"images": [item["image"] for item in items]}
            reply = Embeddings.model_validate(self._call("POST", "/embed", body))
            versions.add(reply.model_version)
            if len(versions) > 1:
                raise ConflictError(
                    "The model's weights changed midway, so the features cannot be compared. "
                    "Pin the model, and call this again."
                )
            return list(np.array(reply.embeddings, np.float32))

        if is_one_image(images):
            return post([_item(images)])[0]
        return np.array(in_batches(post, map(_item, cast(Iterable[ImageLike], images))), np.float32)

    def label(self, id: str, label: Label | None) -> StoredSample:
        """Label a stored sample, or correct it. None leaves it unlabelled."""
        reply = self._call("PUT", f"/samples/{_segment(id)}/label", {"label": _text(label)})
        return StoredSample.model_validate(reply)

    def status(self) -> Status:
        return Status.model_validate(self._call("GET", "/status"))

    def wait(
        self,
        advance: Callable[[int], object] = lambda done: None,
        warn: Callable[[str], object] = log.warning,
    ) -> None:
        """Return when the service has settled: answers reflect every change so far.

        `advance` is told how many more changes are done, and `warn` each warning that comes up.
        """
        status, warned, failing_since = self.status(), set[str](), time.monotonic()
        while status.stream.pending or not status.settled:
            for warning in status.warnings:
                if (kind := re.sub(r"\d+", "", warning)) not in warned:  # Counts in it may change.
                    warned.add(kind)
                    warn(warning)
            if not (error := status.fast.start_error):
                failing_since = time.monotonic()
            elif time.monotonic() - failing_since > START_PATIENCE:
                raise UnavailableError(f"The fast learner cannot start. {error}")
            time.sleep(POLL_SECONDS)
            before, status = status, self.status()
            advance(before.stream.pending - status.stream.pending)

    def sample(self, id: str) -> StoredSample:
        return StoredSample.model_validate(self._call("GET", f"/samples/{_segment(id)}"))

    def image(self, id: str) -> bytes:
        """As it is stored: upright and shrunk."""
        file = io.BytesIO()
        self._connection.download("GET", f"/samples/{_segment(id)}/image", file)
        return file.getvalue()

    def samples(
        self,
        label: Label | None = None,
        *,
        unlabeled: bool = False,
        oldest_first: bool = False,
        images: bool = False,
    ) -> Iterator[StoredSample]:
        """All that are stored, or those of a class, a page at a time."""
        query: Item = {"unlabeled": unlabeled, "oldest_first": oldest_first, "images": images}
        while True:
            page = SamplePage.model_validate(self._call("GET", "/samples", label=label, **query))
            yield from page.samples
            if page.next is None:
                return
            query["cursor"] = page.next

    def delete(self, id: str) -> None:
        self._connection.remove("DELETE", f"/samples/{_segment(id)}")

    def take_back(
        self,
        since: datetime | None = None,
        until: datetime | None = None,
        *,
        restore: bool = False,
        dry_run: bool = False,
    ) -> int:
        """Take back the labels of a span of time, and count them. A time with no zone is local."""
        ends = {"since": since, "until": until}
        span: Item = {name: end and end.astimezone().isoformat() for name, end in ends.items()}
        return int(
            self._call("DELETE", "/labels", restore=restore, dry_run=dry_run, **span)["changed"]
        )

    def classes(self) -> dict[str, int]:
        return Classes.model_validate(self._call("GET", "/classes")).classes

    def rename_class(self, name: Label, new_name: Label) -> int:
        """If the new name is taken, the two classes are merged."""
        return self._connection.remove(
            "PATCH", f"/classes/{_segment(name)}", {"name": _text(new_name)}
        )

    def delete_class(self, name: Label, *, keep_images: bool = False) -> int:
        return self._connection.remove(
            "DELETE", f"/classes/{_segment(name)}", keep_images=keep_images
        )

    def review(self, limit: int = 20, wait: float = 2) -> Review:
        """The unlabelled samples most worth labelling."""
        return Review.model_validate(self._call("GET", "/review", limit=limit, wait=wait))

    def suspects(self, limit: int = 20) -> list[Suspect]:
        """The labelled samples most likely to be mislabelled."""
        return Suspects.model_validate(self._call("GET", "/review/suspects", limit=limit)).samples

    def quality(self, task: str | None = None) -> Quality:
        return Quality.model_validate(self._call("GET", "/quality", task=task))

    def versions(self) -> Versions:
        return Versions.model_validate(self._call("GET", "/versions"))

    def pin(self, version: str = "current") -> Versions:
        """Fix the predictions, while learning goes on."""
        return Versions.model_validate(self._call("POST", f"/versions/{_segment(version)}/pin"))

    def unpin(self) -> Versions:
        return Versions.model_validate(self._call("DELETE", "/versions/pin"))

    def rollback(self, version: str) -> Versions:
        """Go back to a version's weights, with today's labels."""
        return Versions.model_validate(
            self._call("POST", f"/versions/{_segment(version)}/rollback")
        )

    def reset(self) -> Versions:
        """Drop all trained weights and versions, and learn again from the stored samples."""
        return Versions.model_validate(self._call("POST", "/reset"))

    def pause(self) -> None:
        """Stop the slow learner until `resume`."""
        self._call("POST", "/slow/pause")

    def resume(self) -> None:
        self._call("POST", "/slow/resume")

    def backup(self, file: IO[bytes]) -> None:
        """Write the zip that `dualnet restore` reads."""
        self._connection.download("POST", "/backup", file)

    def download_model(self, file: IO[bytes]) -> None:
        """Write the zip that `dualnet export model` converts."""
        self._connection.download("GET", "/model", file)


def _with_labels(images: Iterable[Any], labels: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        return zip(images, itertools.repeat(labels))
    if isinstance(images, Sized) and isinstance(labels, Sized) and len(images) != len(labels):
        raise InputError(f"There are {len(images)} images and {len(labels)} labels.")
    return zip(images, labels, strict=True)


def _item(given: Any, label: Any = None, id: str | None = None, task: str | None = None) -> Item:
    """A sample's own fields come before the call's."""
    sample = given if isinstance(given, Sample) else Sample(given)
    return {
        "image": base64.b64encode(to_bytes(sample.image)).decode(),
        "label": _text(label if sample.label is None else sample.label),
        "id": id if sample.id is None else sample.id,
        "task": task if sample.task is None else sample.task,
    }


def _text(label: Any) -> Any:
    """An element of an array or a tensor is no JSON. What is no label, the service refuses."""
    return label.item() if hasattr(label, "item") else label


def _segment(name: Label) -> str:
    """URLs drop a segment of one or two dots, and the service drops outer spaces."""
    return quote(f"{name} " if name in (".", "..") else str(name), safe="")
