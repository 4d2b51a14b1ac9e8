"""Builds a model of another backbone or image size from the served one's samples."""

import contextlib
import logging
import time
from collections.abc import Callable

from redis import RedisError

from dualnet.engine.embedder import CHUNK
from dualnet.engine.registry import Reload
from dualnet.errors import ConflictError, DualnetError
from dualnet.files import model_folder
from dualnet.files.checkpoints import Checkpoints
from dualnet.runtime.interval import Interval
from dualnet.schemas import NextModel
from dualnet.schemas.messages import Changes, Labeled
from dualnet.serving.model import ServedModel
from dualnet.settings import LearnerSettings
from dualnet.stores.samples import SampleStore
from dualnet.training.exchange import SharedWeights
from dualnet_fast.classifier import Classifier
from dualnet_fast.index.index import LabelIndex
from dualnet_fast.persistence import Persistence, checkpoint_of

WAIT_SECONDS = 1
RETRY_SECONDS = 60

log = logging.getLogger(__name__)


class Draft:
    """The next model, as far as it has got. It resumes from its own checkpoints."""

    def __init__(self, classifier: Classifier, settings: LearnerSettings, store: SampleStore):
        self._classifier, self._store_id = classifier, store.identify()
        self._checkpoints = Checkpoints(settings.model_dir / "fast")
        weights = classifier.learner.network.backbone.trainable()
        self.shared = SharedWeights.of(weights, store.count("epoch"))
        if (state := self._checkpoints.load()) and state["store"] == self._store_id:
            classifier.restore(state["classifier"])
            if state["shared"]:
                self.shared.restore(state["shared"])
        self._applied = _samples_of(classifier.model)
        """Its table may keep fewer."""
        self.waiting, self.is_saved = 0, True

    def follow(self, served: ServedModel) -> bool:
        """Take in a little of what it lacks of that model's labels. False means nothing."""
        wanted = _samples_of(served)
        missing = [each for id, each in wanted.items() if self._applied.get(id) != each]
        changes, rest = (
            Changes(missing[:CHUNK], sorted(self._applied.keys() - wanted)),
            missing[CHUNK:],
        )
        self._classifier.apply(changes, event=0 if rest else served.event)
        self._applied = {id: self._applied[id] for id in self._applied.keys() & wanted}
        self._applied.update((each.id, each) for each in changes.samples)
        self.is_saved &= not (changes.samples or changes.removed)
        self.waiting = len(rest) + len(self._classifier.index.published.untaught)
        return bool(rest) or self._classifier.catch_up()

    def finish(self, served: LabelIndex) -> None:
        if served.published.overflows:
            self._classifier.index.recount()
        self.save(served)

    def save(self, served: LabelIndex) -> None:
        state = self._classifier.state()
        self._classifier.index.trim_queue(before=state["training"]["read"])
        index = self._classifier.index.state()
        index["scorecard"] = served.scorecard()  # It scored the labels as they came.
        training = {"snapshot": 0, "shared": self.shared.state(), "training": state["training"]}
        self._checkpoints.save(checkpoint_of(self._store_id, self.shared.epoch, index, training))
        self.is_saved = True


class BackboneMigration:
    """Sealing the draft's folder makes it the model. The next load then swaps the folders."""

    def __init__(
        self,
        settings: LearnerSettings,
        begin: Callable[[], Draft],
        served: LabelIndex,
        persistence: Persistence,
        is_busy: Callable[[], bool],
    ) -> None:
        self._settings, self._begin = settings, begin
        self._served, self._persistence, self._is_busy = served, persistence, is_busy
        self._saving, self._next_try_at = Interval(settings.checkpoint_seconds), 0.0
        self._draft: Draft | None = None
        # Now, as training would draw from the seed of the new gates. A step reports any failure.
        with contextlib.suppress(Exception):
            self._draft = begin()
        self.report = NextModel(backbone=settings.backbone, image_size=settings.image_size)
        self._note(waiting=len(served.current().labels.entries))

    def step(self) -> float:
        # While the served model lags, as after a reset, its labels are not all that there are.
        if self._is_busy() or time.monotonic() < self._next_try_at:
            return WAIT_SECONDS
        try:
            self._build()
        except (Reload, RedisError):
            raise
        except ConflictError as error:
            self._note(trouble=str(error))
            return WAIT_SECONDS
        except Exception as error:  # Whatever it is, the served model can go on.
            self._note(trouble=str(error) if isinstance(error, DualnetError) else repr(error))
            log.warning("Cannot build the next model. %s", self.report.trouble)
            self._next_try_at = time.monotonic() + RETRY_SECONDS
        else:
            self._note(trouble=None)
        return 0

    def save_changes(self) -> None:
        if self._draft and not self._draft.is_saved:
            self._draft.save(self._served)

    def _build(self) -> None:
        draft = self._draft = self._draft or self._begin()
        served, settings = self._served.current(), self._settings
        lacks_some = draft.follow(served)
        learned = max(0, len(served.labels.entries) - draft.waiting)
        self._note(learned=learned, waiting=draft.waiting)
        self._saving.run(self.save_changes)
        if lacks_some:
            return
        self._persistence.require_unpinned("It waits for the pin on {} to be released.")
        draft.finish(self._served)
        model_folder.seal(settings, draft.shared.epoch)
        self._persistence.close()
        self._draft = None
        raise Reload(f"{settings.backbone} at {settings.image_size} px takes over")

    def _note(self, **fields: object) -> None:
        self.report = self.report.model_copy(update=fields)


def _samples_of(model: ServedModel) -> dict[str, Labeled]:
    return {
        id: Labeled(id, each.label, each.task, stored_at=each.image[len(id) + 1 :])
        for id, each in model.labels.entries.items()
    }
