"""Where the stream's tasks end, for an update rule that keeps them without replay."""

import heapq
import zlib
from collections.abc import Container, Iterable
from typing import Any

from dualnet.recipe import Recipe
from dualnet_fast.training.replay import Example

WITNESSES = 256
"""Samples of a task that its importance is measured on."""
COMEBACK = 32
"""Samples in a row after which an earlier task is back. Or two cameras would end one each turn."""
NAMES_KEPT = 100


class OpenTask:
    """The task that is being learned. Under the plain rule, it is the whole stream.

    An example that is `revisited` joins whichever task is open.
    """

    def __init__(self, recipe: Recipe) -> None:
        self.witnesses: list[Example] = []
        self._names: list[str | None] = []
        """The open task's is the last."""
        self._nameless = 0
        """Its samples that have no task, or an earlier one."""
        self._streak = 0
        self._can_end, self._longest = recipe.update_rule != "plain", recipe.task_samples

    def next_in_line(self, waiting: Iterable[Example]) -> Iterable[Example]:
        """A batch is of one task, that of the sample that has waited longest."""
        if not self._can_end:
            return waiting
        waiting = list(waiting)
        name = next((each.given_task for each in waiting if not each.revisited), None)
        return [each for each in waiting if each.revisited or each.given_task == name]

    def ends_before(self, batch: list[Example]) -> bool:
        if not (self._can_end and self.witnesses and (fresh := _fresh(batch))):
            return False
        name = fresh[0].given_task
        if name not in self._names or (name != self._names[-1] and self._streak >= COMEBACK):
            return True
        return self._counts(name) and self._nameless >= self._longest

    def note(self, batch: list[Example]) -> None:
        if not (fresh := _fresh(batch)):
            return
        name = fresh[0].given_task
        if not self.witnesses:
            self._names = [each for each in self._names[-NAMES_KEPT:] if each != name] + [name]
            self._nameless = 0
        self._nameless += len(fresh) * self._counts(name)
        self._streak = 0 if name == self._names[-1] else self._streak + len(fresh)
        # The lowest hashes are a fair draw that a restart repeats.
        self.witnesses = heapq.nsmallest(WITNESSES, self.witnesses + fresh, key=_hash)

    def close(self) -> None:
        self.witnesses = []

    def forget(self, ids: Container[str]) -> None:
        self.witnesses = [each for each in self.witnesses if each.id not in ids]

    def _counts(self, name: str | None) -> bool:
        return name is None or name != self._names[-1]

    def state(self, waiting: Iterable[Example]) -> dict[str, Any]:
        return {
            "names": self._names,
            "nameless": self._nameless,
            "streak": self._streak,
            "witnesses": [each.fields() for each in self.witnesses],
            "waiting": [(each.given_task, each.revisited) for each in waiting],
        }

    def restore(self, state: dict[str, Any], waiting: Iterable[Example]) -> None:
        self._names, self._nameless = state["names"], state["nameless"]
        self._streak = state["streak"]
        self.witnesses = [Example(*fields) for fields in state["witnesses"]]
        for example, fields in zip(waiting, state["waiting"], strict=True):
            example.given_task, example.revisited = fields


def _fresh(batch: list[Example]) -> list[Example]:
    return [each for each in batch if each.progress < 1 and not each.revisited]


def _hash(example: Example) -> int:
    return zlib.crc32(example.id.encode())
