"""Answers requests with a copy of the served model, once it has made sure that it is current."""

from collections import deque
from collections.abc import Sequence
from typing import Any

from dualnet.engine.answering import WAIT_SECONDS, Patience, ask, embed, require_answerable
from dualnet.engine.process import Process
from dualnet.engine.scheduler import Job, Lane, Steps
from dualnet.errors import LaggingError
from dualnet.files import state_file
from dualnet.schemas import Embeddings, Prediction
from dualnet.schemas.messages import Picture, Query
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
    def __init__(self, settings: LearnerSettings, project: str, process: Process[Any]) -> None:
        store_id = SampleStore(connect(settings.redis_url).within(project)).identify()
        self._log = LogReader(connect(settings.volatile_redis_url).within(project), store_id)
        self._engine, self.images = process.engine, 0
        self.follower = Follower(settings, self._engine, self._log, process.streams)
        self._newest, self._patience = (
            TimedRead(self._log.vouched_for),
            Patience(self.follower.moved),
        )
        self._unreported: deque[tuple[Answer, str | None]] = deque(maxlen=MOST_REPORTED)
        self.jobs = [*self.follower.jobs, Job(Lane.JOBS, self._report)]

    async def predict(
        self, images: Sequence[Picture], query: Query, may_lag: bool
    ) -> list[Prediction]:
        copy = await self._current(query.after, may_lag)
        require_answerable(copy.model, query, copy.is_pinned)
        answers = await ask(self._engine, copy.model, images, query)
        for each in answers:
            each.prediction.pending = copy.lacks(query.after)
        self._unreported.extend([(each, query.task) for each in answers if query.monitor])
        self.images += len(images)
        return [each.prediction for each in answers]

    async def embed(self, images: Sequence[Picture], may_lag: bool) -> Embeddings:
        return await embed(self._engine, (await self._current(0, may_lag)).model, images)

    def prepare(self) -> Steps[None]:
        yield from ()

    def close(self, keep: bool) -> Steps[None]:
        yield from ()

    async def _current(self, event: int, may_lag: bool) -> Copy:
        """With all that the log has, and after a short wait with the event too."""
        if may_lag:
            return self.follower.copy
        if not (newest := await self._newest.read()):
            raise LaggingError("Nothing vouches for the log of the served model.")
        follower = self.follower
        if not await follower.moved.wait_for(
            lambda: follower.copy.position >= newest, WAIT_SECONDS
        ):
            raise LaggingError("It is behind the log of the served model.")
        await self._patience.wait(lambda: event - self.follower.copy.lacks(event), event)
        return self.follower.copy

    def _report(self) -> float:
        latest = [self._unreported.popleft() for _ in range(len(self._unreported))]
        if answers := [
            (prediction.model_dump(exclude={"similar", "defect"}), feature.clone(), task, level)
            for (feature, prediction, level), task in latest
        ]:
            self._log.add_answers(state_file.to_bytes({"answers": answers}))
        return REPORT_SECONDS
