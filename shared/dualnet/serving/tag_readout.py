"""Reads tags out of a table in which each set of tags is a class."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.serving.calibration import MAX_ROWS, left_out
from dualnet.serving.labels import Labels
from dualnet.serving.readout import Calibration, Evidence, ReadOut
from dualnet.serving.scorers import ReadOutScorer
from dualnet.serving.tag_sets import MIDDLE, SLOPE, TagSets

NEARNESS = 1.5
"""The weight of the nearest row with a tag, against the nearest without."""
PRIOR_ROWS = 4
"""The usual curve from a score to a logit counts as much as so many rows."""
THRESHOLDS = torch.linspace(0.2, 0.8, 25)
LATE_BY = 3
"""A tag is late if it would have come so many times among the rows before its first."""
SMOOTH, LIKELY = 1, 0.6
"""An earlier image is taken to have a late tag from so far on the way to its examples' score."""


class TagReadOut(NamedTuple):
    tags: list[str]
    readout: ReadOut
    sets: TagSets
    offsets: Tensor
    """To the coefficients, for the earlier images that seem to have a late tag."""
    slopes: Tensor
    biases: Tensor
    thresholds: Tensor
    """Of the probabilities."""
    tested: tuple[Tensor, Tensor]
    """Some rows' probabilities, each left out in turn, and their tags."""

    @classmethod
    def of(cls, scorer: ReadOutScorer, labels: Labels, is_trained: bool) -> Self:
        readout, table = scorer.readout, scorer.table
        assert readout
        sets = TagSets.of(readout.classes)
        assert sets
        tags, members = sets
        ids = [id for id in labels.entries if id in table.rows]
        places = {label: at for at, label in enumerate(readout.classes)}
        given = members[[places[table.rows[id].label] for id in ids]].double()
        offsets, added, own_shares = _for_late_tags(scorer, ids, given)
        none = torch.empty(0)
        blank = cls(tags, readout, sets, offsets, none, none, none, (none, none))

        # Rows that the network was trained on would make it look surer than it is.
        unseen = [at for at, id in enumerate(ids) if not is_trained or id in labels.held_out]
        some = unseen[:: len(unseen) // MAX_ROWS + 1]
        scores, truths = torch.empty(0, len(tags)).double(), (given + added)[some]
        if some:
            chosen = [ids[at] for at in some]
            scores = blank._scores(left_out(table, scorer.calibration, chosen))
            own = own_shares[some, None]
            scores += (table.features(chosen).double() @ offsets - own * added[some]) / (1 - own)
        slopes, biases = _logistic(scores, truths)
        probabilities = (slopes * scores + biases).sigmoid()
        thresholds = _best_thresholds(probabilities, truths)
        return cls(
            tags, readout, sets, offsets, slopes, biases, thresholds, (probabilities, truths)
        )

    def probabilities(self, features: Tensor) -> Tensor:
        return self.given(self.readout.evidence(features), features.double())

    def given(self, evidence: Evidence, features: Tensor) -> Tensor:
        scores = self._scores(evidence) + features @ self.offsets
        return (self.slopes * scores + self.biases).sigmoid()

    def _scores(self, evidence: Evidence) -> Tensor:
        ridge = evidence.ridge if evidence.guessed is None else evidence.ridge + evidence.guessed
        apart = evidence.distances.clamp(max=2)[:, :, None]
        near, other = (
            apart.masked_fill(~it, 2).amin(dim=1) for it in (self.sets.members, ~self.sets.members)
        )
        lead = (other - near) / (other + near).clamp(min=1e-6)
        # A late tag's nearest row may lack it only for being early.
        lead = torch.where(self.offsets.abs().sum(dim=0) > 0, lead.clamp(min=0), lead)
        return self.sets.by_tag(ridge) + NEARNESS * lead


def _for_late_tags(
    scorer: ReadOutScorer, ids: Sequence[str], given: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Images from before a tag began say nothing of it. Those that look like it count as it.

    Returns the offsets, the tags that were added to the rows, and each row's pull on itself.
    """
    readout = scorer.readout
    assert readout
    first, added = given.argmax(dim=0), torch.zeros_like(given)
    is_late = first * (given.sum(dim=0) / (len(ids) - first)) > LATE_BY
    if not is_late.any():
        return given.new_zeros(scorer.table.width, given.shape[1]), added, given.new_zeros(len(ids))
    rows = scorer.table.select(ids)
    features = rows.features.double()

    def solve(fitted: ReadOut) -> tuple[Tensor, Tensor]:
        weighted = features.T * (rows.weights / fitted.mean_weight)
        solved = torch.cholesky_solve(weighted, fitted.cholesky)
        return solved, (features * solved.T).sum(dim=1)[:, None]

    # Few examples stand among many look-alikes with no tag, so this fit must be a smooth one.
    solved, own = solve(ReadOut.solve(scorer.table.summary(), Calibration(SMOOTH)))
    scores = (features @ (solved @ given) - own * given) / (1 - own)
    usual, others = (
        (scores * it).sum(dim=0) / it.sum(dim=0).clamp(min=1) for it in (given, 1 - given)
    )
    is_open = (torch.arange(len(ids))[:, None] < first) & is_late & (usual > others)
    added = (is_open & (scores > others.lerp(usual, LIKELY))).double()
    solved, own = solve(readout)
    return solved @ added, added, own[:, 0]


def _logistic(scores: Tensor, truths: Tensor) -> tuple[Tensor, Tensor]:
    """Each tag's slope and bias, by Newton's method."""
    usual = (
        torch.tensor([-0.3, 0.3], dtype=torch.float64)
        .repeat(PRIOR_ROWS)[:, None]
        .expand(-1, scores.shape[1])
    )
    targets = torch.cat([truths, (SLOPE * usual).sigmoid()]).T
    inputs = F.pad(torch.cat([scores - MIDDLE, usual]).T[..., None], [0, 1], value=1)
    weights = inputs.new_zeros(len(inputs), 2, 1)
    for _ in range(12):
        chances = (inputs @ weights).sigmoid()
        curvature = inputs.mT @ (inputs * chances * (1 - chances)) + 1e-6 * torch.eye(2)
        weights += torch.linalg.solve(curvature, inputs.mT @ (targets[..., None] - chances))
    slopes, biases = weights[..., 0].T
    slopes = slopes.clamp(min=1)
    return slopes, biases - slopes * MIDDLE


def _best_thresholds(probabilities: Tensor, truths: Tensor) -> Tensor:
    """For each tag's F1. Few rows can favour any by luck, so distance from a half costs."""
    says = probabilities[None] >= THRESHOLDS[:, None, None]
    sizes = truths.sum(dim=0)
    f1 = 2 * (says * truths).sum(dim=1) / (says.sum(dim=1) + sizes).clamp(min=1)
    cost = (THRESHOLDS[:, None] - 0.45).abs() / (1 + sizes).sqrt()
    return THRESHOLDS[(f1 - cost).argmax(dim=0)].double()
