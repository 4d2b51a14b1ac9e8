"""The MNIST problems and methods, the settings that tuning tries, and the ones that it chose."""

import enum
from typing import NamedTuple


class Kind(enum.StrEnum):
    disjoint = "disjoint"
    shuffled = "shuffled"
    ten = "ten"
    long = "long"


class Method(enum.StrEnum):
    sgd_untuned = "sgd-untuned"
    sgd = "sgd"
    ewc = "ewc"
    mean_imm = "mean-imm"
    mode_imm = "mode-imm"
    learned = "learned"
    last_task = "last-task"
    blind = "blind"
    rotated_ewc = "rotated-ewc"


class Setting(NamedTuple):
    lr: float
    strength: float = 0

    def __str__(self) -> str:
        return f"rate {self.lr:g}" + (f", strength {self.strength:g}" if self.strength else "")


TITLES = {
    Method.sgd_untuned: "SGD, untuned",
    Method.sgd: "SGD, tuned",
    Method.ewc: "EWC",
    Method.mean_imm: "Mean-IMM",
    Method.mode_imm: "Mode-IMM",
    Method.learned: "Learned",
    Method.last_task: "Learned, with the last task's F alone",
    Method.blind: "Learned, with F and θ* zeroed",
    Method.rotated_ewc: "Rotated EWC",
}
PREDICTED = {Method.learned, Method.last_task, Method.blind}
PAPER_KINDS = [Kind.disjoint, Kind.shuffled]
UNTUNED = Setting(0.1)

Grids = dict[Method, list[tuple[float, float]]]

# Every method has as many settings as the others.
_IMM = [(1e-4, 0), (3e-4, 0), (1e-3, 0), (3e-4, 1e-3), (1e-3, 1e-3), (1e-3, 1e-2)]
_DISJOINT: Grids = {
    Method.sgd: [(rate, 0) for rate in (0.002, 0.004, 0.007, 0.01, 0.03, 0.1)],
    Method.ewc: [(rate, strength) for rate in (1e-4, 1e-3) for strength in (1e3, 1e5, 1e7)],
    Method.mean_imm: _IMM,
    Method.mode_imm: _IMM,
    Method.learned: [(rate, strength) for rate in (7e-4, 1e-3) for strength in (1.7, 2, 2.4)],
    Method.blind: [(rate, strength) for rate in (1e-4, 1e-3) for strength in (0.01, 0.2, 2)],
    Method.rotated_ewc: [(rate, strength) for rate in (1e-3, 2e-3) for strength in (100, 300, 1e3)],
}
_SHUFFLED: Grids = {
    Method.sgd: [(rate, 0) for rate in (0.03, 0.1, 0.3)],
    Method.ewc: [(1e-3, strength) for strength in (100, 300, 1000)],
    Method.mean_imm: [(3e-4, 0), (1e-3, 1e-3), (1e-3, 1e-2)],
    Method.mode_imm: [(3e-4, 0), (1e-3, 1e-3), (1e-3, 1e-2)],
    Method.learned: [(2.5e-4, 0.12), (5e-4, 0.25), (1e-3, 0.35)],
    Method.blind: [(1e-3, strength) for strength in (0.01, 0.1, 0.5)],
    Method.rotated_ewc: [(1e-3, strength) for strength in (1, 3, 10)],
}
_TEN: Grids = _SHUFFLED | {
    Method.sgd: [(rate, 0) for rate in (0.01, 0.03, 0.1)],
    Method.learned: [(1.5e-4, 0.08), (2.5e-4, 0.12), (2.5e-4, 0.25)],
}
_GRIDS = {Kind.disjoint: _DISJOINT, Kind.shuffled: _SHUFFLED, Kind.ten: _TEN}
_CHOSEN: dict[Method, tuple[int, int, int]] = {
    Method.sgd: (0, 1, 2),
    Method.ewc: (1, 2, 1),
    Method.mean_imm: (5, 1, 1),
    Method.mode_imm: (1, 1, 1),
    Method.learned: (1, 0, 2),
    Method.blind: (1, 0, 0),
    Method.rotated_ewc: (1, 1, 1),
}
"""What `--tune` finds with the shipped predictor, as places in those three."""


def grid(kind: Kind, method: Method) -> list[Setting]:
    if method is Method.sgd_untuned:
        return [UNTUNED]
    return [Setting(*each) for each in _GRIDS[tuned_on(kind)][tuned_as(method)]]


def chosen(kind: Kind, method: Method) -> Setting:
    places = dict(zip(_GRIDS, _CHOSEN.get(tuned_as(method), (0, 0, 0)), strict=True))
    return grid(kind, method)[places[tuned_on(kind)]]


def tuned_on(kind: Kind) -> Kind:
    return Kind.shuffled if kind is Kind.long else kind


def tuned_as(method: Method) -> Method:
    return Method.learned if method is Method.last_task else method
