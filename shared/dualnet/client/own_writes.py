"""Makes a client's predictions reflect the changes that the same client has made."""

import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterator

from dualnet.client.http import Connection
from dualnet.errors import UnavailableError
from dualnet.schemas import Pending, Prediction


class OwnWrites:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._numbers = connection, itertools.count(1)
        self._last = self._reflected = 0

    def note(self) -> None:
        self._last = next(self._numbers)

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """A change that fails may have been made in part."""
        try:
            yield
        finally:
            self.note()

    def reflected_by(
        self, ask: Callable[[], list[Prediction]], may_repeat: bool
    ) -> list[Prediction]:
        """Most answers have nothing pending, so where it can, this asks first and waits after."""
        if (last := self._last) == self._reflected:
            return ask()
        if not may_repeat or (answers := ask())[0].pending:
            self._wait()
            answers = ask()
        self._reflected = last
        return answers

    def _wait(self) -> None:
        """For as long as the service makes progress."""
        through, least, deadline = None, math.inf, math.inf
        while True:
            now = Pending.model_validate(self._connection.call("GET", "/pending", through=through))
            if not now.pending:
                return
            if now.pending < least:
                least, deadline = now.pending, time.monotonic() + self._connection.patience
            elif time.monotonic() > deadline:
                raise UnavailableError(
                    f"Predictions still lack {now.pending} changes, and the service has stopped "
                    "taking them in. `dualnet status` may say why."
                )
            through = now.through
