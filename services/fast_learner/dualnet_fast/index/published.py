"""What the index publishes in one assignment, for any thread to read."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from dualnet.serving.model import ServedModel
from dualnet.serving.overflow import Overflow

Instruction = Sequence[Any]
"""A verb and its arguments, as `Trainer.follow` reads them. A checkpoint can hold one as it is."""


class TrainingQueue(NamedTuple):
    """What the index has told the trainer since the trainer was last checkpointed."""

    start: int = 0
    """How many came before these."""
    items: Sequence[Instruction] = ()

    @property
    def end(self) -> int:
        return self.start + len(self.items)

    def since(self, position: int, word: str | None = None) -> list[Instruction]:
        return [each for each in self.items[position - self.start :] if word in (None, each[0])]

    def plus(self, queue: Iterable[Instruction]) -> "TrainingQueue":
        return TrainingQueue(self.start, [*self.items, *queue])


class Recount(NamedTuple):
    """A pass over the store, which adds to the overflow the samples that the table lacks."""

    event: int
    """Later labels come through the events."""
    listed: Collection[str]
    """The table's ids at that event."""
    arrival: int = 0
    """That of the last sample which it has passed."""


class Published(NamedTuple):
    current: ServedModel
    """It follows the labels."""
    pinned: ServedModel | None = None
    queue: TrainingQueue = TrainingQueue()
    unfitted: Counter[str] = Counter()  # noqa: RUF012
    """Changes to each class since the read-out was last calibrated."""
    untaught: Mapping[str, str] = {}
    """Labels, by id, that the served head has had no step on. A read-out needs none."""
    accuracy: float | None = None
    stamp: str = ""
    """That of the current model's event."""
    recount: Recount | None = None
    outdated: int = 0
    """Samples that the overflow may hold, and that have changed since."""

    @property
    def answering(self) -> ServedModel:
        return self.pinned or self.current

    @property
    def models(self) -> list[ServedModel]:
        return [self.answering, self.current]

    @property
    def classes(self) -> dict[str, int]:
        """The samples that the current model's answers reflect."""
        counts, table = Counter(self.current.labels.classes()), self.current.scorer.table
        beyond = table.overflow.counts if table else {}
        counts.update({label: beyond[label] for label in counts.keys() & beyond.keys()})
        return dict(counts - Counter(self.untaught.values()))

    @property
    def overflows(self) -> bool:
        table = self.current.scorer.table
        return bool(table and (table.overflow.totals or self.recount))

    def recounting(self) -> "Published":
        """Sums cannot forget one sample, or follow new weights. So they start again from none."""
        model = self.current
        if not model.scorer.table:
            return self
        if model.scorer.table.overflow.totals:
            model = replace(model, scorer=model.read_out.changed({}, Overflow()))
        recount = Recount(model.event, frozenset(model.labels.entries))
        return self._replace(current=model, recount=recount, outdated=0)
