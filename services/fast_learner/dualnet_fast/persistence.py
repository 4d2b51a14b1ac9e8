"""The fast learner's checkpoints: what goes in them, and how a start resumes from one."""

import contextlib
import logging
import threading
from collections.abc import Iterator
from pathlib import Path

from redis import RedisError

from dualnet.errors import ConflictError, SetupError, UnavailableError
from dualnet.files.checkpoints import Checkpoints
from dualnet.files.state_file import State
from dualnet.schemas.messages import Changes
from dualnet.serving.model import ServedModel
from dualnet.stores.samples import SampleStore
from dualnet.training.exchange import SharedWeights
from dualnet_fast.classifier import Classifier, ids_in
from dualnet_fast.training.loop import Training
from dualnet_fast.upgrade import upgraded

PIN_PATIENCE = 0.5
"""A pin needs nothing of training, so it hardly waits for a step to end."""

log = logging.getLogger(__name__)


def checkpoint_of(classifier: State, store_id: str, shared: SharedWeights, snapshot: int) -> State:
    return {
        "store": store_id,
        "epoch": shared.epoch,
        "snapshot": snapshot,
        "shared": shared.state(),
        "classifier": classifier,
    }


class Persistence:
    """No checkpoint depends on the training thread, which a busy machine may starve.

    If training cannot be paused, its part is copied from the last checkpoint, and the index's
    part has the instructions that it has not read.
    """

    def __init__(
        self,
        checkpoints: Checkpoints,
        classifier: Classifier,
        training: Training,
        store: SampleStore,
    ) -> None:
        self.checkpoints, self._classifier, self._training = checkpoints, classifier, training
        self._index, self._store, self._store_id = classifier.index, store, store.identify()
        self._one_at_a_time = threading.RLock()
        self._saved: tuple[int, str, int] = 0, "", 0
        """The event, the revision and the step of the newest checkpoint."""
        self.is_reset = self._is_retired = False

    def resume(self, state: State | None, model_dir: Path) -> None:
        classifier, store, link = self._classifier, self._store, self._training.link
        if state:
            if state["store"] != self._store_id:
                raise SetupError(
                    f"The model in {model_dir.parent} learned from samples that this Redis does "
                    f"not have. Start with the Redis it was made with, or move {model_dir} away "
                    "to learn a new model."
                )
            classifier.restore(state["classifier"])
            link.shared.restore(state["shared"])
            link.counter = state["snapshot"]
            self._saved = self._progress()
        else:
            self.save(is_paused=True)  # A new epoch is on disk before the slow learner hears of it.
        if has_lost := store.has_lost(classifier.event, self._index.published.stamp):
            store.note_loss()
            self._saved = (
                0,
                "",
                0,
            )  # Its event's number is now another's, which must not be trimmed.
        if has_lost or store.has_trimmed_after(classifier.event):  # Or it is new, or an old copy.
            self._apply_all_again()

    def _apply_all_again(self) -> None:
        classifier, store = self._classifier, self._store
        overflows = self._index.published.overflows
        event = store.announce_labels(classifier.model.labels.entries if overflows else None)
        gone = store.without_label(list(ids_in(classifier.state())))
        classifier.apply(Changes(removed=gone), event)
        if overflows:  # A second event about a sample in the overflow would count it twice.
            self._index.recount()

    def save_changes(self, is_paused: bool) -> None:
        if self._progress() != self._saved and not self.is_reset:
            self.save(is_paused)

    def save_now(self, patience: float) -> Path:
        """A new checkpoint, as an old one may be damaged."""
        with self._training.paused(patience) as is_paused:
            return self.save(is_paused)

    def pin(self, model: ServedModel | None) -> None:
        """No event records a pin, so it takes effect only once a checkpoint has it."""
        with self._training.paused(PIN_PATIENCE) as is_paused, self._one_at_a_time:
            self.save(is_paused, pin=model.state() if model else None)
            self._index.pin(model)

    def reset(self) -> None:
        """With no checkpoint, the next worker starts a new epoch from the stored samples."""
        with self._one_at_a_time:
            self.require_folder()
            if pinned := self._index.published.pinned:
                raise ConflictError(f"{pinned.version} is pinned. Release it before a reset.")
            self._index.discard_versions()
            self.checkpoints.clear()
            self.is_reset = True

    @contextlib.contextmanager
    def retiring(self) -> Iterator[None]:
        """Leave the folder to the next model, unless a pin has promised this one's answers."""
        with self._one_at_a_time:
            self.require_folder()
            if pinned := self._index.published.pinned:
                raise ConflictError(f"It waits for the pin on {pinned.version} to be released.")
            yield
            self.close()

    def close(self) -> None:
        """A request that is still under way must not write to the next worker's folder."""
        with self._one_at_a_time:
            self._is_retired = True
            self._index.close_versions()

    def save(self, is_paused: bool, **changes: State | None) -> Path:
        """The changes are to the index's part."""
        with self._one_at_a_time:
            self.require_folder()
            state = self._training_part() if is_paused else self._last_training_part()
            training, revision = state["classifier"]["training"], self._classifier.model.revision
            index: State = self._index.state() | changes
            state["classifier"]["index"] = index
            saved = self.checkpoints.save(state)
            self._index.trim_queue(before=training["read"])
            with contextlib.suppress(RedisError):  # The next checkpoint makes up for it.
                self._store.trim_events(through=self._saved[0])
            event, steps = index["current"]["event"], training["learner"]["steps"]
            self._saved = event, revision, steps
            log.info("Checkpointed step %d and event %d", steps, event)
            return saved

    def require_folder(self) -> None:
        """Raise if the folder is no longer this model's."""
        if self.is_reset or self._is_retired:
            fate = "reset" if self.is_reset else "replaced"
            raise UnavailableError(f"The model is being {fate}. Try again.")

    def _progress(self) -> tuple[int, str, int]:
        model = self._classifier.model
        return model.event, model.revision, self._classifier.learner.steps

    def _training_part(self) -> State:
        link = self._training.link
        training = {"training": self._classifier.training_state()}
        return checkpoint_of(training, self._store_id, link.shared, link.counter)

    def _last_training_part(self) -> State:
        try:
            state = self.checkpoints.load()
        except SetupError as error:  # No reason to stop a learner that is running.
            raise UnavailableError(str(error)) from error
        if state:
            training = upgraded(state["classifier"])["training"]
            if training["read"] >= self._index.published.queue.start:
                return state | {"classifier": {"training": training}}
        raise UnavailableError("The last checkpoint is damaged, and training is busy. Try again.")
