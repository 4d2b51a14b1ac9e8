"""A client of the HTTP API."""

import json
import logging
import uuid
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from types import EllipsisType
from typing import IO, Any, Self, cast, overload

import numpy as np
from numpy.typing import NDArray

from dualnet.client.batches import TOO_LARGE, Item, in_batches
from dualnet.client.cameras import CameraCalls, HistoryCalls
from dualnet.client.http import Connection, segment, span
from dualnet.client.inputs import ImageLike, Sample, is_one_image, to_label
from dualnet.client.items import image_item, sample_item, with_labels
from dualnet.client.own_writes import OwnWrites
from dualnet.client.projects import ProjectCalls
from dualnet.client.waiting import wait_until_settled
from dualnet.errors import ConflictError, InputError, ServiceError
from dualnet.names import Metadata
from dualnet.schemas import (
    Classes,
    Embeddings,
    Groups,
    Inspection,
    LabelCount,
    Neighbours,
    Prediction,
    Predictions,
    Quality,
    Receipt,
    Relabeled,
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

log = logging.getLogger(__name__)

Label = str | int


class Client:
    """Calls retry for `patience` seconds when the service is busy, or has answered and is gone.

    A retry never counts twice. A prediction reflects all the changes that this client has made.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        api_key: str | None = None,
        patience: float = 120,
        *,
        project: str | None = None,
    ) -> None:
        self._connection = Connection(url, api_key, patience, project)
        self._call, self.url = self._connection.call, self._connection.url
        self._writes = OwnWrites(self._connection)
        self.projects = ProjectCalls(self._connection)
        self.cameras = CameraCalls(self._connection)
        self.history = HistoryCalls(self._connection)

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
        name: str | None = None,
        metadata: Metadata | None = None,
        by: str | None = None,
        overrule: bool = False,
    ) -> Receipt:
        """Stream an image or any number, with no label, one for all, or one for each.

        A lone image that is rejected raises. Among several, its result says why.
        `by` goes in their history. With `overrule`, a label counts even if it was corrected since.
        """
        query = {"by": by, "overrule": overrule}
        return self._post(
            "/stream", query, images, label, id=id, task=task, name=name, metadata=metadata
        )

    def add_tests(
        self,
        images: ImageLike | Sample | Iterable[ImageLike | Sample],
        label: Label | Iterable[Label] | None = None,
        *,
        task: str | None = None,
    ) -> Receipt:
        """Add labelled images to the test set, which scores versions and is never trained on."""
        return self._post("/test-set", {}, images, label, task=task)

    def test_classes(self) -> dict[str, int]:
        return Classes.model_validate(self._call("GET", "/test-set")).classes

    def clear_tests(self) -> int:
        return int(self._call("DELETE", "/test-set")["changed"])

    def _change(self, *request: Any, **query: Any) -> Any:
        with self._writes.changing():
            return self._call(*request, **query)

    def _remove(self, *request: Any, **query: Any) -> int:
        with self._writes.changing():
            return self._connection.remove(*request, **query)

    def _post(self, path: str, query: Item, images: Any, label: Any, **fields: Any) -> Receipt:
        dropped: list[int | None] = []

        def post(items: list[Item]) -> list[Result]:
            try:
                reply = self._call("POST", path, {"samples": items}, also_if="results", **query)
            except ServiceError as error:
                if error.status != TOO_LARGE or len(items) > 1:
                    raise
                return [Result(id=None, status="rejected", error=str(error))]
            if any("label" in item for item in items):
                self._writes.note()
            dropped.append((receipt := Receipt.model_validate(reply)).dropped)
            return receipt.results

        is_lone = isinstance(images, Sample) or is_one_image(images)
        if fields.get("id") is not None and not is_lone:
            raise InputError("One id cannot name several images. Give each a Sample of its own.")
        pairs = with_labels([images] if is_lone else images, label)
        results = in_batches(post, (sample_item(it, label=its, **fields) for it, its in pairs))
        if is_lone and results[0].error:
            raise ServiceError(results[0].error, 422)
        counts = [each for each in dropped if each is not None]
        accepted = sum(each.status == "accepted" for each in results)
        return Receipt(accepted=accepted, results=results, dropped=sum(counts) if counts else None)

    @overload
    def predict(  # type: ignore[overload-overlap]
        self,
        images: ImageLike,
        top_k: int = 5,
        task: str | None = None,
        *,
        explain: bool = False,
        store: bool = False,
        version: str | None = None,
        heatmap: bool = False,
        source: str | None = None,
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
        version: str | None = None,
        heatmap: bool = False,
        source: str | None = None,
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
    ) -> Prediction | list[Prediction]:
        """Name the class of an image, or of each of any number.

        `explain` adds the most similar labelled samples. `store` also streams them, unlabelled,
        and keeps the answers in `history`, under `source` if that names a camera.
        `version` asks a kept version in place of the served one. `heatmap` adds an inspector's map.
        """

        def post(items: list[Item]) -> list[Prediction]:
            body = {"images": [item["image"] for item in items]}
            options = {"top_k": top_k, "task": task, "explain": explain, "store": store}
            options |= {"version": version, "heatmap": heatmap, "source": source}

            def ask() -> list[Prediction]:
                reply = self._call("POST", "/predict", body, "", **options)
                return Predictions.model_validate(reply).predictions

            return self._writes.reflected_by(ask, may_repeat=not store)

        if is_one_image(images):
            return post([image_item(images)])[0]
        return in_batches(post, map(image_item, images))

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
            return post([image_item(images)])[0]
        return np.array(
            in_batches(post, map(image_item, cast(Iterable[ImageLike], images))), np.float32
        )

    def label(self, id: str, label: Label | None) -> StoredSample:
        """Label a stored sample, or correct it. None leaves it unlabelled."""
        body = {"label": to_label(label), "change": uuid.uuid4().hex}  # A retry then counts once.
        reply = self._change("PUT", f"/samples/{segment(id)}/label", body)
        return StoredSample.model_validate(reply)

    def label_all(
        self,
        ids: Iterable[str],
        label: Label | None,
        *,
        by: str | None = None,
        if_label: Label | EllipsisType | None = ...,
    ) -> Relabeled:
        """Label stored samples in one change, which `undo` reverses. `by` goes in their history.

        With `if_label`, a sample is refused unless it still has that label, or with None no label.
        """
        if isinstance(ids, str):
            raise InputError("Give a list of ids. For one sample, there is `label`.")
        body = {"ids": list(ids), "label": to_label(label), "by": by, "change": uuid.uuid4().hex}
        if if_label is not ...:
            body["if_label"] = to_label(if_label)
        return Relabeled.model_validate(self._change("PUT", "/labels", body))

    def undo(self, change: str) -> Relabeled:
        """Reverse a change of the last day, on the samples that nobody has changed since."""
        return Relabeled.model_validate(self._change("POST", f"/changes/{segment(change)}/undo"))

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
        wait_until_settled(self.status, advance, warn)

    def sample(self, id: str) -> StoredSample:
        return StoredSample.model_validate(self._call("GET", f"/samples/{segment(id)}"))

    def image(self, id: str) -> bytes:
        """A small copy of it: upright, in PNG or JPEG."""
        return self._connection.read(f"/samples/{segment(id)}/image")

    def original(self, id: str) -> bytes:
        """The bytes that were sent, or the small copy if only that was kept."""
        return self._connection.read(f"/samples/{segment(id)}/original")

    def samples(
        self,
        label: Label | None = None,
        *,
        unlabeled: bool = False,
        oldest_first: bool = False,
        images: bool = False,
        name: str | None = None,
        metadata: Metadata | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[StoredSample]:
        """All that are stored, or those that match, a page at a time. Times are of arrival."""
        query: Item = {"unlabeled": unlabeled, "oldest_first": oldest_first, "images": images}
        query |= {"name": name, "metadata": json.dumps(metadata) if metadata else None}
        query |= span(since, until)
        while True:
            page = SamplePage.model_validate(self._call("GET", "/samples", label=label, **query))
            yield from page.samples
            if page.next is None:
                return
            query["cursor"] = page.next

    def delete(self, id: str) -> None:
        self._remove("DELETE", f"/samples/{segment(id)}")

    def take_back(
        self,
        since: datetime | None = None,
        until: datetime | None = None,
        *,
        restore: bool = False,
        dry_run: bool = False,
        change: str | None = None,
    ) -> int:
        """Take back the labels of a span of time, and count them. A time with no zone is local.

        `change` is a new name, such as a UUID, for `undo`.
        """
        query: Item = {"restore": restore, "dry_run": dry_run, "change": change}
        return int(self._change("DELETE", "/labels", **query, **span(since, until))["changed"])

    def count_labels(
        self, since: datetime | None = None, until: datetime | None = None
    ) -> LabelCount:
        return LabelCount.model_validate(self._call("GET", "/labels", **span(since, until)))

    def classes(self) -> dict[str, int]:
        return Classes.model_validate(self._call("GET", "/classes")).classes

    def rename_class(self, name: Label, new_name: Label, *, change: str | None = None) -> int:
        """If the new name is taken, the two classes are merged. `change` names that for `undo`."""
        return self._remove(
            "PATCH",
            f"/classes/{segment(name)}",
            {"name": to_label(new_name), "change": change or uuid.uuid4().hex},
        )

    def delete_class(self, name: Label, *, keep_images: bool = False) -> int:
        return self._remove("DELETE", f"/classes/{segment(name)}", keep_images=keep_images)

    def review(self, limit: int = 20, wait: float = 2) -> Review:
        """The unlabelled samples most worth labelling."""
        return Review.model_validate(self._call("GET", "/review", limit=limit, wait=wait))

    def groups(self, limit: int = 50) -> Groups:
        """The unlabelled samples in groups that look alike."""
        return Groups.model_validate(self._call("GET", "/groups", limit=limit))

    def confident(self, min_confidence: float = 0.9) -> Groups:
        """The unlabelled samples that the model is sure of, by class."""
        reply = self._call("GET", "/review/confident", min_confidence=min_confidence)
        return Groups.model_validate(reply)

    def similar(self, id: str, limit: int = 20, *, unlabeled: bool = False) -> Neighbours:
        """The stored samples that look most like this one."""
        path = f"/samples/{segment(id)}/similar"
        return Neighbours.model_validate(self._call("GET", path, limit=limit, unlabeled=unlabeled))

    def suspects(self, limit: int = 20) -> list[Suspect]:
        """The labelled samples most likely to be mislabelled."""
        return Suspects.model_validate(self._call("GET", "/review/suspects", limit=limit)).samples

    def quality(self, task: str | None = None) -> Quality:
        return Quality.model_validate(self._call("GET", "/quality", task=task))

    def inspection(self) -> Inspection:
        """The scores of the good and the defective samples, each left out in turn."""
        return Inspection.model_validate(self._call("GET", "/inspection"))

    def versions(self) -> Versions:
        return Versions.model_validate(self._call("GET", "/versions"))

    def pin(self, version: str = "current") -> Versions:
        """Fix the predictions, while learning goes on."""
        return Versions.model_validate(self._call("POST", f"/versions/{segment(version)}/pin"))

    def unpin(self) -> Versions:
        return Versions.model_validate(self._change("DELETE", "/versions/pin"))

    def rollback(self, version: str) -> Versions:
        """Go back to a version's weights, with today's labels."""
        return Versions.model_validate(self._call("POST", f"/versions/{segment(version)}/rollback"))

    def reset(self) -> Versions:
        """Drop all trained weights and versions, and learn again from the stored samples."""
        return Versions.model_validate(self._change("POST", "/reset"))

    def pause(self) -> None:
        """Stop the slow learner until `resume`."""
        self._call("POST", "/slow/pause")

    def resume(self) -> None:
        self._call("POST", "/slow/resume")

    def settings(self) -> dict[str, Any]:
        return dict(self._call("GET", "/settings"))

    def change_settings(self, **changes: Any) -> dict[str, Any]:
        """They outlast a restart. None brings the service's value back."""
        return dict(self._call("PATCH", "/settings", changes))

    def backup(self, file: IO[bytes]) -> None:
        """Write the zip that `dualnet restore` reads."""
        self._connection.download("POST", "/backup", file)

    def download_model(self, file: IO[bytes]) -> None:
        """Write the zip that `dualnet export model` converts."""
        self._connection.download("GET", "/model", file)
