"""Careful answers: a read-out of the teacher's features, mixed with the served one."""

import threading
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.schemas import Prediction
from dualnet.schemas.messages import Query
from dualnet.serving.calibration import (
    MAX_ROWS,
    MIN_ROWS,
    at_best_temperature,
    calibrate,
    left_out,
    scorable,
)
from dualnet.serving.model import ServedModel
from dualnet.serving.readout import Calibration, Evidence, tempered
from dualnet.serving.row import Row
from dualnet.serving.scorers import ReadOutScorer, Scores
from dualnet.serving.table import Table
from dualnet_fast.index.fitting import REFIT_AFTER

SHARES = {0.75: 0, 1: 0.5, 0.5: 0.5, 0.25: 1.5, 0: 3}
"""The teacher's share of the logits, and the log loss that the labels must save to justify it."""


class Mix(NamedTuple):
    share: float = 0.75
    temperature: float = 1
    unfitted: int = 0
    """Rows that have changed since it and the calibration were fitted."""


class Careful(NamedTuple):
    """Both read-outs are of the same labels."""

    model: ServedModel
    teacher: ReadOutScorer
    mix: Mix

    @classmethod
    def without_teacher(cls, model: ServedModel) -> "Careful":
        return cls(model, ReadOutScorer(Table(1), Calibration()), Mix())

    def score(self, served: Tensor, theirs: Tensor) -> Scores:
        """The side with the larger share judges what is unknown."""
        sides = (self.teacher.readout, _teachers(theirs)), (self.model.read_out.readout, served)
        logits, novelties = list[Tensor](), []
        for readout, features in sides:
            assert readout
            evidence = readout.evidence(features)._replace(guessed=None)
            calibration = (self.model.read_out if logits else self.teacher).calibration
            logits.append(evidence.logits(calibration))
            novelties.append(evidence.novelty(calibration))
        novelty = novelties[self.mix.share < 0.5]
        mixed = tempered(logits[1].lerp(logits[0], self.mix.share) / self.mix.temperature, novelty)
        listed = [None] * len(served) if novelty is None else novelty.tolist()
        return Scores(self.teacher.classes, mixed, listed)

    def answer(self, served: Tensor, theirs: Tensor, queries: Sequence[Query]) -> list[Prediction]:
        if not self.teacher.readout:
            return self.model.answer(served, queries)
        return self.model.answer(served, queries, scores=self.score(served, theirs))

    def by_teacher(self, theirs: Tensor) -> list[str | None]:
        """Its own classes, which need no served feature. None is for an unknown image."""
        classes, logits, novelties = self.teacher.score(_teachers(theirs))
        best = logits.argmax(dim=1).tolist() if classes else [0] * len(theirs)
        return [
            classes[at] if classes and (novelty or 0) <= 1 else None
            for at, novelty in zip(best, novelties, strict=True)
        ]


class CarefulAnswers:
    """Follows the labels when it is asked, so it costs nothing until then."""

    def __init__(self) -> None:
        self.latest: Careful | None = None
        self._features: Mapping[str, Tensor] = {}
        self._one_at_a_time = threading.Lock()

    def for_model(self, model: ServedModel, seen: Mapping[str, Tensor]) -> Careful:
        """`seen` has the teacher's features by id, of some samples of each class at least."""
        with self._one_at_a_time:
            rows, old = model.read_out.table.rows, self.latest
            features = {id: seen[id] for id in rows if id in seen}
            width = len(next(iter(features.values()))) if features else 1
            if not old or old.teacher.table.width != width:
                old = Careful(model, ReadOutScorer(Table(width), Calibration()), Mix())
            had = old.teacher.table.rows
            changes: dict[str, Row | None] = dict.fromkeys(had.keys() - features.keys())
            for id, feature in features.items():
                is_same = id in had and self._features[id] is feature
                if not (
                    is_same and (had[id].label, had[id].repeat) == (rows[id].label, rows[id].repeat)
                ):
                    changes[id] = rows[id]._replace(feature=_teachers(feature[None])[0])
            teacher = old.teacher.changed(changes) if changes else old.teacher
            mix = old.mix._replace(unfitted=old.mix.unfitted + len(changes))
            is_other = (old.model.version, old.teacher.classes) != (model.version, teacher.classes)
            if is_other or mix.unfitted > REFIT_AFTER * len(features):
                teacher, mix = _fit(model, teacher.table)
            self.latest, self._features = Careful(model, teacher, mix), features
            return self.latest


def _teachers(features: Tensor) -> Tensor:
    return F.normalize(features.float())


def _fit(model: ServedModel, table: Table) -> tuple[ReadOutScorer, Mix]:
    labels = scorable(table.spread(MAX_ROWS)) if table.rows else {}
    if len(labels) < MIN_ROWS:
        return ReadOutScorer(table, Calibration()), Mix()
    fitted = calibrate(table.summary(), table.select(labels), model.recipe.unknown_share)
    teacher = ReadOutScorer(table, fitted.calibration)
    if model.encoder.is_trained:  # Rows that the network was trained on would flatter it.
        labels = scorable({id: it for id, it in model.labels.held_out.items() if id in table.rows})
    if len(labels) < MIN_ROWS or len(teacher.classes) < 2:
        return teacher, Mix()
    theirs, ours = (
        left_out(each.table, each.calibration, labels).logits(each.calibration)
        for each in (teacher, model.read_out)
    )

    def choice(share: float) -> tuple[float, Mix]:
        # Temperatures are searched on the scale of ridge scores.
        scores = Calibration().temperature * ours.lerp(theirs, share)
        evidence = Evidence(scores, torch.zeros_like(scores), torch.empty(0))
        best = at_best_temperature(evidence, table.select(labels), Calibration())
        temperature = best.calibration.temperature / Calibration().temperature
        return float(best.losses.sum()) + SHARES[share], Mix(share, temperature)

    return teacher, min(map(choice, SHARES))[1]
