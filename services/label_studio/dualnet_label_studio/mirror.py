"""Keeps one sample for each annotated task. A webhook only says where to look."""

import logging
import threading
import time
from typing import Any, NamedTuple
from urllib.parse import unquote

from dualnet.client import Client
from dualnet.errors import DualnetError, InputError, NotFoundError, ServiceError
from dualnet.names import Metadata, digest_of
from dualnet.schemas import StoredSample
from dualnet_label_studio.studio import Question, Studio, Task

CATCH_UP_SECONDS = 300
RETRY_SECONDS = 5
NOT_FOUND, REJECTED = 404, 422

log = logging.getLogger(__name__)


class Answer(NamedTuple):
    label: str
    by: str | None
    stamp: str
    """It changes whenever the annotation does."""


def answer_of(task: Task, question: Question) -> Answer | None:
    """The ground truth, or else the newest annotation that makes a choice."""

    def choices(annotation: dict[str, Any]) -> list[str]:
        parts = (
            it for it in annotation["result"] or () if it.get("from_name") == question.from_name
        )
        return [choice for part in parts for choice in part["value"]["choices"]]

    made = [each for each in task["annotations"] if not each["was_cancelled"] and choices(each)]
    if not made:
        return None
    best = max(made, key=lambda each: (each["ground_truth"], each["updated_at"]))
    label, *others = choices(best)
    if others:
        raise InputError("Its annotation makes several choices, and a sample has one label.")
    by = best.get("created_username", "").rpartition(",")[0].strip()  # It ends in the user's id.
    return Answer(label, by or None, f"{best['id']} {best['updated_at']}")


class Mirror:
    def __init__(self, studio: Studio, client: Client) -> None:
        self._studio, self._client = studio, client
        self._news = threading.Condition()
        self._changed: set[int] = set()
        self._catch_up_at = 0.0
        self._complaints: dict[int, str] = {}

    def notice(self, task: int | None) -> None:
        """A task has changed. With None, any may have."""
        with self._news:
            if task is None:
                self._catch_up_at = 0
            else:
                self._changed.add(task)
            self._news.notify()

    def run(self) -> None:
        while True:
            with self._news:
                self._news.wait_for(lambda: self._changed or self._is_due(), RETRY_SECONDS)
            try:
                self.step()
            except DualnetError as error:
                log.warning("%s Trying again.", error)
                time.sleep(RETRY_SECONDS)

    def step(self) -> None:
        with self._news:
            changed, self._changed, is_due = self._changed, set(), self._is_due()
            if is_due:
                self._catch_up_at = time.monotonic() + CATCH_UP_SECONDS
        try:
            if is_due:
                self._catch_up()
            elif changed:
                question = self._studio.question()
                for id in changed:
                    self._mirror(id, self._studio.task(id), self._sample(id), question)
        except DualnetError:
            self.notice(None)
            raise

    def _is_due(self) -> bool:
        return time.monotonic() >= self._catch_up_at

    def _catch_up(self) -> None:
        question = self._studio.question()
        ours = self._client.samples(metadata={"label_studio_project": self._studio.project})
        samples = {each.id: each for each in ours}
        for task in self._studio.annotated_tasks():
            self._mirror(task["id"], task, samples.pop(self._id(task["id"]), None), question)
        for sample in samples.values():
            if isinstance(
                id := sample.metadata.get("label_studio_task"), int
            ) and sample.id == self._id(id):
                self._mirror(id, self._studio.task(id), sample, question)

    def _mirror(
        self, id: int, task: Task | None, sample: StoredSample | None, question: Question
    ) -> None:
        """While its annotation stays the same, a sample keeps any correction made in dualnet."""
        try:
            if not task or not (answer := answer_of(task, question)):
                self._forget(id, sample)
            elif not sample or sample.metadata.get("annotation") != answer.stamp:
                self._learn(id, task["data"].get(question.field), answer, sample)
        except (InputError, NotFoundError, ServiceError) as error:
            if isinstance(error, ServiceError) and error.status != REJECTED:
                raise
            self._forget(id, sample)  # Its label is not the annotation's any more.
            if self._complaints.get(id) != str(error):
                log.warning("Task %d is left out. %s", id, error)
            self._complaints[id] = str(error)

    def _learn(self, id: int, address: str, answer: Answer, sample: StoredSample | None) -> None:
        digest = digest_of(image := self._studio.image(address))
        name: str | None = unquote(address).rpartition("/")[2]
        if sample and sample.metadata.get("image") == digest:
            name = sample.name  # Under another name, it would keep its old metadata.
        elif sample:
            self._client.delete(sample.id)
        metadata: Metadata = {"label_studio_project": self._studio.project, "label_studio_task": id}
        metadata |= {"annotation": answer.stamp, "image": digest}
        self._client.learn(
            image,
            answer.label,
            id=self._id(id),
            name=name,
            metadata=metadata,
            by=answer.by,
            overrule=True,
        )
        log.info("Task %d is labelled %r", id, answer.label)

    def _forget(self, id: int, sample: StoredSample | None) -> None:
        if sample and self._sample(id):
            self._client.delete(sample.id)
            log.info("Task %d has no label any more", id)

    def _sample(self, task: int) -> StoredSample | None:
        try:
            return self._client.sample(self._id(task))
        except ServiceError as error:
            if error.status == NOT_FOUND:
                return None
            raise

    def _id(self, task: int) -> str:
        return f"label-studio-{self._studio.project}-{task}"
