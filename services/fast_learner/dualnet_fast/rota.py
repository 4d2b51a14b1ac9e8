"""Decides which project the two learners train."""

import time
from collections.abc import Callable, Collection

SHORTEST_SECONDS = 20


class Rota:
    """Projects take equal turns. A change of turn costs a checkpoint, so turns grow long.

    They start short again for a newcomer, who is next.
    """

    def __init__(self, longest: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.holder = ""
        self._longest, self._clock = max(longest, SHORTEST_SECONDS), clock
        self._queue: list[str] = []
        self._served = {self.holder}
        self._since, self._seconds = clock(), float(SHORTEST_SECONDS)

    def advance(self, wanting: Collection[str], is_holder_idle: bool) -> None:
        """With nobody to train, the turn goes back to the default project."""
        in_order = dict.fromkeys([*self._queue, *wanting])
        waiting = [id for id in in_order if id in wanting and id != self.holder]
        self._queue = queue = sorted(waiting, key=self._served.__contains__)
        if queue and queue[0] not in self._served:
            self._seconds = SHORTEST_SECONDS
        is_done = is_holder_idle and self.holder not in wanting
        if is_done or (queue and self._clock() - self._since >= self._seconds):
            if queue:  # They double with each round.
                self._seconds = min(self._longest, self._seconds * 2 ** (1 / (len(queue) + 1)))
            self.holder, self._since = queue.pop(0) if queue else "", self._clock()
            self._served.add(self.holder)
