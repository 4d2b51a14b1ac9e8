"""Changes to the durable store. Each write is atomic, with the event that announces it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, NamedTuple

from dualnet.stores.layout import Bounds, ProjectRedis, run_script
from dualnet.tags import replaced

PART = 1000
NO_CAMERA = "\n"
"""The source of a stored prediction that names none."""

Outcome = Literal[
    "accepted",
    "founded",
    "duplicate",
    "outdated",
    "conflict",
    "full",
    "too many samples",
    "too many classes",
    "absent",
    "tested",
    "trained",
    "tests full",
    "stale",
    "class gone",
    "reused",
]
"""The first sample of a class has founded it. An outdated label has been corrected since.

A tested image is in the test set, so it cannot be a sample. With a trained one, it is the reverse.
A stale sample is not as its editor saw it. A reused name is that of a change with another label.
"""


class Incoming(NamedTuple):
    id: str
    digest: str
    """Of the image as it was posted."""
    file: str
    """The digest of what is kept of it."""
    label: str | None = None
    task: str | None = None
    source: str | None = None
    """The camera that it is a frame of, or `NO_CAMERA`. Frames roll over."""
    name: str | None = None
    metadata: str | None = None
    """As JSON, like `box`."""
    box: str | None = None


class Intent(NamedTuple):
    """Who makes a change, and what they saw."""

    by: str | None = None
    change: str | None = None
    """With a name, the change is safe to repeat and can be undone."""
    if_label: str | None = None
    """The label that a sample must still have. An empty one stands for none."""
    if_class_exists: bool = False


OUTRIGHT = Intent()


class Added(NamedTuple):
    outcomes: list[Outcome]
    dropped: int = 0
    """Older samples that went, for the bound on those that never had a label."""


class Edits:
    """Those that return a number return that of the samples which they touched."""

    def __init__(
        self,
        redis: ProjectRedis,
        bounds: Bounds,
        in_parts: Callable[[], AbstractContextManager[None]] = nullcontext,
        note_event: Callable[[int], object] = lambda event: None,
    ) -> None:
        """`in_parts` is held around a change of several parts, and `note_event` told of each."""
        self._redis: Any = redis
        self._keys, self._bounds = redis.layout, bounds
        self._in_parts, self._note_event = in_parts, note_event

    def add(
        self, samples: Sequence[Incoming], intent: Intent = OUTRIGHT, overrule: bool = False
    ) -> Added:
        bounds = self._bounds.samples, self._bounds.unlabeled, self._bounds.frames
        values = [value or "" for sample in samples for value in sample]
        terms = intent.by or "", int(overrule), int(intent.if_class_exists)
        dropped, outcomes = self._run("add", *bounds, *terms, *values)
        return Added([each.decode() for each in outcomes], dropped)

    def label(self, id: str, label: str | None) -> Outcome:
        return self.label_all([id], label)[id]

    def label_all(
        self, ids: Sequence[str], label: str | None, intent: Intent = OUTRIGHT
    ) -> dict[str, Outcome]:
        """Giving a sample the label that it has confirms that one."""
        conditions = int(intent.if_class_exists), *_expected(intent.if_label)
        arguments = label or "", intent.by or "", *self._journal(intent.change), *conditions
        return self._run_on(ids, "label", *arguments)

    def undo(self, change: str) -> dict[str, Outcome]:
        """Empty if the change is unknown or too old."""
        journal, _ = self._journal(change)
        ids = [id.decode() for id in self._redis.hkeys(journal)]
        outcomes = self._run_on(ids, "undo", journal, change)
        return {id: each for id, each in outcomes.items() if str(each) != "test"}

    def decline(self, ids: Sequence[str], declined: bool) -> None:
        for start in range(0, len(ids), PART):
            self._run("decline", int(declined), *ids[start : start + PART])

    def delete(self, id: str) -> int:
        return int(self.delete_if(id, None) == "accepted")

    def delete_if(self, id: str, label: str | None) -> Outcome:
        """The label is as an intent's `if_label`."""
        outcome: Outcome = self._run("delete", id, *_expected(label)).decode()
        return outcome

    def rename(self, old: str, new: str, change: str | None = None, within: str = "") -> int:
        """With a change's name, it can be undone.

        A tag is renamed `within` one set of tags at a time, and an empty new name takes it away.
        """
        label = within or old
        if old == new:
            return int(self._redis.zcard(self._keys.members + label))
        labels = label, replaced(label, old, new)
        return self._run_in_parts("rename", *labels, *self._journal(change), old, new)

    def delete_class(self, name: str, keep_images: bool) -> int:
        return self._run_in_parts("delete_class", name, int(keep_images))

    def take_back(
        self, since: float, until: float, restore: bool, intent: Intent = OUTRIGHT
    ) -> int:
        """A repeat of a named change counts the samples of the earlier attempt too."""
        journal, change = self._journal(intent.change)
        arguments = since, until, int(restore), intent.by or "", journal, change
        count = self._run_in_parts("take_back", *arguments)
        return int(self._redis.hlen(journal)) if change else count

    def _journal(self, change: str | None) -> tuple[str, str]:
        return self._keys.journal + (change or ""), change or ""

    def _run_on(self, ids: Sequence[str], script: str, *arguments: Any) -> dict[str, Outcome]:
        ids, outcomes = list(dict.fromkeys(ids)), []
        with self._in_parts() if len(ids) > PART else nullcontext():
            for start in range(0, len(ids), PART):
                outcomes += self._run(script, *arguments, *ids[start : start + PART])
        return {id: outcome.decode() for id, outcome in zip(ids, outcomes, strict=True)}

    def _run_in_parts(self, script: str, *arguments: Any) -> int:
        """Redis serves nobody else during a script. If one part fails, a repeat does the rest."""
        total = 0
        with self._in_parts():
            while (count := int(self._run(script, PART, *arguments))) == PART:
                total += count
        return total + count

    def _run(self, script: str, *arguments: Any) -> Any:
        result, event = run_script(self._redis, script, self._bounds, *arguments)
        self._note_event(event)
        return result


def _expected(label: str | None) -> tuple[int, str]:
    return int(label is not None), label or ""
