"""Browsing and correcting samples, labels and classes. Each call waits for Redis."""

import base64
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from dualnet.errors import ConflictError, InputError, NotFoundError
from dualnet.names import look_alikes
from dualnet.schemas import (
    LabelCount,
    Refused,
    Relabeled,
    Renamed,
    SamplePage,
    StoredClass,
    StoredSample,
)
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.edits import Edits, Intent, Outcome
from dualnet.stores.fixed_tests import FixedTests
from dualnet.stores.images import ImageStore
from dualnet.tags import shown, tags_in
from dualnet_gateway.service.ingest import Ingest


class Samples:
    """Those that return a number return that of the samples which they changed."""

    def __init__(
        self,
        images: ImageStore,
        catalogue: Catalogue,
        edits: Edits,
        tests: FixedTests,
        ingest: Ingest,
    ) -> None:
        self._images, self._catalogue, self._edits, self._ingest = images, catalogue, edits, ingest
        self._tests = tests

    def page(self, label: str | None, unlabeled: bool, images: bool, **options: Any) -> SamplePage:
        if label and unlabeled:
            raise InputError("Ask for a label or for the unlabelled samples, not both.")
        page = self._catalogue.page(label=label, unlabeled=unlabeled, **options)
        if label and not page.samples and label not in self.classes():
            raise _no_class(label)
        for each in page.samples if images else ():
            each.image = base64.b64encode(self._images.shown(each.id)).decode() or None
        return page

    def describe(self, id: str) -> StoredSample:
        if not (found := self._catalogue.describe([id])):
            raise _no_sample(id)
        return found[0]

    def image(self, id: str, whole: bool, large: bool) -> bytes:
        if large:
            return self._images.large_copy(self.original(id) if whole else self.to_predict(id))
        return self._images.shown(id, whole) or self.original(id)

    def original(self, id: str) -> bytes:
        return self._present(id, self._images.original(id))

    def to_predict(self, id: str) -> bytes:
        return self._present(id, self._images.files([id])[0])

    def _present(self, id: str, file: bytes) -> bytes:
        if not file:
            self.describe(id)
            raise NotFoundError(f"The file of {id!r} is gone from the data folder. Send it again.")
        return file

    def label(self, id: str, label: str | None, intent: Intent) -> StoredSample:
        self._account(self._label_all([id], label, intent), label)
        return self.describe(id)

    def label_all(self, ids: Sequence[str], label: str | None, intent: Intent) -> Relabeled:
        intent = intent._replace(change=intent.change or uuid.uuid4().hex)
        done = self._account(outcomes := self._label_all(ids, label, intent), label)
        done.change = intent.change
        if label and "founded" in outcomes.values():
            done.warning = look_alikes(self.classes()).get(label)
        return done

    def _label_all(
        self, ids: Sequence[str], label: str | None, intent: Intent
    ) -> dict[str, Outcome]:
        return self._edits.label_all(ids, label, self._ingest.allowing_new_sets(intent, [label]))

    def decline(self, ids: Sequence[str], declined: bool) -> int:
        self._edits.decline(ids, declined)
        return len(ids)

    def undo(self, change: str) -> Relabeled:
        if not (outcomes := self._edits.undo(change)):
            raise NotFoundError(f"No change of the last day has the name {change!r}.")
        return self._account(outcomes)

    def delete(self, id: str, if_label: str | None) -> int:
        outcome = self._edits.delete_if(id, if_label)
        self._images.collect()
        return self._account({id: outcome}).changed

    def count_labels(self, since: float, until: float) -> LabelCount:
        count, last = self._catalogue.count_labels(since, until)
        return LabelCount(count=count, until=last, by=self._catalogue.givers(since, until))

    def take_back(self, since: float, until: float, restore: bool, intent: Intent) -> int:
        return self._edits.take_back(since, until, restore, intent)

    def find_class(self, name: str) -> StoredClass:
        if not (now := self._catalogue.name_now(name)):
            raise _no_class(name)
        return StoredClass(name=now, size=self._catalogue.size_of(now))

    def classes(self) -> dict[str, int]:
        return self._catalogue.classes()

    def rename_class(self, name: str, new: str, change: str | None) -> Renamed:
        """A plain rename needs no journal, as another rename reverses it."""
        is_merge = new != name and self._catalogue.size_of(new) > 0
        change = change or uuid.uuid4().hex if is_merge else None
        labels = self._catalogue.labels_with(name)
        if not (count := sum(self._edits.rename(name, new, change, it) for it in labels)):
            raise _no_class(name)
        return Renamed(changed=count, change=change)

    def delete_class(self, name: str, keep_images: bool) -> int:
        """An image that has other tags only loses this one."""
        count = sum(
            self._edits.rename(name, "", within=label)
            if tags_in(label)[1:]
            else self._edits.delete_class(label, keep_images)
            for label in self._catalogue.labels_with(name)
        )
        self._images.collect()
        if not count:
            raise _no_class(name)
        return count

    def clear_tests(self) -> int:
        count = self._tests.clear()
        self._images.collect()
        return count

    def _account(self, outcomes: Mapping[str, Outcome], label: str | None = None) -> Relabeled:
        """It raises if every sample was refused."""
        stale = self._catalogue.describe([id for id, it in outcomes.items() if it == "stale"])
        errors = {each.id: _changed_since(each) for each in stale}
        gone = self._class_is_gone(label) if label and "class gone" in outcomes.values() else ""
        refused = []
        for id, outcome in outcomes.items():
            match outcome:
                case "absent" | "stale":
                    error = errors.get(id) or str(_no_sample(id))
                case "class gone":
                    error = gone
                case "reused":
                    error = "Another change has this name. Give each change a name of its own."
                case _:
                    error = self._ingest.refusal(id, outcome) or ""
            if error:
                refused.append(Refused(id=id, error=error))
        if len(refused) == len(outcomes):
            lead = "Every sample was refused. The first: " if len(refused) > 1 else ""
            kind = NotFoundError if set(outcomes.values()) == {"absent"} else ConflictError
            raise kind(lead + refused[0].error)
        return Relabeled(changed=len(outcomes) - len(refused), refused=refused)

    def _class_is_gone(self, label: str) -> str:
        label = next((it for it in tags_in(label) if not self._catalogue.size_of(it)), label)
        if now := self._catalogue.name_now(label):
            return f"The class {label!r} is now called {now!r}."
        return f"There is no class {shown(label)!r} any more."


def _changed_since(sample: StoredSample) -> str:
    last = sample.history[-1] if sample.history else None
    what = f"the label {sample.label!r}" if sample.label else "no label"
    what = "no tags" if sample.labels == [] else what
    who = f" from {last.by}" if last and last.by and sample.label else ""
    return f"{sample.name or 'The sample'} was changed meanwhile, and now has {what}{who}."


def _no_sample(id: str) -> NotFoundError:
    return NotFoundError(f"No stored sample has the id {id!r}.")


def _no_class(name: str) -> NotFoundError:
    return NotFoundError(f"No class has the name {name!r}.")
