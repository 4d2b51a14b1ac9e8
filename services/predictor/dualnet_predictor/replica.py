"""Answers requests with a copy of the served model, once it has made sure that it is current."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from functools import partial

from dualnet.engine.engine import Engine
from dualnet.errors import LaggingError
from dualnet.files import state_file
from dualnet.runtime import cpu
from dualnet.runtime.interval import Interval
from dualnet.runtime.runner import Loop
from dualnet.schemas import Embeddings, Prediction
from dualnet.schemas.messages import Picture, Query
from dualnet.serving.answering import (
    POLL_SECONDS,
    WAIT_SECONDS,
    Answering,
    Patience,
    require_answerable,
)
from dualnet.serving.model import Answer
from dualnet.settings import LearnerSettings
from dualnet.stores import connect
from dualnet.stores.model_log import LogReader
from dualnet.stores.samples import SampleStore
from dualnet.stores.timed_read import TimedRead
from dualnet_predictor.follower import Copy, Follower

MOST_REPORTED = 100
"""The drift monitor judges by no more."""
REPORT_SECONDS = 0.5


class Replica:
    def __init__(self, settings: LearnerSettings, project: str, engine: Engine) -> None:
        store_id = SampleStore(connect(settings.redis_url).within(project)).identify()
        self._log = LogReader(connect(settings.volatile_redis_url).within(project), store_id)
        cpu.use_cores(1)
        cpu.keep_freed_memory()
        self.follower, self.images = Follower(settings, engine.untrained, self._log), 0
        self._answering = Answering(engine.run, engine.run)
        self._newest = TimedRead(self._log.vouched_for)
        self._patience = Patience()
        self._unreported: deque[tuple[Answer, str | None]] = deque(maxlen=MOST_REPORTED)
        self._releasing = Interval(cpu.RELEASE_SECONDS, at_once=True)
        turns = self.follower.turn, self._report
        self.loops = [Loop(turn, prepare=partial(cpu.use_cores, 1)) for turn in turns]

    async def predict(
        self, images: Sequence[Picture], query: Query, may_lag: bool
    ) -> list[Prediction]:
        copy = await self._current(query.after, may_lag)
        require_answerable(copy.model, query, copy.is_pinned)
        answers = await self._answering.ask(copy.model, images, query)
        for each in answers:
            each.prediction.pending = copy.lacks(query.after)
        self._unreported.extend([(each, query.task) for each in answers])
        self.images += len(images)
        return [each.prediction for each in answers]

    async def embed(self, images: Sequence[Picture], may_lag: bool) -> Embeddings:
        return await self._answering.embed((await self._current(0, may_lag)).model, images)

    def close(self, keep: bool) -> None:
        self._answering.stop()

    async def _current(self, event: int, may_lag: bool) -> Copy:
        """With all that the log has, and after a short wait with the event too."""
        if may_lag:
            return self.follower.copy
        if not (newest := await self._newest.read()):
            raise LaggingError("Nothing vouches for the log of the served model.")
        deadline = time.monotonic() + WAIT_SECONDS
        while self.follower.copy.position < newest:
            if time.monotonic() > deadline:
                raise LaggingError("It is behind the log of the served model.")
            await asyncio.sleep(POLL_SECONDS)
        await self._patience.wait(lambda: event - self.follower.copy.lacks(event), event)
        return self.follower.copy

    def _report(self) -> float:
        self._releasing.run(cpu.release_freed_memory)
        latest = [self._unreported.popleft() for _ in range(len(self._unreported))]
        if answers := [
            (prediction.model_dump(exclude={"similar", "defect"}), feature.clone(), task, level)
            for (feature, prediction, level), task in latest
        ]:
            self._log.add_answers(state_file.to_bytes({"answers": answers}))
        return REPORT_SECONDS
