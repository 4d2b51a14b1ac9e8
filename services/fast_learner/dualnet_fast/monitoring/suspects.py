"""Ranks labelled samples by how strongly all the others contradict their label."""

import torch

from dualnet.schemas import Suspect
from dualnet.serving.model import ServedModel
from dualnet.serving.readout import Rows
from dualnet_fast.guessing.opinion import Opinion

TEACHER_SHARE = 2 / 3


def rank_suspects(model: ServedModel, teacher: Opinion | None = None) -> list[Suspect]:
    """By ridge scores alone. Nearest rows find few more, and their cost grows with the square."""
    readout = model.read_out.readout
    if readout is None or len(readout.classes) < 2:
        return []
    table, suspects = model.read_out.table.summary(), []
    others = teacher.scores if teacher and teacher.classes == table.classes else {}
    for position, label in enumerate(table.classes):
        ids = table.ids[position]
        rows = Rows(
            table.members[position], torch.full([len(ids)], position), table.weights[position]
        )
        scores = readout.leave_one_out(rows, torch.empty(0)).ridge
        for score, id in zip(scores, ids, strict=True):
            if id in others:
                score.lerp_(others[id], TEACHER_SHARE)
        own = scores[:, position].clone()
        scores[:, position] = -torch.inf
        best, rivals = scores.max(dim=1)
        suspects += [
            Suspect(id=id, label=label, suggested=table.classes[rival], suspicion=lead)
            for id, rival, lead in zip(ids, rivals.tolist(), (best - own).tolist(), strict=True)
        ]
    return sorted(suspects, key=lambda each: -each.suspicion)
