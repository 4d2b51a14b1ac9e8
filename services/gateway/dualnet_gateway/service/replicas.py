"""Spreads predictions over the replicas, and asks another when one fails."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from dualnet.errors import (
    ConflictError,
    DualnetError,
    InputError,
    LaggingError,
    NotFoundError,
    SetupError,
    UnavailableError,
)
from dualnet.schemas import Embeddings, Prediction, PredictorStatus
from dualnet.schemas.messages import Picture, Query
from dualnet_gateway.service.learners import CHECK_SECONDS, Learners

ASK_SECONDS = 10
"""And one for each image. A call to a lost node hangs until Ray notices."""
PROBE_SECONDS = 1
DOUBT_SECONDS = 5
"""For so long after a failure, a replica is asked last."""
DEEP_QUEUE = 8
"""With so many images waiting, one on this node is no quicker than one on another."""

Outcome = TypeVar("Outcome")


def predictor_name(number: int) -> str:
    return f"predictor-{number + 1}"


@dataclass(eq=False)
class ReplicaHandle:
    actor: Any
    """It has the async methods of `PredictorActor`."""
    is_near: bool = True
    """On the gateway's own node."""
    project: str = ""
    waiting: int = 0
    doubted_until: float = 0

    @property
    def is_doubted(self) -> bool:
        return time.monotonic() < self.doubted_until

    @property
    def load(self) -> int:
        return self.waiting + DEEP_QUEUE * (not self.is_near)

    async def call(self, method: str, images: list[Picture], *arguments: Any) -> Any:
        self.waiting += len(images)
        try:
            async with asyncio.timeout(ASK_SECONDS + self.waiting):
                return await getattr(self.actor, method)(self.project, images, *arguments)
        except (ConflictError, InputError, NotFoundError):  # Any other would say the same.
            raise
        except Exception as error:
            self.doubted_until = time.monotonic() + DOUBT_SECONDS
            kind = LaggingError if isinstance(error, LaggingError) else UnavailableError
            raise kind(repr(error)) from error
        finally:
            self.waiting -= len(images)

    async def status(self) -> PredictorStatus:
        try:
            status: PredictorStatus = await asyncio.wait_for(
                self.actor.status(self.project), CHECK_SECONDS
            )
        except UnavailableError:
            return PredictorStatus(trouble="It is starting.")
        except DualnetError as error:
            return PredictorStatus(trouble=str(error))
        except (ConnectionError, TimeoutError):
            return PredictorStatus(trouble="It is not answering.")
        return status


class Predictors:
    """A replica answers, or else the fast learner. An answer that may lag is the last resort."""

    def __init__(self, learners: Learners, replicas: Sequence[ReplicaHandle]) -> None:
        self._learners, self._replicas = learners, replicas

    async def predict(self, images: list[Picture], query: Query) -> list[Prediction]:
        if query.version or query.careful:  # Only the fast learner can answer these.
            return await self._learners.predict(images, query)
        return await self._ask(self._learners.predict, "predict", images, query)

    async def embed(self, images: list[Picture]) -> Embeddings:
        return await self._ask(self._learners.embed, "embed", images)

    async def refresh(self) -> None:
        """Have them and the learners follow a change of the project."""
        calls = (each.actor.refresh(each.project) for each in self._replicas)
        await asyncio.gather(
            *(asyncio.wait_for(call, ASK_SECONDS) for call in calls), return_exceptions=True
        )
        await self._learners.refresh()

    async def statuses(self) -> list[PredictorStatus]:
        return await asyncio.gather(*(each.status() for each in self._replicas))

    async def _ask(
        self, fast: Callable[..., Awaitable[Outcome]], method: str, *arguments: Any
    ) -> Outcome:
        if not self._replicas:
            return await fast(*arguments)
        answer: Outcome
        try:
            answer = await self._first_answer(method, *arguments, False)
        except LaggingError:
            with contextlib.suppress(SetupError, TimeoutError, UnavailableError):
                if not await asyncio.wait_for(self._learners.obstacle("fast"), PROBE_SECONDS):
                    return await fast(*arguments)
            answer = await self._first_answer(method, *arguments, True)
        except UnavailableError:
            return await fast(*arguments)
        return answer

    async def _first_answer(self, method: str, *arguments: Any) -> Any:
        """One that lags ends the search, as the others most likely lag too."""
        for replica in sorted(self._replicas, key=lambda each: (each.is_doubted, each.load)):
            try:
                return await replica.call(method, *arguments)
            except LaggingError:
                raise
            except UnavailableError:
                continue
        raise UnavailableError("Neither a replica nor the fast learner can answer. Try again.")
