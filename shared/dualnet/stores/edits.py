"""Changes to the durable store. Each write is atomic, with the event that announces it."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from dualnet.stores.layout import Bounds, ProjectRedis, run_script

PART = 1000

Outcome = Literal[
    "accepted",
    "founded",
    "duplicate",
    "outdated",
    "conflict",
    "full",
    "too many classes",
    "absent",
    "tested",
    "trained",
    "tests full",
]
"""The first sample of a class has founded it. An outdated label has been corrected since.

A tested image is in the test set, so it cannot be a sample. With a trained one, it is the reverse.
"""


class Incoming(NamedTuple):
    id: str
    digest: str
    """Of the image as it was posted."""
    image: bytes
    label: str | None = None
    task: str | None = None
    sha1: str = ""
    """Of the image as it was posted too, for Redis to compare with the one that it holds."""
    name: str | None = None
    metadata: str | None = None
    """As JSON."""


class Edits:
    """Those that return a number return that of the samples which they touched."""

    def __init__(self, redis: ProjectRedis, bounds: Bounds) -> None:
        self._redis, self._keys, self._bounds = redis, redis.layout, bounds
        self.last_event = 0
        """The newest that there was after any of these edits."""

    def add(self, samples: Sequence[Incoming]) -> list[Outcome]:
        values = [value or "" for sample in samples for value in sample]
        return [each.decode() for each in self._run("add", self._bounds.unlabeled, *values)]

    def label(self, id: str, label: str | None) -> Outcome:
        """Giving a sample the label that it has confirms that one."""
        outcome: Outcome = self._run("label", id, label or "").decode()
        return outcome

    def delete(self, id: str) -> int:
        return int(self._run("delete", id))

    def rename(self, old: str, new: str) -> int:
        if old == new:
            return self._redis.zcard(self._keys.members + old)
        return self._run_in_parts("rename", old, new)

    def delete_class(self, name: str, keep_images: bool) -> int:
        return self._run_in_parts("delete_class", name, int(keep_images))

    def take_back(self, since: float, until: float, restore: bool) -> int:
        return self._run_in_parts("take_back", since, until, int(restore))

    def _run_in_parts(self, script: str, *arguments: Any) -> int:
        """Redis serves nobody else during a script. If one part fails, a repeat does the rest."""
        total = 0
        while (count := int(self._run(script, PART, *arguments))) == PART:
            total += count
        return total + count

    def _run(self, script: str, *arguments: Any) -> Any:
        result, event = run_script(self._redis, script, self._bounds, *arguments)
        self.last_event = max(self.last_event, event)
        return result
