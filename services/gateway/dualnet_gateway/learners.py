"""The gateway's calls to the two actors."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray.exceptions import RayError, RayTaskError

from dualnet.errors import UnavailableError
from dualnet.schemas import Prediction, Query

CHECK_SECONDS = 5
CHECKPOINT_SECONDS = 100
PREDICT_SECONDS = 60
"""Plus a second for each image."""


@dataclass(frozen=True)
class Learners:
    slow: Any
    fast: Any

    async def predict(self, images: list[bytes], query: Query) -> list[Prediction]:
        call = self.fast.predict.remote(images, query)
        predictions: list[Prediction] = await _answer("fast", call, PREDICT_SECONDS + len(images))
        return predictions

    async def checkpoint(self) -> list[Path]:
        """Have both save their work so far, and say where."""
        paths = await asyncio.gather(
            _answer("fast", self.fast.checkpoint.remote(), CHECKPOINT_SECONDS),
            _answer("slow", self.slow.checkpoint.remote(), CHECKPOINT_SECONDS),
        )
        return list(filter(None, paths))

    async def check(self) -> None:
        """Raise unless both learners are running."""
        await _answer("fast", self.fast.check.remote(), CHECK_SECONDS)
        await _answer("slow", self.slow.check.remote(), CHECK_SECONDS)


async def _answer(learner: str, call: Any, seconds: float) -> Any:
    try:
        return await asyncio.wait_for(call, seconds)
    except RayTaskError as error:
        raise error.cause from None
    except (RayError, TimeoutError) as error:
        raise UnavailableError(f"The {learner} learner is not answering. Try again.") from error
