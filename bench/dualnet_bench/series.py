"""A figure's mean and spread."""

import statistics
from typing import NamedTuple


class Series(NamedTuple):
    """One figure, with a value for each seed."""

    values: list[float]

    @property
    def mean(self) -> float:
        return statistics.mean(self.values)

    def __format__(self, digits: str) -> str:
        spread = f" ± {statistics.stdev(self.values):{digits}}" if len(self.values) > 1 else ""
        return f"{self.mean:{digits}}{spread}"
