"""Answers requests on a thread of its own, batching those that wait together."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from dualnet.errors import UnavailableError
from dualnet.runtime.cpu import Executor, use_cores
from dualnet.schemas.messages import Picture, Query
from dualnet.serving.model import Answer, ServedModel

MAX_BATCH = 32


@dataclass(eq=False)
class _Request:
    model: ServedModel
    images: Sequence[Picture]
    query: Query
    answers: list[Answer] = field(default_factory=list)
    outcome: Future[list[Answer]] = field(default_factory=Future)


class Batcher:
    """A lone request starts at once. A batch is whatever arrived during the pass before it.

    Long requests take turns, a batch each. One that is cancelled gets no further pass.
    """

    def __init__(self, executor: Executor, prepare: Callable[[], object] = lambda: None) -> None:
        self._executor = executor
        self._arriving: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()
        self._door, self._is_stopped = threading.Lock(), False
        threading.Thread(target=self._serve, args=[prepare], daemon=True).start()

    def submit(
        self, model: ServedModel, images: Sequence[Picture], query: Query
    ) -> Future[list[Answer]]:
        with self._door:
            if self._is_stopped:
                raise UnavailableError("The model is being replaced. Try again.")
            self._arriving.put(request := _Request(model, images, query))
        return request.outcome

    def stop(self) -> None:
        """Those that are waiting still get their answers."""
        with self._door:
            self._is_stopped = True
            self._arriving.put(None)

    def _serve(self, prepare: Callable[[], object]) -> None:
        use_cores(1)
        prepare()
        waiting: list[_Request] = []
        unfinished: list[_Request] = []
        is_open = True
        while is_open or waiting or unfinished:
            while (is_open and not waiting and not unfinished) or not self._arriving.empty():
                request = self._arriving.get()
                waiting += [request] if request else []
                is_open &= request is not None
            waiting = [each for each in waiting + unfinished if not each.outcome.cancelled()]
            unfinished = self._answer(_take_batch(waiting)) if waiting else []

    def _answer(self, batch: dict[_Request, Sequence[Picture]]) -> list[_Request]:
        """Returns the requests that have images left."""
        owners = [request for request, images in batch.items() for _ in images]
        images = [image for images in batch.values() for image in images]
        try:
            answers = owners[0].model.predict(
                images, [each.query for each in owners], self._executor
            )
        except Exception as error:
            for request in batch:
                if request.outcome.set_running_or_notify_cancel():
                    request.outcome.set_exception(error)
            return []
        for request, answer in zip(owners, answers, strict=True):
            request.answers.append(answer)
        unfinished = [each for each in batch if len(each.answers) < len(each.images)]
        for request in batch:
            if request not in unfinished and request.outcome.set_running_or_notify_cancel():
                request.outcome.set_result(request.answers)
        return unfinished


def _take_batch(waiting: list[_Request]) -> dict[_Request, Sequence[Picture]]:
    """Remove the first requests that ask the same model, and give each one's next images."""
    model, room = waiting[0].model, MAX_BATCH
    batch: dict[_Request, Sequence[Picture]] = {}
    while waiting and room and waiting[0].model is model:
        request = waiting.pop(0)
        batch[request] = request.images[len(request.answers) :][:room]
        room -= len(batch[request])
    return batch
