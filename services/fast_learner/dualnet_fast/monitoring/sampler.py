"""Shows the served model some of the unlabelled stream, so that drift is noticed there too."""

import random
from collections.abc import Callable

from dualnet.engine.embedder import CHUNK
from dualnet.engine.scheduler import Job, Lane
from dualnet.runtime.hardware import PixelLoader
from dualnet.schemas.messages import Query
from dualnet.serving.model import ServedModel, brightness_of
from dualnet_fast.monitoring.drift import WINDOW, Drift
from dualnet_fast.monitoring.review import Unlabeled

SHARE_OF_TIME = 0.1
IDLE_SECONDS = 1


class DriftSampler:
    def __init__(
        self,
        answering: Callable[[], ServedModel],
        drift: Drift,
        newest: Callable[[int], Unlabeled],
        load: PixelLoader,
    ) -> None:
        self._answering, self._drift, self._newest, self._load = answering, drift, newest, load
        self._seen: set[int] = set()
        self._lit: set[int] = set()
        """A new version looks at the images again, but their light is no news."""
        self.job = Job(Lane.TRAINING, self.step, SHARE_OF_TIME)
        self._version = self._revision = ""

    def step(self) -> float:
        """Returns the seconds to rest."""
        model = self._answering()
        if model.read_out.calibration.novelty_limit is None:
            return IDLE_SECONDS
        if model.version != self._version:
            self._version, self._seen = model.version, set()
        if model.revision != self._revision:
            self._revision = model.revision
            self._drift.reconsider(model)
        newest = self._newest(WINDOW)
        self._seen.intersection_update(newest)
        self._lit.intersection_update(newest)
        unseen = sorted(newest.keys() - self._seen)
        if places := random.sample(unseen, min(CHUNK, len(unseen))):
            features = model.encoder.embed(pixels := self._load([newest[it] for it in places]))
            predictions = model.answer(features, [Query(1)] * len(places))
            looks = zip(places, predictions, features, brightness_of(pixels), strict=True)
            for place, prediction, feature, level in looks:
                self._drift.see(prediction, feature, None, None if place in self._lit else level)
            self._seen.update(places)
            self._lit.update(places)
        self._drift.light.judge(model.labels, self._load, bool(model.inspector))
        return IDLE_SECONDS
