"""A region's state, and the rule by which it changes."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

from pydantic import BaseModel

from dualnet.schemas import Prediction
from dualnet.schemas.cameras import Kind
from dualnet.tags import shown

LOOKS_A_HOLD = 3
"""At least. With only its two ends, two odd frames could pass for a change."""
ROUNDING = 1e-4
LABEL_LENGTH = 200


class State(NamedTuple):
    label: str
    kind: Kind
    """It tells a class that is named "unknown" or "offline" from those states."""

    @classmethod
    def of(cls, answer: Prediction, is_counted: bool = False) -> Self:
        """A region that is counted takes its best class, however unusual it looks."""
        if answer.defect:
            return cls(answer.defect.verdict, "verdict")
        if answer.answer is None or (answer.unknown and not is_counted):
            return cls("unknown", "unknown")
        return cls(answer.answer, "class" if answer.tags is None else "tags")

    @property
    def text(self) -> str:
        if self.kind != "tags":
            return self.label
        return shown(self.label)[:LABEL_LENGTH].strip() or "none"


OFFLINE = State("offline", "offline")
FAILED = State("fail", "verdict")


class Change(BaseModel):
    id: str
    """The same in each try of a webhook."""
    source: str
    camera: str
    region: str
    project: str
    label: str
    kind: Kind
    previous: str | None
    confidence: float | None
    at: float
    """When the state began: in seconds since 1970, or since the start of a video file."""
    best: str | None = None
    """The best class, even if the state is a verdict or `unknown`."""
    score: float | None = None
    revision: str | None = None
    trouble: str | None = None
    unknown: bool | None = None
    accepted: bool | None = None
    tags: list[str] | None = None
    counts: dict[str, int] | None = None
    """Of the camera's regions in this project, after the change."""


class Hold:
    """Takes a state for true once every look has shown it for `seconds`, bar one odd frame."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.state: State | None = None
        self.candidate: State | None = None
        self.since = 0.0
        """When the candidate began, or with none, the state."""
        self._odd: tuple[State, float] | None = None
        self._has_forgiven = False
        self._looked_at = 0.0

    @property
    def due(self) -> float:
        """When it needs the next look, at the latest."""
        if self._odd:
            return self._looked_at + 2 * ROUNDING
        if self.candidate is None:
            return math.inf
        return min(self.since + self.seconds, self._looked_at + self.seconds / LOOKS_A_HOLD)

    def see(self, seen: State, at: float, began: Callable[[], float] | None = None) -> bool:
        """Whether the state has changed. `began` may know that this look came a little late."""
        odd, self._odd, self._looked_at = self._odd, None, at
        if self.candidate and seen != self.candidate and not (odd or self._has_forgiven):
            self._odd = seen, began() if began else at
            return False
        if seen == self.candidate and odd and self.is_brief(at - odd[1]):
            self._has_forgiven = True
        elif seen == self.state:
            self.candidate = None
        elif seen != self.candidate or odd:
            self.candidate, self._has_forgiven = seen, False
            self.since = odd[1] if odd and odd[0] == seen else began() if began else at
        return at - self.since >= self.seconds - ROUNDING and self.settle()

    def force(self, state: State, since: float) -> bool:
        """Take a state at once. Returns whether that is a change."""
        is_change = state != self.state
        self.state, self.candidate, self._odd = state, None, None
        if is_change:
            self.since = since
        return is_change

    def is_brief(self, seconds: float) -> bool:
        """Whether an odd frame that lasts so long can be forgiven."""
        return seconds <= self.seconds / 4

    def settle(self) -> bool:
        """Take the candidate, if there is one."""
        if self.candidate is None:
            return False
        self.state, self.candidate, self._odd = self.candidate, None, None
        return True
