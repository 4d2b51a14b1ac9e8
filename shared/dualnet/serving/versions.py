"""Versions: networks that are served, and so never change, with their classifiers."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.model.head import Class
from dualnet.model.network import DualNet
from dualnet.schemas import Similar
from dualnet.serving.readout import Calibration, ReadOut
from dualnet.serving.table import Row, Table


class Scores(NamedTuple):
    classes: list[str]
    logits: Tensor
    novelties: list[float] | list[None]

    @classmethod
    def blank(cls, images: int) -> Self:
        return cls([], torch.empty(images, 0), [None] * images)


class HeadVersion:
    """A network that answers with its trained head, which knows no image as unknown."""

    def __init__(self, network: DualNet, steps: int) -> None:
        self.network, self.steps = network, steps
        self.name = f"step-{steps}"
        self.classes = list(dict.fromkeys(name.label for name in network.head.classes))

    def embed(self, pixels: Tensor) -> Tensor:
        return self.network.embed(pixels)

    @torch.no_grad()
    def score(self, features: Tensor, tasks: Sequence[str | None]) -> Scores:
        """An image whose task has no head gets each label's best score from any head."""
        if not self.classes:
            return Scores.blank(len(features))
        head = self.network.head
        logits, heads = head(features).cpu(), {name.task for name in head.classes} - {None}
        has_head = torch.tensor([task in heads for task in tasks])
        logits = torch.where(has_head[:, None], head.within(tasks, logits), logits)
        positions = {label: position for position, label in enumerate(self.classes)}
        columns = torch.tensor([positions[name.label] for name in head.classes]).expand_as(logits)
        by_label = logits.new_full((len(logits), len(positions)), -torch.inf)
        by_label.scatter_reduce_(1, columns, logits, "amax")
        # A finite floor leaves a softmax defined over any of the classes.
        return Scores(self.classes, by_label.nan_to_num(), [None] * len(features))

    def similar(self, feature: Tensor, count: int) -> list[Similar]:
        """It has no table to look in."""
        return []

    def state(self) -> dict[str, Any]:
        names = list(self.network.head.classes)
        return {"steps": self.steps, "classes": names, "weights": self.network.learned()}

    @classmethod
    def restore(cls, any_network: DualNet, state: dict[str, Any]) -> Self:
        network = any_network.copy()
        network.head.keep([])
        blank = torch.zeros(network.feature_width, device=network.hardware.device)
        for name in state["classes"]:
            network.head.add_class(Class(*name), blank)
        network.load_learned(state["weights"])
        return cls(network, state["steps"])


class ReadOutVersion:
    """A network that answers with a read-out, which follows every label at once.

    One thread at a time may change it, while any number call `score`.
    """

    def __init__(self, network: DualNet, number: int) -> None:
        self.network, self.number = network, number
        self._packed = network.packed()
        self.fingerprint = _fingerprint(network)
        self.name = f"v{number}-{self.fingerprint:08x}"
        self.table = Table(network.feature_width)
        self.readout: ReadOut | None = None
        self.calibration = Calibration()

    @property
    def classes(self) -> list[str]:
        return self.readout.classes if self.readout else []

    def embed(self, pixels: Tensor) -> Tensor:
        """Zeros stand for features that overflowed, which would spoil the whole read-out."""
        return F.normalize(self._packed.embed(pixels)).nan_to_num().cpu()

    def score(self, features: Tensor, tasks: Sequence[str | None] = ()) -> Scores:
        """One read-out serves all tasks."""
        if (readout := self.readout) is None:
            return Scores.blank(len(features))
        logits, novelty = readout.score(features)
        novelties = [None] * len(features) if novelty is None else novelty.tolist()
        return Scores(readout.classes, logits, novelties)

    def similar(self, feature: Tensor, count: int) -> list[Similar]:
        return readout.similar(feature, count) if (readout := self.readout) else []

    def update(self, rows: Mapping[str, Row | None]) -> None:
        self.table.update(rows)
        self.solve(self.calibration)

    def solve(self, calibration: Calibration) -> None:
        self.calibration = calibration
        self.readout = ReadOut.solve(self.table.summary(), calibration) if self.table.rows else None

    def state(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "weights": self.network.feature_weights(),
            "rows": [(id, row.label, row.repeat) for id, row in self.table.rows.items()],
            "features": self.table.features(self.table.rows),
            "calibration": self.calibration._asdict(),
        }

    @classmethod
    def restore(cls, untrained: DualNet, state: dict[str, Any]) -> Self:
        network = untrained.copy()
        network.load_learned(state["weights"])
        version = cls(network, state["number"])
        version.calibration = Calibration(**state["calibration"])
        rows = zip(state["rows"], state["features"].clone(), strict=True)
        version.update({id: Row(label, feature, repeat) for (id, label, repeat), feature in rows})
        return version


AnyVersion = HeadVersion | ReadOutVersion


def _fingerprint(network: DualNet) -> int:
    checksum = 0
    for value in network.feature_weights().values():
        checksum = zlib.crc32(value.cpu().numpy().tobytes(), checksum)
    return checksum
