"""Where the stream's tasks end, for an update rule that keeps them without replay."""

import heapq
import zlib
from collections.abc import Container, Iterable
from typing import Any

from dualnet.memory import Example
from dualnet.recipe import Recipe

WITNESSES = 256
"""Samples of a task that its importance is measured on."""


class OpenTask:
    """The task that is being learned. Under the plain rule, it is the whole stream."""

    def __init__(self, recipe: Recipe) -> None:
        self.witnesses: list[Example] = []
        self._name: str | None = None
        self._learned = 0
        self._can_end, self._longest = recipe.update_rule != "plain", recipe.task_samples

    def next_in_line(self, waiting: Iterable[Example]) -> Iterable[Example]:
        """A batch is of one task, that of the sample that has waited longest."""
        if not self._can_end or not (waiting := list(waiting)):
            return waiting
        return [each for each in waiting if each.given_task == waiting[0].given_task]

    def ends_before(self, batch: list[Example]) -> bool:
        if not (batch and self._learned):
            return False
        is_full = self._name is None and self._learned >= self._longest
        return is_full or batch[0].given_task != self._name

    def note(self, batch: list[Example]) -> None:
        """The lowest hashes are a fair draw that a restart repeats."""
        if self._can_end and batch:
            self._name = batch[0].given_task
            self._learned += sum(each.turn < 1 for each in batch)
            by_id = {each.id: each for each in self.witnesses + batch}
            self.witnesses = heapq.nsmallest(WITNESSES, by_id.values(), key=_hash)

    def close(self) -> None:
        self.witnesses, self._learned = [], 0

    def forget(self, ids: Container[str]) -> None:
        self.witnesses = [each for each in self.witnesses if each.id not in ids]

    def state(self, waiting: Iterable[Example]) -> dict[str, Any]:
        return {
            "name": self._name,
            "learned": self._learned,
            "witnesses": [each.fields() for each in self.witnesses],
            "waiting": [each.given_task for each in waiting],
        }

    def restore(self, state: dict[str, Any], waiting: Iterable[Example]) -> None:
        for example, task in zip(waiting, state["waiting"], strict=True):
            example.given_task = task
        if self._can_end:
            self._name, self._learned = state["name"], state["learned"]
            self.witnesses = [Example(*fields) for fields in state["witnesses"]]


def _hash(example: Example) -> int:
    return zlib.crc32(example.id.encode())
