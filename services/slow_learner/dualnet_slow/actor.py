"""The slow learner's Ray actor."""

import asyncio
from typing import TYPE_CHECKING

from dualnet.runtime.actor import LearnerActor, prepare_process
from dualnet.settings import LearnerSettings

if TYPE_CHECKING:
    from dualnet_slow.worker import SlowWorker


class SlowLearnerActor(LearnerActor["SlowWorker"]):
    def __init__(self, settings: LearnerSettings) -> None:
        super().__init__(lambda: _build(settings), settings.lock_of("slow"))

    async def settle(self) -> None:
        await asyncio.to_thread(self._runner.worker.settle)


def _build(settings: LearnerSettings) -> "SlowWorker":
    prepare_process(settings)
    # The launcher imports this module too, and torch would cost it 500 MB.
    from dualnet_slow.worker import SlowWorker

    return SlowWorker(settings)
