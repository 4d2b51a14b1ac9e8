"""Gives careful answers from what the teacher has seen of a project."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from dualnet.errors import UnseenError
from dualnet.schemas import Prediction
from dualnet.schemas.messages import Query, Seen
from dualnet.serving.model import ServedModel
from dualnet_fast.guessing.careful import Careful, CarefulAnswers

ASKED_FOR = 8
"""So many of the labelled samples that it lacks are worth a caller's wait."""
ENOUGH_SEEN = 0.8
"""Of the labelled samples, for stored images' answers, which do not wait for the teacher."""


class Consultant:
    def __init__(self, seen: Callable[[], Mapping[Seen, Tensor]]) -> None:
        self._seen, self._answers = seen, CarefulAnswers()

    def by_id(self) -> dict[str, Tensor]:
        return {sample.id: each for sample, each in self._seen().items()}

    def require(self, model: ServedModel, is_stored: Callable[[list[str]], list[str]]) -> Careful:
        """Raises until the teacher has seen the labels. A pin's samples may have been deleted."""
        seen = self.by_id()
        if unseen := is_stored([id for id in model.read_out.table.rows if id not in seen]):
            text = f"The teacher has yet to see {len(unseen)} labelled images. Try again."
            raise UnseenError(text, unseen[:ASKED_FOR])
        return self._careful(model, seen) or Careful.without_teacher(model)

    def if_ready(self, model: ServedModel, seen: Mapping[str, Tensor]) -> Careful | None:
        rows = model.scorer.table.rows if model.scorer.table and model.recipe.can_be_careful else {}
        is_enough = rows and sum(id in seen for id in rows) >= ENOUGH_SEEN * len(rows)
        return self._careful(model, seen) if is_enough else None

    def answers(
        self, model: ServedModel, features: Mapping[str, Tensor], query: Query
    ) -> dict[str, Prediction]:
        """By id, for those of the samples that can have one with no pass of the teacher."""
        seen = self.by_id()
        if not (ids := [id for id in features if id in seen]) or not (
            careful := self.if_ready(model, seen)
        ):
            return {}
        served, theirs = (torch.stack([each[id] for id in ids]) for each in (features, seen))
        return dict(zip(ids, careful.answer(served, theirs, [query] * len(ids)), strict=True))

    def labels(self, model: ServedModel, ids: Sequence[str]) -> dict[str, str | None]:
        """The teacher's own."""
        seen = self.by_id()
        if not (ids := [id for id in ids if id in seen]) or not (
            careful := self.if_ready(model, seen)
        ):
            return {}
        return dict(
            zip(ids, careful.by_teacher(torch.stack([seen[id] for id in ids])), strict=True)
        )

    def _careful(self, model: ServedModel, seen: Mapping[str, Tensor]) -> Careful | None:
        classes = {row.label for id, row in model.read_out.table.rows.items() if id in seen}
        return (
            self._answers.for_model(model, seen) if classes == {*model.read_out.classes} else None
        )
