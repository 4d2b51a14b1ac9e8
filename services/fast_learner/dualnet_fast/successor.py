"""Builds a model of another backbone or image size from the served one's samples."""

import functools
import logging
from collections.abc import Callable

from redis import RedisError

from dualnet.errors import ConflictError, DualnetError
from dualnet.files import model_folder
from dualnet.files.checkpoints import Checkpoints
from dualnet.runtime.interval import Interval
from dualnet.runtime.runner import HandOver
from dualnet.schemas import Labeled, News, NextModel
from dualnet.serving.encoder import CHUNK
from dualnet.serving.labels import Entry
from dualnet.settings import LearnerSettings
from dualnet.stores.samples import SampleStore
from dualnet.training.exchange import SharedWeights
from dualnet_fast.classifier import Classifier
from dualnet_fast.index.index import LabelIndex
from dualnet_fast.persistence import Persistence, checkpoint_of

WAIT_SECONDS = 1
RETRY_SECONDS = 60

log = logging.getLogger(__name__)


class Successor:
    """It follows the served model's labels, so whatever comes meanwhile is not lost to it.

    Sealing its folder makes it the model. The next worker to start then swaps the folders.
    """

    def __init__(
        self,
        settings: LearnerSettings,
        build: Callable[[], Classifier],
        served: LabelIndex,
        persistence: Persistence,
        store: SampleStore,
        is_busy: Callable[[], bool],
    ) -> None:
        self._settings, self._build, self._store = settings, build, store
        self._served, self._persistence, self._is_busy = served, persistence, is_busy
        self._checkpoints = Checkpoints(settings.model_dir / "fast")
        self._saving, self._is_saved = Interval(settings.checkpoint_seconds), True
        self.report = NextModel(backbone=settings.backbone, image_size=settings.image_size)
        self._note(waiting=len(served.current().labels.entries))

    def turn(self) -> float:
        try:
            is_whole = self._learn()
            self._saving.run(self.save_changes)
            if is_whole:
                self._persistence.retire(self._seal)
        except RedisError:
            raise
        except ConflictError as error:
            self._note(trouble=str(error))
            return WAIT_SECONDS
        except Exception as error:  # Whatever it is, the served model can go on.
            self._note(trouble=str(error) if isinstance(error, DualnetError) else repr(error))
            log.warning("Cannot build the next model. %s", self.report.trouble)
            return RETRY_SECONDS
        if is_whole:
            del self._model
            raise HandOver(
                f"{self._settings.backbone} at {self._settings.image_size} px takes over"
            )
        self._note(trouble=None)
        return WAIT_SECONDS if self._is_busy() and not self.report.waiting else 0

    def save_changes(self) -> None:
        if not self._is_saved:
            self._save()

    @functools.cached_property
    def _model(self) -> tuple[Classifier, SharedWeights]:
        classifier, state = self._build(), self._checkpoints.load()
        weights = classifier.learner.network.backbone.trainable()
        shared = SharedWeights.of(weights, self._store.count("epoch"))
        if state and state["store"] == self._store.identify():
            classifier.restore(state["classifier"])
            shared.restore(state["shared"])
        return classifier, shared

    def _learn(self) -> bool:
        """Do a little. True means that it lacks nothing."""
        (classifier, _), served = self._model, self._served.current()
        theirs, ours = served.labels.entries, classifier.model.labels.entries
        missing = [id for id, it in theirs.items() if id not in ours or _differ(it, ours[id])]
        gone = sorted(ours.keys() - theirs.keys())
        classifier.hear(
            News([_sample(id, theirs[id]) for id in missing[:CHUNK]], gone), served.event
        )
        self._is_saved &= not (missing or gone)
        waiting = len(missing[CHUNK:]) + len(classifier.index.published.untaught)
        self._note(learned=max(0, len(theirs) - waiting), waiting=waiting)
        return not (missing[CHUNK:] or classifier.catch_up() or self._is_busy())

    def _save(self) -> None:
        classifier, shared = self._model
        state = classifier.state()
        state["index"]["scorecard"] = self._served.scorecard()  # It scored labels as they came.
        self._checkpoints.save(checkpoint_of(state, self._store.identify(), shared, snapshot=0))
        self._is_saved = True

    def _seal(self) -> None:
        self._save()
        model_folder.seal(self._settings, self._model[1].epoch)

    def _note(self, **news: object) -> None:
        self.report = self.report.model_copy(update=news)


def _differ(one: Entry, other: Entry) -> bool:
    """Each model decides for itself what it holds out, and what is a repeat."""
    return (one.label, one.task, one.image) != (other.label, other.task, other.image)


def _sample(id: str, entry: Entry) -> Labeled:
    return Labeled(id, entry.label, entry.task, stored_at=entry.image[len(id) + 1 :])
