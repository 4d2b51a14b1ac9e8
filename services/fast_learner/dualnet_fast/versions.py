"""Versions: networks that are served, and so never change, with their classifiers."""

import threading
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.model.network import DualNet
from dualnet_fast.readout import Calibration, ReadOut, calibrate
from dualnet_fast.table import Row, Table

CALIBRATION_ROWS = 1000
RECALIBRATE_AFTER = 0.1
"""The share of the table that must have changed."""


class Scores(NamedTuple):
    classes: list[str]
    logits: Tensor
    unknown: Tensor

    @classmethod
    def blank(cls, images: int) -> Self:
        return cls([], torch.empty(images, 0), torch.ones(images, dtype=torch.bool))


class HeadVersion:
    """A network that answers with its trained head, which knows no image as unknown."""

    def __init__(self, network: DualNet, steps: int) -> None:
        self.network, self.steps = network, steps
        self.name = f"step-{steps}"
        self.classes = list(network.head.classes)

    def embed(self, pixels: Tensor) -> Tensor:
        return self.network.embed(pixels)

    @torch.no_grad()
    def score(self, features: Tensor) -> Scores:
        if not self.classes:
            return Scores.blank(len(features))
        logits = self.network.head(features).cpu()
        return Scores(self.classes, logits, torch.zeros(len(features), dtype=torch.bool))


class ReadOutVersion:
    """A network that answers with a read-out, which follows every label at once.

    One thread at a time may change it, while any number call `score`.
    """

    def __init__(self, network: DualNet, number: int) -> None:
        self.network, self.number = network, number
        self.name = f"v{number}-{_fingerprint(network):08x}"
        self.table = Table(network.backbone.feature_width)
        self.readout: ReadOut | None = None
        self._calibration = Calibration()
        self._changes_since_calibration = 0

    @property
    def classes(self) -> list[str]:
        return self.readout.classes if self.readout else []

    def embed(self, pixels: Tensor) -> Tensor:
        return F.normalize(self.network.embed(pixels)).cpu()

    def score(self, features: Tensor) -> Scores:
        if (readout := self.readout) is None:
            return Scores.blank(len(features))
        return Scores(readout.classes, readout.logits(features), readout.unknown(features))

    def update(self, rows: Mapping[str, Row | None]) -> None:
        self.table.update(rows)
        self._solve()
        self._changes_since_calibration += len(rows)

    @property
    def needs_calibration(self) -> bool:
        return self._changes_since_calibration > RECALIBRATE_AFTER * len(self.table.rows) > 0

    def calibrate(self, lock: threading.Lock) -> None:
        """`lock` guards `update`, and is not held during the slow part."""
        with lock:
            ids = self.table.spread(CALIBRATION_ROWS)
            labels = [self.table.rows[id].label for id in ids]
            moments, features = self.table.moments(), self.table.features(ids)
            self._changes_since_calibration = 0
        calibration = calibrate(moments, features, labels).calibration
        with lock:
            self._calibration = calibration
            self._solve()

    def _solve(self) -> None:
        if self.table.rows:
            self.readout = ReadOut.solve(self.table.moments(), self._calibration)

    def state(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "weights": _feature_weights(self.network),
            "rows": [(id, row.label) for id, row in self.table.rows.items()],
            "features": self.table.features(self.table.rows),
            "calibration": self._calibration._asdict(),
            "changes_since_calibration": self._changes_since_calibration,
        }

    @classmethod
    def restore(cls, untrained: DualNet, state: dict[str, Any]) -> Self:
        network = untrained.copy()
        network.load_learned(state["weights"])
        version = cls(network, state["number"])
        rows = zip(state["rows"], state["features"].clone(), strict=True)
        version.table.update({id: Row(label, feature) for (id, label), feature in rows})
        version._calibration = Calibration(**state["calibration"])
        version._changes_since_calibration = state["changes_since_calibration"]
        version._solve()
        return version


def _feature_weights(network: DualNet) -> dict[str, Tensor]:
    return {
        name: value for name, value in network.learned().items() if not name.startswith("head.")
    }


def _fingerprint(network: DualNet) -> int:
    checksum = 0
    for value in _feature_weights(network).values():
        checksum = zlib.crc32(value.cpu().numpy().tobytes(), checksum)
    return checksum
