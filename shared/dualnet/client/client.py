"""A client of the HTTP API."""

import logging
from collections.abc import Callable, Iterable
from typing import Any, Self

from dualnet.client.asking import AskingCalls
from dualnet.client.batches import TOO_LARGE, Item, in_batches
from dualnet.client.calls import Label
from dualnet.client.cameras import CameraCalls, HistoryCalls
from dualnet.client.http import Connection
from dualnet.client.inputs import ImageLike, Sample, is_one_image, to_tags
from dualnet.client.items import sample_item, with_labels, without_repeats
from dualnet.client.labelling import LabellingCalls
from dualnet.client.projects import ProjectCalls
from dualnet.client.steering import SteeringCalls
from dualnet.client.waiting import wait_until_settled
from dualnet.errors import InputError, ServiceError
from dualnet.names import Metadata
from dualnet.schemas import (
    Classes,
    Receipt,
    Result,
    Status,
)

DEFAULT_URL = "http://127.0.0.1:8000"

log = logging.getLogger(__name__)


class Client(AskingCalls, LabellingCalls, SteeringCalls):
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
        super().__init__(Connection(url, api_key, patience, project))
        self.url = self._connection.url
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
        label: Label | Iterable[Label | Iterable[str] | None] | None = None,
        *,
        id: str | None = None,
        task: str | None = None,
        name: str | None = None,
        metadata: Metadata | None = None,
        by: str | None = None,
        overrule: bool = False,
    ) -> Receipt:
        """Stream an image or any number, with no label, one for all, or one for each.

        With tags, a label is a list of names.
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

    def _post(self, path: str, query: Item, images: Any, label: Any, **fields: Any) -> Receipt:
        dropped: list[int | None] = []

        def post(items: list[Item]) -> list[Result]:
            try:
                body = {"samples": without_repeats(items)}
                reply = self._call("POST", path, body, also_if="results", **query)
            except ServiceError as error:
                if error.status != TOO_LARGE or len(items) > 1:
                    raise
                return [Result(id=None, status="rejected", error=str(error))]
            if any("label" in item or "labels" in item for item in items):
                self._writes.note()
            dropped.append((receipt := Receipt.model_validate(reply)).dropped)
            return receipt.results

        is_lone = isinstance(images, Sample) or is_one_image(images)
        if fields.get("id") is not None and not is_lone:
            raise InputError("One id cannot name several images. Give each a Sample of its own.")
        label = [label] if is_lone and to_tags(label) is not None else label
        pairs = with_labels([images] if is_lone else images, label)
        results = in_batches(post, (sample_item(it, label=its, **fields) for it, its in pairs))
        if is_lone and results[0].error:
            raise ServiceError(results[0].error, 422)
        counts = [each for each in dropped if each is not None]
        accepted = sum(each.status == "accepted" for each in results)
        return Receipt(accepted=accepted, results=results, dropped=sum(counts) if counts else None)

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
