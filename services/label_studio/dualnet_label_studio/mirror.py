"""Keeps one sample for each annotated task. A webhook only says where to look."""

import logging
import threading
import time
from typing import NamedTuple
from urllib.parse import unquote

from dualnet.client import Client
from dualnet.client.inputs import Sample
from dualnet.errors import DualnetError, InputError, NotFoundError, ServiceError
from dualnet.names import digest_of
from dualnet.schemas import StoredSample
from dualnet_label_studio.annotations import Answer, answer_of
from dualnet_label_studio.ledger import Ledger
from dualnet_label_studio.studio import Question, Studio, Task

CATCH_UP_SECONDS = 300
RETRY_SECONDS = 5
NOT_FOUND, REJECTED = 404, 422

log = logging.getLogger(__name__)


class Pairing(NamedTuple):
    """The two projects, as they are during one step."""

    question: Question
    multi_label: bool
    ledger: Ledger


class Mirror:
    def __init__(self, studio: Studio, client: Client) -> None:
        self._studio, self._client = studio, client
        self._news = threading.Condition()
        self._changed: set[int] = set()
        self._catch_up_at = 0.0
        self._complaints: dict[int, str] = {}
        self._ledger: Ledger | None = None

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
                pairing = self._pairing()
                for id in changed:
                    sample = self._sample(_id(pairing.question, id))
                    self._mirror(id, self._studio.task(id), sample, pairing)
        except DualnetError:
            self.notice(None)
            raise

    def _is_due(self) -> bool:
        return time.monotonic() >= self._catch_up_at

    def _pairing(self) -> Pairing:
        question, status = self._studio.question(), self._client.status()
        pair = status.store or self._client.url, question.project
        if not self._ledger or self._ledger.pair != pair:
            self._ledger = Ledger(pair)
        return Pairing(question, status.multi_label, self._ledger)

    def _catch_up(self) -> None:
        question = (pairing := self._pairing()).question
        ours = self._client.samples(metadata={"label_studio_project": question.project})
        samples = {each.id: each for each in ours}
        for task in self._studio.annotated_tasks():
            self._mirror(task["id"], task, samples.pop(_id(question, task["id"]), None), pairing)
        for sample in samples.values():
            id = sample.metadata.get("label_studio_task")
            if isinstance(id, int) and sample.id == _id(question, id):
                self._mirror(id, self._studio.task(id), sample, pairing)

    def _mirror(
        self, id: int, task: Task | None, sample: StoredSample | None, pairing: Pairing
    ) -> None:
        """While its annotation stays the same, a correction or a deletion in dualnet stands."""
        question, multi_label, ledger = pairing
        try:
            if not task or not (answer := answer_of(task, question, multi_label)):
                self._forget(id, sample, ledger)
                return
            learned = sample.metadata.get("annotation") if sample else ledger.stamp_of(id)
            if learned != answer.stamp:
                self._learn(task, answer, sample, question)
            ledger.note(id, answer.stamp)
        except (InputError, NotFoundError, ServiceError) as error:
            if isinstance(error, ServiceError) and error.status != REJECTED:
                raise
            self._forget(id, sample, ledger)  # Its label is not the annotation's any more.
            if self._complaints.get(id) != str(error):
                log.warning("Task %d is left out. %s", id, error)
            self._complaints[id] = str(error)

    def _learn(
        self, task: Task, answer: Answer, sample: StoredSample | None, question: Question
    ) -> None:
        address = task["data"].get(question.field)
        digest = digest_of(image := self._studio.image(task["id"], address))
        name: str | None = unquote(address).rpartition("/")[2]
        if sample and sample.metadata.get("image") == digest:
            name = sample.name  # Under another name, it would keep its old metadata.
        elif sample:
            self._client.delete(sample.id)
        metadata = {"label_studio_project": question.project, "label_studio_task": task["id"]}
        metadata |= {"annotation": answer.stamp, "image": digest}
        id = _id(question, task["id"])
        sent = Sample(image, id=id, name=name, metadata=metadata, labels=answer.labels)
        self._client.learn(sent, by=answer.by, overrule=True)
        log.info("Task %d is labelled %r", task["id"], ", ".join(answer.labels))

    def _forget(self, id: int, sample: StoredSample | None, ledger: Ledger) -> None:
        ledger.note(id, None)
        if sample and self._sample(sample.id):
            self._client.delete(sample.id)
            log.info("Task %d has no label any more", id)

    def _sample(self, id: str) -> StoredSample | None:
        try:
            return self._client.sample(id)
        except ServiceError as error:
            if error.status == NOT_FOUND:
                return None
            raise


def _id(question: Question, task: int) -> str:
    return f"label-studio-{question.project}-{task}"
