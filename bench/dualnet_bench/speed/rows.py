"""What a speed run measures and reports."""

import enum
from typing import Literal

from pydantic import BaseModel, computed_field


class Work(enum.StrEnum):
    training = "training"
    jpeg = "jpeg"
    loaders = "loaders"
    latency = "latency"
    throughput = "throughput"
    engines = "engines"
    boxes = "boxes"
    slow_steps = "slow-steps"
    labels = "labels"
    memory = "memory"
    ingest = "ingest"
    training_share = "training-share"
    path = "path"
    peak = "peak"
    small_projects = "small-projects"
    projects = "projects"


APART = {
    Work.training,
    Work.jpeg,
    Work.loaders,
    Work.path,
    Work.peak,
    Work.small_projects,
    Work.projects,
}
"""The other rows share one service."""


class Row(BaseModel):
    name: str
    ours: float
    baseline: float
    unit: str
    target: float
    bound: Literal["at least", "at most"] = "at least"
    against: str
    """What the baseline is."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ratio(self) -> float:
        return self.ours / self.baseline

    @computed_field  # type: ignore[prop-decorator]
    @property
    def met(self) -> bool:
        return self.ratio >= self.target if self.bound == "at least" else self.ratio <= self.target

    def cells(self) -> list[str]:
        figures = [f"{float(f'{each:.3g}'):g}" for each in (self.ours, self.baseline, self.ratio)]
        target = f"{self.bound} {self.target:.3g}" + ("" if self.met else ", missed")
        return [f"{self.name} ({self.unit})", *figures, target, self.against]


HEADINGS = "Work", "Ours", "Baseline", "Ratio", "Target", "Against"


def at_least(
    target: float, name: str, unit: str, ours: float, against: str, baseline: float
) -> Row:
    return Row(name=name, ours=ours, baseline=baseline, unit=unit, target=target, against=against)


def at_most(target: float, name: str, unit: str, ours: float, against: str, baseline: float) -> Row:
    row = at_least(target, name, unit, ours, against, baseline)
    return row.model_copy(update={"bound": "at most"})


class Report(BaseModel):
    machine: str
    rows: list[Row]
