"""Makes guesses, and lets the labels decide how far to follow them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.serving.calibration import (
    MIN_ROWS,
    NEARNESSES,
    Fit,
    at_best_temperature,
    clearly_lower,
    judge,
    misses,
    scorable,
)
from dualnet.serving.model import ServedModel
from dualnet.serving.near_duplicates import merge_near_duplicates
from dualnet.serving.readout import Calibration, Evidence, Guidance, ReadOut, Rows
from dualnet.serving.tag_sets import TagSets
from dualnet_fast.guessing.readouts import StudentReadOut, TeacherReadOut

MIN_POOL = 8
STRANGER_QUANTILE = 0.25
FOLDS = 10
TRUSTS = {1: 0, 0.5: 2, 0: 4}
"""How far to follow the guesses, and the log loss that the labels must save to justify that."""
UNTESTED = Calibration(nearness=0, temperature=1 / 8)


class Outcome(NamedTuple):
    guesses: dict[int, str]
    """By position in the pool."""
    guidance: Guidance | None
    """None if the labels show that the guesses mislead."""
    accuracy: float | None = None
    """With the guesses, on labels that were left out of them and of the read-out."""
    accuracy_without: float | None = None


class Validation(NamedTuple):
    """Scores of labelled rows, each from read-outs that were fitted without it."""

    rows: Rows
    alone: Evidence
    """From the labels alone."""
    student: Tensor
    teacher: Tensor


def fit_guesses(
    model: ServedModel, labeled: Mapping[str, Tensor], pool: Tensor, served: Tensor, basis: str
) -> Outcome:
    """`labeled`, by id and oldest first, and `pool` are the teacher's features.

    `served` are the model's own of the pool.
    """
    table, plain = model.read_out.table, model.read_out.readout
    assert plain
    features, targets = torch.stack(list(labeled.values())).float(), table.select(labeled).targets
    kept = _resembling(features, targets, pool.float()).nonzero()[:, 0]
    if len(kept) < MIN_POOL:
        return Outcome({}, None)
    logits = plain.evidence(served[kept])._replace(guessed=None).logits(model.read_out.calibration)
    answers = F.one_hot(logits.argmax(dim=1), len(plain.classes))
    sets = TagSets.of(plain.classes)
    teacher = TeacherReadOut(features, targets, pool[kept].float(), answers, sets)
    guesses, _ = teacher.guess(left_out=torch.zeros(len(labeled), dtype=torch.bool))
    student = StudentReadOut(table.summary(), served[kept], guesses)
    names = {at: plain.classes[it.argmax()] for at, it in zip(kept.tolist(), guesses, strict=True)}

    def guidance(trust: float, chosen: Calibration) -> Guidance:
        offsets = trust * (student.given(guesses).coefficients - plain.coefficients).float()
        by_class = dict(zip(plain.classes, map(torch.clone, offsets.T.contiguous()), strict=True))
        return Guidance(by_class, chosen.nearness, chosen.temperature, basis)

    if not (validation := _cross_validate(model, list(labeled), teacher, student)):
        return Outcome(names, None if model.encoder.is_trained else guidance(1, UNTESTED))
    rows, alone, _, teachers = validation
    before = judge(alone, rows, model.read_out.calibration).accuracy
    ours = misses(alone.logits(model.read_out.calibration), rows.targets)
    is_weaker = clearly_lower(ours, to_beat=misses(teachers, rows.targets))
    trust, best = _choose(validation, sets)
    if is_weaker or not trust:
        return Outcome(names, None, before, before)
    return Outcome(names, guidance(trust, best.calibration), best.accuracy, before)


def _resembling(labeled: Tensor, targets: Tensor, pool: Tensor) -> Tensor:
    """A foreign image is less like any labelled one than the classes are like each other."""
    across = (labeled @ labeled.T).masked_fill(targets[:, None] == targets, -1).amax(dim=1)
    return (pool @ labeled.T).amax(dim=1) > across.quantile(STRANGER_QUANTILE)


def _cross_validate(
    model: ServedModel, ids: list[str], teacher: TeacherReadOut, student: StudentReadOut
) -> Validation | None:
    """Guesses come from the labels, so each fold's are made anew. None with too few labels."""
    table, summary = model.read_out.table, model.read_out.table.summary()
    # Rows that the network was trained on would make its read-outs look better than they are.
    unseen = model.labels.held_out if model.encoder.is_trained else table.rows
    tested = scorable({id: table.rows[id].label for id in ids if id in unseen})
    if len(tested) < MIN_ROWS or len(set(tested.values())) < 2:
        return None
    rows, is_tested = table.select(tested), torch.tensor([id in tested for id in ids])
    merged, nearest = merge_near_duplicates(summary, rows)
    folds = _folds(rows.targets)
    alone, students, teachers = torch.empty(3, *nearest.shape, dtype=torch.float64)
    for its in (folds == fold for fold in folds.unique()):
        others = summary.moments_without(rows.at(its))
        plain = ReadOut.solve(others, model.read_out.calibration)
        alone[its] = rows.features[its].double() @ plain.coefficients
        guesses, scores = teacher.guess(left_out=is_tested.masked_scatter(is_tested, its))
        students[its] = student.given(guesses).leave_one_out(merged.at(its), nearest[its]).ridge
        teachers[its] = scores.double()
    return Validation(rows, Evidence(alone, nearest, torch.empty(0)), students, teachers)


def _folds(targets: Tensor) -> Tensor:
    """Each has a run of every class, which keeps most bursts of near-duplicates together."""
    members = F.one_hot(targets)
    ranks = members.cumsum(dim=0).gather(1, targets[:, None])[:, 0] - 1
    return ranks * FOLDS // members.sum(dim=0)[targets]


def _choose(validation: Validation, sets: TagSets | None) -> tuple[float, Fit]:
    """Few labels can favour anything by luck, so straying from the default has a price."""
    rows, alone, students, _ = validation

    def fit(trust: float, nearness: float) -> tuple[float, Fit]:
        evidence = alone._replace(guessed=trust * (students - alone.ridge))
        return trust, at_best_temperature(evidence, rows, Calibration(nearness=nearness))

    def cost(choice: tuple[float, Fit]) -> float:
        trust, fit = choice
        return float(fit.losses.sum()) + TRUSTS[trust] + math.log2(1 + fit.calibration.nearness)

    trusts = list(TRUSTS)
    if sets:
        losses = {it: sets.loss(alone.ridge.lerp(students, it), rows.targets) for it in TRUSTS}
        trusts = [min(TRUSTS, key=lambda it: losses[it] + TRUSTS[it])]
    return min((fit(trust, nearness) for trust in trusts for nearness in NEARNESSES), key=cost)
