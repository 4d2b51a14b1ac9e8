"""Predictions for tasks, in Label Studio's terms."""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from dualnet.client import Client
from dualnet.errors import DualnetError, InputError, NotFoundError, ServiceError
from dualnet.names import normalize_name
from dualnet.schemas import Prediction
from dualnet_label_studio.mirror import REJECTED
from dualnet_label_studio.studio import Question, Studio

ANSWER_SECONDS = 10
"""Label Studio gives up on a request after 100 s, and its web server may do so sooner."""
BATCH = 20

log = logging.getLogger(__name__)

Suggestion = dict[str, Any]
Addresses = Mapping[int, object]
"""Each task's image, by the task's id."""


class Suggestions:
    def __init__(self, studio: Studio, client: Client) -> None:
        self._studio, self._client = studio, client
        self._promised: set[int] = set()
        self._lock = threading.Lock()

    def in_time(
        self, tasks: Sequence[tuple[int, object]], question: Question
    ) -> tuple[list[Suggestion | None], Addresses]:
        """For as many of the first tasks as there is time for, and the tasks left for `send`."""
        deadline, ready = time.monotonic() + ANSWER_SECONDS, list[Suggestion | None]()
        for id, address in tasks:
            if time.monotonic() >= deadline:
                break
            ready.append(None if id in self._promised else self._suggest(id, address, question))
        with self._lock:
            left = {id: it for id, it in tasks[len(ready) :] if id not in self._promised}
            self._promised.update(left)
        return ready, left

    def send(self, tasks: Addresses, question: Question) -> None:
        """Predict after the reply, and store the predictions through Label Studio's API."""
        ids = list(tasks)
        log.info("%d more tasks get their predictions in the background", len(ids))
        try:
            for start in range(0, len(ids), BATCH):
                found = {
                    id: self._suggest(id, tasks[id], question) for id in ids[start : start + BATCH]
                }
                self._store([it | {"task": id} for id, it in found.items() if it])
            log.info("The %d tasks are done", len(ids))
        except DualnetError as error:
            log.warning("%s Retrieve the predictions again for the tasks that have none.", error)
        finally:
            with self._lock:
                self._promised.difference_update(ids)

    def _store(self, suggestions: list[Suggestion]) -> None:
        try:
            self._studio.add_predictions(suggestions)
        except InputError as error:  # One of the tasks may have been deleted meanwhile.
            if len(suggestions) == 1:
                log.warning("Task %d gets no prediction. %s", suggestions[0]["task"], error)
                return
            for each in suggestions:
                self._store([each])

    def _suggest(self, id: int, address: object, question: Question) -> Suggestion | None:
        try:
            prediction = self._client.predict(self._studio.image(id, address), top_k=1)
        except (InputError, NotFoundError, ServiceError) as error:
            if isinstance(error, ServiceError) and error.status != REJECTED:
                raise
            log.warning("Task %d gets no prediction. %s", id, error)
            return None
        if not (chosen := _choices(prediction, question)):
            return None
        tags = {"from_name": question.from_name, "to_name": question.to_name}
        result = tags | {"type": "choices", "value": {"choices": chosen}}
        return {
            "result": [result],
            "score": prediction.confidence,
            "model_version": prediction.revision,
        }


def _choices(prediction: Prediction, question: Question) -> list[str]:
    """They are ticked for the annotator, so an image that resembles no class gets none."""
    spellings = {normalize_name(each): each for each in question.choices}
    labels = [prediction.label] if prediction.tags is None else [it.label for it in prediction.tags]
    chosen = [spellings[each] for each in labels if each in spellings and not prediction.unknown]
    return chosen if question.is_multiple else chosen[:1]
