"""What the launcher and the gateway can ask of either learner."""

import asyncio
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from dualnet.runtime.progress import ProgressLog
from dualnet.runtime.runner import Runner, Worker
from dualnet.schemas import Moment
from dualnet.settings import LearnerSettings

SWITCH_SECONDS = 0.0002


def prepare_process(settings: LearnerSettings) -> None:
    """Call this before torch is imported."""
    # A pass takes the interpreter's lock hundreds of times, and would wait 5 ms for each.
    sys.setswitchinterval(SWITCH_SECONDS)
    if not settings.compile:  # torch would import it anyway, at over 100 MB.
        sys.modules.setdefault("triton", None)  # type: ignore[arg-type]


class LearnerWorker(Worker, Protocol):
    progress: ProgressLog

    def checkpoint(self) -> Path | None:
        """Save its work so far, and say where. None means that there is none."""


WorkerT = TypeVar("WorkerT", bound=LearnerWorker)


class LearnerActor(Generic[WorkerT]):
    def __init__(self, build: Callable[[], WorkerT], lock: Path) -> None:
        self._runner = Runner(build, lock)

    async def checkpoint(self) -> Path | None:
        return await asyncio.to_thread(self._runner.worker.checkpoint)

    async def progress(self) -> list[Moment]:
        return self._runner.worker.progress.moments()

    async def check(self) -> None:
        """Raise unless the learner is running."""
        _ = self._runner.worker

    async def stop(self) -> None:
        await asyncio.to_thread(self._runner.stop)
