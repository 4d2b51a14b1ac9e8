"""The fast learner's checkpoints: what goes in them, and how a start resumes from one."""

import contextlib
import logging
from pathlib import Path

from redis import RedisError

from dualnet.errors import ConflictError, SetupError, UnavailableError
from dualnet.files.checkpoints import Checkpoints
from dualnet.files.state_file import State
from dualnet.schemas.messages import Changes
from dualnet.stores.samples import SampleStore
from dualnet_fast.classifier import Classifier, ids_in
from dualnet_fast.upgrade import upgraded

UNTRAINED: State = {"snapshot": 0, "shared": None, "training": None}
"""Training's part of a checkpoint, until the project has first had the turn."""

log = logging.getLogger(__name__)


def checkpoint_of(store_id: str, epoch: int, index: State, training: State) -> State:
    classifier = {"index": index, "training": training["training"]}
    exchange = {"snapshot": training["snapshot"], "shared": training["shared"]}
    return {"store": store_id, "epoch": epoch, **exchange, "classifier": classifier}


def training_in(checkpoint: State) -> State:
    training = upgraded(checkpoint["classifier"])["training"]
    return {name: checkpoint[name] for name in ("snapshot", "shared")} | {"training": training}


class Persistence:
    """Only the jobs lane uses it. No checkpoint depends on training, which may be starved.

    If training's part cannot be had, it is copied from the last checkpoint, and the index's
    part has the instructions that the copy has not read.
    """

    def __init__(self, model_dir: Path, classifier: Classifier, store: SampleStore) -> None:
        self.checkpoints, self._model_dir = Checkpoints(model_dir / "fast"), model_dir
        self._classifier, self._index = classifier, classifier.index
        self._store, self._store_id = store, store.identify()
        self._saved: tuple[int, str] | None = None
        """The event and the revision of the newest checkpoint."""
        self.epoch = 0
        self.fate: str | None = None
        """Why the folder is no longer this model's."""

    def resume(self) -> State | None:
        """Restore the index. Returns training's part, or None if there is no checkpoint."""
        store, classifier = self._store, self._classifier
        if not (state := self.checkpoints.load()):
            self.epoch = store.count("epoch")
            self.save(UNTRAINED)  # A new epoch is on disk before the slow learner hears of it.
        elif state["store"] == self._store_id:
            self._index.restore(upgraded(state["classifier"])["index"])
            self.epoch, self._saved = state["epoch"], self._progress()
        else:
            raise SetupError(
                f"The model in {self._model_dir.parent} learned from samples that this Redis does "
                f"not have. Start with the Redis it was made with, or move {self._model_dir} away "
                "to learn a new model."
            )
        if has_lost := store.has_lost(classifier.event, self._index.published.stamp):
            store.note_loss()
            self._saved = None  # Its event's number is now another's, which must not be trimmed.
        if has_lost or store.has_trimmed_after(classifier.event):  # Or it is new, or an old copy.
            self._apply_all_again(ids_in(state["classifier"]) if state else set())
        return training_in(state) if state else None

    def has_changed(self) -> bool:
        return self._progress() != self._saved

    def save(self, training: State | None, **changes: State | None) -> Path:
        """With no `training`, that of the last checkpoint. The changes are to the index's part."""
        self.require_folder()
        training = training or self.last_training()
        revision = self._classifier.model.revision
        index: State = self._index.state() | changes
        saved = self.checkpoints.save(checkpoint_of(self._store_id, self.epoch, index, training))
        self._index.trim_queue(before=_read(training))
        with contextlib.suppress(RedisError):  # The next checkpoint makes up for it.
            self._store.trim_events(through=self._saved[0] if self._saved else 0)
        self._saved = index["current"]["event"], revision
        steps = training["training"]["learner"]["steps"] if training["training"] else 0
        log.info("Checkpointed step %d and event %d", steps, self._saved[0])
        return saved

    def last_training(self) -> State:
        try:
            state = self.checkpoints.load()
        except SetupError as error:  # No reason to stop a learner that is running.
            raise UnavailableError(str(error)) from error
        if state and _read(training := training_in(state)) >= self._index.published.queue.start:
            return training
        if self._classifier.trainer:
            raise UnavailableError(
                "The last checkpoint is damaged, and training is busy. Try again."
            )
        self._index.requeue()
        return UNTRAINED

    def reset(self) -> None:
        """With no checkpoint, the next load starts a new epoch from the stored samples."""
        self.require_unpinned("{} is pinned. Release it before a reset.")
        if self._index.archive:
            self._index.archive.discard()
        self.checkpoints.clear()
        self.fate = "reset"
        log.info("Reset. Learning starts afresh from the stored samples")

    def close(self) -> None:
        """A command that is still under way must not write to the next model's folder."""
        self.fate = self.fate or "replaced"
        if self._index.archive:
            self._index.archive.close()

    def require_folder(self) -> None:
        if self.fate:
            raise UnavailableError(f"The model is being {self.fate}. Try again.")

    def require_unpinned(self, refusal: str) -> None:
        self.require_folder()
        if pinned := self._index.published.pinned:
            raise ConflictError(refusal.format(pinned.version))

    def _apply_all_again(self, known: set[str]) -> None:
        classifier, store = self._classifier, self._store
        overflows = self._index.published.overflows
        event = store.announce_labels(classifier.model.labels.entries if overflows else None)
        classifier.apply(Changes(removed=store.without_label(list(known))), event)
        if overflows:  # A second event about a sample in the overflow would count it twice.
            self._index.recount()

    def _progress(self) -> tuple[int, str]:
        return self._classifier.event, self._classifier.model.revision


def _read(training: State) -> int:
    return int(training["training"]["read"]) if training["training"] else 0
