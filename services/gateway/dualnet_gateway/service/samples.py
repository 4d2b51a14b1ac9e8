"""Browsing and correcting samples, labels and classes. Each call waits for Redis."""

from typing import Any

from dualnet.errors import ConflictError, InputError, NotFoundError
from dualnet.schemas import SamplePage, StoredSample
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.edits import Edits
from dualnet.stores.samples import SampleStore
from dualnet_gateway.service.ingest import Ingest


class Samples:
    """Those that return a number return that of the samples which they changed."""

    def __init__(
        self, store: SampleStore, catalogue: Catalogue, edits: Edits, ingest: Ingest
    ) -> None:
        self._store, self._catalogue, self._edits, self._ingest = store, catalogue, edits, ingest

    def page(self, label: str | None, unlabeled: bool, **options: Any) -> SamplePage:
        if label and unlabeled:
            raise InputError("Ask for a label or for the unlabelled samples, not both.")
        page = self._catalogue.page(label=label, unlabeled=unlabeled, **options)
        if label and not page.samples and label not in self.classes():
            raise _no_class(label)
        return page

    def describe(self, id: str) -> StoredSample:
        if not (found := self._catalogue.describe([id])):
            raise _no_sample(id)
        return found[0]

    def image(self, id: str) -> bytes:
        if not (image := self._store.images([id])[0]):
            raise _no_sample(id)
        return image

    def label(self, id: str, label: str | None) -> StoredSample:
        if refusal := self._ingest.refusal(id, self._edits.label(id, label)):
            raise ConflictError(refusal)
        return self.describe(id)

    def delete(self, id: str) -> int:
        if not (count := self._edits.delete(id)):
            raise _no_sample(id)
        return count

    def take_back(self, since: float, until: float, restore: bool, dry_run: bool) -> int:
        if dry_run:
            return self._catalogue.count_labels(since, until)
        return self._edits.take_back(since, until, restore)

    def classes(self) -> dict[str, int]:
        return self._catalogue.classes()

    def rename_class(self, name: str, new: str) -> int:
        if not (count := self._edits.rename(name, new)):
            raise _no_class(name)
        return count

    def delete_class(self, name: str, keep_images: bool) -> int:
        if not (count := self._edits.delete_class(name, keep_images)):
            raise _no_class(name)
        return count


def _no_sample(id: str) -> NotFoundError:
    return NotFoundError(f"No stored sample has the id {id!r}.")


def _no_class(name: str) -> NotFoundError:
    return NotFoundError(f"No class has the name {name!r}.")
