"""Answers predictions on a thread of its own, batching those that wait together."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from dualnet.runtime.cpu import use_cores
from dualnet.schemas import Prediction, Query

MAX_BATCH = 32

Predict = Callable[[Sequence[bytes], Sequence[Query]], list[Prediction]]


class _Request(NamedTuple):
    image: bytes
    query: Query
    answer: Future[Prediction]


class Batcher:
    """A lone request starts at once. A batch is whatever arrived during the pass before it."""

    def __init__(self, predict: Predict) -> None:
        self._predict = predict
        self._waiting: queue.SimpleQueue[list[_Request] | None] = queue.SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def submit(self, images: Sequence[bytes], query: Query) -> list[Future[Prediction]]:
        requests = [_Request(image, query, Future()) for image in images]
        self._waiting.put(requests)
        return [request.answer for request in requests]

    def stop(self) -> None:
        """Those that are waiting still get their answers."""
        self._waiting.put(None)

    def _serve(self) -> None:
        use_cores(1)
        requests: list[_Request] = []
        is_open = True
        while is_open or requests:
            while (is_open and not requests) or not self._waiting.empty():
                more = self._waiting.get()
                requests += more or []
                is_open &= more is not None
            batch, requests = requests[:MAX_BATCH], requests[MAX_BATCH:]
            if wanted := [each for each in batch if each.answer.set_running_or_notify_cancel()]:
                self._answer(wanted)

    def _answer(self, batch: list[_Request]) -> None:
        try:
            predictions = self._predict(
                [each.image for each in batch], [each.query for each in batch]
            )
        except Exception as error:
            for request in batch:
                request.answer.set_exception(error)
        else:
            for request, prediction in zip(batch, predictions, strict=True):
                request.answer.set_result(prediction)
