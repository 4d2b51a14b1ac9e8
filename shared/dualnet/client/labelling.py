"""The client's calls about stored samples, their labels, and classes."""

import json
import uuid
from collections.abc import Iterable, Iterator
from datetime import datetime
from types import EllipsisType

from dualnet.client.batches import Item
from dualnet.client.calls import Calls, Label
from dualnet.client.http import exact_span, segment, span
from dualnet.client.inputs import to_label
from dualnet.errors import InputError
from dualnet.names import Metadata
from dualnet.schemas import (
    Audit,
    Classes,
    Groups,
    LabelCount,
    Neighbours,
    Relabeled,
    Review,
    SamplePage,
    StoredSample,
    Suspect,
    Suspects,
)

Tags = list[str] | list[int] | tuple[Label, ...] | set[str]


class LabellingCalls(Calls):
    def label(self, id: str, label: Label | Tags | None) -> StoredSample:
        """Label a stored sample, or correct it. None leaves it unlabelled. A list gives tags."""
        body = _named("label", label) | {"change": uuid.uuid4().hex}  # A retry then counts once.
        reply = self._change("PUT", f"/samples/{segment(id)}/label", body)
        return StoredSample.model_validate(reply)

    def label_all(
        self,
        ids: Iterable[str],
        label: Label | Tags | None,
        *,
        by: str | None = None,
        if_label: Label | Tags | EllipsisType | None = ...,
    ) -> Relabeled:
        """Label stored samples in one change, which `undo` reverses. `by` goes in their history.

        With `if_label`, a sample is refused unless it still has that label, or with None no label.
        """
        if isinstance(ids, str):
            raise InputError("Give a list of ids. For one sample, there is `label`.")
        body = {"ids": list(ids), "by": by, "change": uuid.uuid4().hex} | _named("label", label)
        if if_label is not ...:
            body |= _named("if_label", if_label)
        return Relabeled.model_validate(self._change("PUT", "/labels", body))

    def undo(self, change: str) -> Relabeled:
        """Reverse a change of the last day, on the samples that nobody has changed since."""
        return Relabeled.model_validate(self._change("POST", f"/changes/{segment(change)}/undo"))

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
        return int(
            self._change("DELETE", "/labels", **query, **exact_span(since, until))["changed"]
        )

    def count_labels(
        self, since: datetime | None = None, until: datetime | None = None
    ) -> LabelCount:
        return LabelCount.model_validate(self._call("GET", "/labels", **exact_span(since, until)))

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

    def audit(self, limit: int = 20) -> Audit:
        """Unlabelled samples at random. Label all of them, and those labels measure the model."""
        return Audit.model_validate(self._call("GET", "/review/audit", limit=limit))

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


def _named(field: str, label: Label | Tags | None) -> Item:
    if isinstance(label, list | tuple | set):
        return {f"{field}s": list(map(to_label, label))}
    return {field: to_label(label)}
