"""The gateway's calls to the two actors."""

import asyncio
import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from dualnet.errors import DualnetError, UnavailableError
from dualnet.schemas import (
    Audit,
    Embeddings,
    Groups,
    Inspection,
    Neighbours,
    Prediction,
    Progress,
    Quality,
    Review,
    Suspect,
    Versions,
)
from dualnet.schemas.messages import Picture, Query
from dualnet.settings import LearnerSettings

SLOW, FAST = "slow-learner", "fast-learner"
CHECK_SECONDS = 5
JOB_SECONDS = 100
"""A job waits for a step to end, and most write a checkpoint."""
ASK_SECONDS = 60
TEACHER_SECONDS = 3
"""For each image."""

Learner = Literal["slow", "fast"]
LEARNERS: tuple[Learner, Learner] = "slow", "fast"


@dataclass(frozen=True)
class Learners:
    """Each has the async methods of its actor, whether through Ray or in this process."""

    slow: Any
    fast: Any
    project: str = ""
    """The id of the one that the calls are about."""

    async def predict(self, images: list[Picture], query: Query) -> list[Prediction]:
        return list(await self._call("fast", "predict", ASK_SECONDS + len(images), images, query))

    async def embed(self, images: list[Picture]) -> Embeddings:
        embeddings: Embeddings = await self._call(
            "fast", "embed", ASK_SECONDS + len(images), images
        )
        return embeddings

    async def review(self, limit: int, wait: float, after: int) -> Review:
        review: Review = await self._call("fast", "review", ASK_SECONDS + wait, limit, wait, after)
        return review

    async def audit(self, limit: int, after: int) -> Audit:
        audit: Audit = await self._call("fast", "audit", ASK_SECONDS + limit, limit, after)
        return audit

    async def consult(
        self, settings: LearnerSettings, ids: list[str], files: list[bytes]
    ) -> list[bytes]:
        seconds = ASK_SECONDS + TEACHER_SECONDS * (len(ids) + len(files))
        return list(await self._call("slow", "consult", seconds, settings, ids, files))

    async def second_opinions(self, ids: list[str]) -> dict[str, str | None]:
        """The teacher's, as far as it has them at hand."""
        with contextlib.suppress(DualnetError):
            return dict(await self._call("fast", "second_opinions", CHECK_SECONDS, ids))
        return {}

    async def groups(self, limit: int, wait: float) -> Groups:
        groups: Groups = await self._call("fast", "groups", ASK_SECONDS + wait, limit, wait)
        return groups

    async def confident(self, limit: int, wait: float, least: float, after: int) -> Groups:
        arguments = limit, wait, least, after
        groups: Groups = await self._call("fast", "confident", ASK_SECONDS + wait, *arguments)
        return groups

    async def similar(
        self, id: str, limit: int, wait: float, unlabeled: bool, after: int
    ) -> Neighbours:
        arguments = id, limit, wait, unlabeled, after
        found: Neighbours = await self._call("fast", "similar", ASK_SECONDS + wait, *arguments)
        return found

    async def suspects(self, after: int) -> list[Suspect]:
        return list(await self._call("fast", "suspects", ASK_SECONDS, after))

    async def quality(self, task: str | None) -> Quality:
        quality: Quality = await self._call("fast", "quality", ASK_SECONDS, task)
        return quality

    async def inspection(self) -> Inspection:
        inspection: Inspection = await self._call("fast", "inspection", ASK_SECONDS)
        return inspection

    async def versions(
        self, action: Literal["versions", "pin", "roll_back", "reset"] = "versions", *arguments: Any
    ) -> Versions:
        """As they are after the action."""
        versions: Versions = await self._call("fast", action, JOB_SECONDS, *arguments)
        return versions

    async def progress(self) -> Progress:
        """A learner that is down has none."""
        progress = Progress(slow=[], fast=[])
        with contextlib.suppress(DualnetError):
            progress.slow = await self._call("slow", "progress", CHECK_SECONDS)
        with contextlib.suppress(DualnetError):
            progress.fast = await self._call("fast", "progress", CHECK_SECONDS)
        return progress

    async def await_pause(self) -> None:
        """A slow learner that is down takes no step either."""
        with contextlib.suppress(DualnetError):
            await self._call("slow", "settle", JOB_SECONDS)

    async def checkpoint(self, *learners: Learner) -> list[Path]:
        """Have them save their work so far, and say where."""
        calls = (self._call(each, "checkpoint", JOB_SECONDS) for each in learners)
        return list(filter(None, await asyncio.gather(*calls)))

    async def try_out(self, settings: LearnerSettings) -> None:
        await self._call("fast", "try_out", JOB_SECONDS, settings)

    async def refresh(self) -> None:
        """Have both follow a change of the project. One that is down does so as it starts."""
        calls = (self._call(each, "refresh", JOB_SECONDS) for each in LEARNERS)
        await asyncio.gather(*calls, return_exceptions=True)

    async def check(self) -> None:
        """Raise unless both learners are running."""
        await self._call("fast", "check", CHECK_SECONDS)
        await self._call("slow", "check", CHECK_SECONDS)

    async def obstacle(self, learner: Learner) -> DualnetError | None:
        """What keeps it from running."""
        try:
            await self._call(learner, "check", CHECK_SECONDS)
        except DualnetError as error:
            return error
        return None

    async def _call(self, learner: Learner, method: str, seconds: float, *arguments: Any) -> Any:
        try:
            async with asyncio.timeout(seconds):
                return await getattr(getattr(self, learner), method)(self.project, *arguments)
        except (ConnectionError, TimeoutError) as error:
            raise UnavailableError(f"The {learner} learner is not answering. Try again.") from error
