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
        self._store, self._polling = store, Interval(POLL_SECONDS, at_once=True)
        self._teacher = store.teacher()
        self._features = self._read({})

    def __call__(self) -> dict[Seen, Tensor]:
        if self._polling.due():
            self._features = self._read(self._features)
        return self._features

    def _read(self, known: dict[Seen, Tensor]) -> dict[Seen, Tensor]:
        seen = self._store.still_stored(self._store.seen())
        new = self._store.get(list(seen - known.keys()))
        if (teacher := self._store.teacher()) != self._teacher:
            self._teacher = teacher
            return {}
        return {at: known[at] for at in seen & known.keys()} | {
            at: from_raw(each, torch.half) for at, each in new.items()
        }
