"""Keeps a copy of the teacher's features, as far as their samples are still stored."""

import torch
from torch import Tensor

from dualnet.files.state_file import from_raw
from dualnet.runtime.interval import Interval
from dualnet.schemas.messages import Seen
from dualnet.stores.teacher import TeacherStore

POLL_SECONDS = 2


class TeacherFeed:
    def __init__(self, store: TeacherStore) -> None:
        self._store, self._polling = store, Interval(POLL_SECONDS)
        self._teacher = store.teacher()
        self._edition: object = None
        self._features: dict[Seen, Tensor] = {}
        self.refresh()

    def __call__(self) -> dict[Seen, Tensor]:
        """The same object, for as long as nothing has changed."""
        return self.refresh() if self._polling.due() else self._features

    def refresh(self) -> dict[Seen, Tensor]:
        """Any thread may call it. If two cross, the next call makes up for the slower one."""
        store, known = self._store, self._features
        edition = store.teacher(), store.count(), store.edition(), len(known)
        if edition != self._edition:
            self._features = known = self._read(known)
            self._edition = *edition[:3], len(known)
        return known

    def _read(self, known: dict[Seen, Tensor]) -> dict[Seen, Tensor]:
        seen = self._store.still_stored(self._store.seen())
        new = self._store.get(list(seen - known.keys()))
        if (teacher := self._store.teacher()) != self._teacher:
            self._teacher = teacher
            return self._read({})
        return {at: known[at] for at in seen & known.keys()} | {
            at: from_raw(each, torch.half) for at, each in new.items()
        }
