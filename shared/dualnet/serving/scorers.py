"""The two ways from features to classes: a read-out of a table, or the trained head."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

import torch
from torch import Tensor

from dualnet.model.head import Class, Head
from dualnet.serving.encoder import Encoder
from dualnet.serving.overflow import Overflow
from dualnet.serving.readout import Calibration, Guidance, ReadOut, tempered
from dualnet.serving.row import Row
from dualnet.serving.table import Table

Tasks = Sequence[str | None]
"""One for each image, or none at all."""
Narrow = Callable[[str], ReadOut | None]
"""Gives a read-out of a task's classes alone, if the task needs one."""


class Scores(NamedTuple):
    classes: list[str]
    logits: Tensor
    novelties: list[float] | list[None]

    @classmethod
    def blank(cls, images: int) -> Self:
        return cls([], torch.empty(images, 0), [None] * images)


class Scorer(Protocol):
    """Immutable."""

    classes: list[str]

    @property
    def table(self) -> Table | None: ...

    @property
    def signature(self) -> object:
        """All that decides its scores, besides the weights and the labels."""

    def score(self, features: Tensor, tasks: Tasks = (), narrow: Narrow = ...) -> Scores: ...

    def renamed(self, old: str, new: str) -> Self: ...

    def state(self) -> dict[str, Any]: ...

    def restored(self, encoder: Encoder, state: dict[str, Any]) -> Self: ...


class ReadOutScorer:
    """It follows every label at once, and one read-out serves all tasks."""

    def __init__(
        self, table: Table, calibration: Calibration, guidance: Guidance | None = None
    ) -> None:
        self.table, self.calibration, self.guidance = table, calibration, guidance
        # What is not in use is left out, so that stored models keep their revisions.
        self.signature: tuple[object, ...] = calibration[: None if calibration.ignored else -1]
        self.signature += (table.overflow.signature,) * bool(table.overflow.totals)
        self.readout = ReadOut.solve(table.summary(), calibration) if table.rows else None
        if self.readout and guidance:
            self.signature += guidance.basis, *guidance.offsets
            self.readout = self.readout.guided(guidance)
        self.classes = self.readout.classes if self.readout else []

    def changed(self, rows: Mapping[str, Row | None], overflow: Overflow | None = None) -> Self:
        return type(self)(self.table.changed(rows, overflow), self.calibration, self.guidance)

    def score(self, features: Tensor, tasks: Tasks = (), narrow: Narrow = lambda _: None) -> Scores:
        if self.readout is None:
            return Scores.blank(len(features))
        evidence, calibration = self.readout.evidence(features), self.readout.calibration
        logits, novelty = evidence.logits(calibration), evidence.novelty(calibration)
        if novelty is None:
            return Scores(self.classes, logits, [None] * len(features))
        for task in filter(None, set(tasks)):
            if readout := narrow(task):
                asked = torch.tensor([each == task for each in tasks])
                _, within_task = readout.score(features[asked])
                assert within_task is not None
                novelty[asked] = within_task
        return Scores(self.classes, tempered(logits, novelty), novelty.tolist())

    def renamed(self, old: str, new: str) -> Self:
        """Its rows carry their labels, and have been changed one by one."""
        if self.guidance is None:
            return self
        return type(self)(self.table, self.calibration, self.guidance.renamed(old, new))

    def state(self) -> dict[str, Any]:
        return {
            "rows": [(id, row.label, row.repeat) for id, row in self.table.rows.items()],
            "features": self.table.features(self.table.rows),
            "overflow": self.table.overflow.state(),
            "calibration": self.calibration._asdict(),
            "guidance": self.guidance and self.guidance.state(),
        }

    def restored(self, encoder: Encoder, state: dict[str, Any]) -> Self:
        guidance = Guidance.restore(saved) if (saved := state.get("guidance")) else None
        return type(self)(table_in(state), Calibration(*state["calibration"].values()), guidance)


def table_in(state: dict[str, Any]) -> Table:
    rows = zip(state["rows"], state["features"].clone(), strict=True)
    return Table(state["features"].shape[1]).changed(
        {id: Row(label, feature, repeat) for (id, label, repeat), feature in rows},
        Overflow().restored(state["overflow"]) if "overflow" in state else None,
    )


class HeadScorer:
    """It knows no image as unknown. `names` has a class for each row, by default the head's own."""

    table = None

    def __init__(self, head: Head, names: Sequence[Class] | None = None) -> None:
        self.head = head
        self.names = self.signature = list(head.classes if names is None else names)
        self.classes = list(dict.fromkeys(name.label for name in self.names))

    @torch.no_grad()
    def score(self, features: Tensor, tasks: Tasks = (), narrow: Narrow = lambda _: None) -> Scores:
        """An image whose task has no head gets each label's best score from any head."""
        if not self.classes:
            return Scores.blank(len(features))
        tasks = tasks or [None] * len(features)
        logits, heads = self.head(features).cpu(), {name.task for name in self.names} - {None}
        has_head = torch.tensor([task in heads for task in tasks])
        logits = torch.where(has_head[:, None], self.head.within(tasks, logits), logits)
        positions = {label: position for position, label in enumerate(self.classes)}
        columns = torch.tensor([positions[name.label] for name in self.names]).expand_as(logits)
        by_label = logits.new_full((len(logits), len(positions)), -torch.inf)
        by_label.scatter_reduce_(1, columns, logits, "amax")
        # A finite floor leaves a softmax defined over any of the classes.
        return Scores(self.classes, by_label.nan_to_num(), [None] * len(features))

    def renamed(self, old: str, new: str) -> Self:
        names = [Class(new if label == old else label, task) for label, task in self.names]
        return type(self)(self.head, names)

    def state(self) -> dict[str, Any]:
        return {"classes": self.names}

    def restored(self, encoder: Encoder, state: dict[str, Any]) -> Self:
        return type(self)(encoder.network.head, [Class(*name) for name in state["classes"]])
