"""Shows the served model some of the unlabelled stream, so that drift is noticed there too."""

import random
import time
from collections.abc import Callable

from dualnet.runtime.hardware import PixelLoader
from dualnet.schemas import Query
from dualnet.serving.encoder import CHUNK
from dualnet.serving.model import ServedModel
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
        self._version = self._revision = ""

    def turn(self) -> float:
        """Returns the seconds to rest."""
        model = self._answering()
        if model.read_out.calibration.strangeness_limit is None:
            return IDLE_SECONDS
        start = time.thread_time()
        if model.version != self._version:
            self._version, self._seen = model.version, set()
        if model.revision != self._revision:
            self._revision = model.revision
            self._drift.reconsider(model)
        newest = self._newest(WINDOW)
        self._seen.intersection_update(newest)
        unseen = sorted(newest.keys() - self._seen)
        if places := random.sample(unseen, min(CHUNK, len(unseen))):
            features = model.encoder.embed(self._load([newest[place] for place in places]))
            predictions = model.answer(features, [Query(1)] * len(places))
            for prediction, feature in zip(predictions, features, strict=True):
                self._drift.see(prediction, feature)
            self._seen.update(places)
        return max(IDLE_SECONDS, (time.thread_time() - start) / SHARE_OF_TIME)
