"""What the index publishes in one assignment, for any thread to read."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from dualnet.serving.model import ServedModel

Lesson = Sequence[Any]
"""A word and its arguments, as `Trainer.follow` reads them. A checkpoint can hold one as it is."""


class Lessons(NamedTuple):
    """What the index has told the trainer since the trainer was last checkpointed."""

    start: int = 0
    """How many came before these."""
    items: Sequence[Lesson] = ()

    @property
    def end(self) -> int:
        return self.start + len(self.items)

    def since(self, position: int, word: str | None = None) -> list[Lesson]:
        return [each for each in self.items[position - self.start :] if word in (None, each[0])]

    def plus(self, lessons: Iterable[Lesson]) -> "Lessons":
        return Lessons(self.start, [*self.items, *lessons])


class Published(NamedTuple):
    current: ServedModel
    """It follows the labels."""
    pinned: ServedModel | None = None
    lessons: Lessons = Lessons()
    unfitted: Counter[str] = Counter()  # noqa: RUF012
    """Changes to each class since the read-out was last calibrated."""
    untaught: Mapping[str, str] = {}
    """Labels, by id, that the served head has had no step on. A read-out needs none."""
    accuracy: float | None = None

    @property
    def answering(self) -> ServedModel:
        return self.pinned or self.current

    @property
    def classes(self) -> dict[str, int]:
        """The samples that the current model's answers reflect."""
        return dict(Counter(self.current.labels.classes()) - Counter(self.untaught.values()))
