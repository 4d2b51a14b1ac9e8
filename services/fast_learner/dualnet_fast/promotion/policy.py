"""What the two kinds of serving share."""

from typing import Any, Protocol

from dualnet.schemas import Guesses
from dualnet_fast.guessing.opinion import Opinion


class Serving(Protocol):
    """Spends the trainer's time, and hands the index the weights that should be served."""

    @property
    def promotions(self) -> int: ...

    @property
    def guesses(self) -> Guesses: ...

    @property
    def opinion(self) -> Opinion: ...

    def work(self, busy: bool) -> bool:
        """Do one step's worth. False means there was nothing to do. `busy` is the index."""

    def catch_up(self) -> bool:
        """Like `work`, but only on what the served model lacks, or on a trial that has begun."""

    def state(self) -> dict[str, Any]: ...

    def restore(self, state: dict[str, Any]) -> None: ...
