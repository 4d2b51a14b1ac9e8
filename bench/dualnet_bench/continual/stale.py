"""The service's exchange of summed updates, timed in batches instead of seconds."""

import copy
from typing import Any

from dualnet.model.backbone import Backbone
from dualnet.training.exchange import SharedWeights, Snapshot, Stamp

SLOW, FAST = range(2)


class Stale:
    """Each side publishes and fetches once a period, half a period after the other."""

    def __init__(self, fast_backbone: Backbone, period: int) -> None:
        self.slow_backbone = copy.deepcopy(fast_backbone)
        self._period, self._turn = period, 0
        self._sides = [
            SharedWeights.of(each.trainable()) for each in (self.slow_backbone, fast_backbone)
        ]
        self._published = [Snapshot(Stamp(0, 0, 0), side.own_sum()) for side in self._sides]

    def tick(self) -> bool:
        """Whether the fast learner has just taken in a snapshot."""
        self._turn += 1
        if self._turn % self._period == 0:
            self._exchange(SLOW)
        return (self._turn + self._period // 2) % self._period == 0 and self._exchange(FAST)

    def _exchange(self, own: int) -> bool:
        self._published[own] = Snapshot(Stamp(0, 0, self._turn), self._sides[own].own_sum())
        return self._sides[own].receive(self._published[1 - own])

    def state(self) -> dict[str, Any]:
        return {
            "turn": self._turn,
            "sides": [side.state() for side in self._sides],
            "published": self._published,
            "slow": self.slow_backbone.state_dict(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._turn = state["turn"]
        for side, saved in zip(self._sides, state["sides"], strict=True):
            side.restore(saved)
        self.slow_backbone.load_state_dict(state["slow"])  # Adding the sums up again rounds them.
        self._published = [Snapshot(Stamp(*stamp), sums) for stamp, sums in state["published"]]
