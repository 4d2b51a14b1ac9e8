"""Shows the classifier some of the unlabelled stream, so that it notices drift there too."""

import random
import time
from collections.abc import Callable

from dualnet.runtime.hardware import PixelLoader
from dualnet.schemas import Query
from dualnet.serving.readout import ReadOut
from dualnet.serving.versions import ReadOutVersion
from dualnet_fast.classifier import Classifier
from dualnet_fast.monitoring.drift import WINDOW
from dualnet_fast.monitoring.review import Unlabeled
from dualnet_fast.promotion.candidate import CHUNK

SHARE_OF_TIME = 0.1
IDLE_SECONDS = 1


class DriftSampler:
    def __init__(
        self, classifier: Classifier, newest: Callable[[int], Unlabeled], load: PixelLoader
    ) -> None:
        self._classifier, self._newest, self._load = classifier, newest, load
        self._seen: set[int] = set()
        self._version_name = ""
        self._readout: ReadOut | None = None

    def turn(self) -> float:
        """Returns the seconds to rest."""
        version, _ = self._classifier.answering()
        if not isinstance(version, ReadOutVersion) or version.calibration.strangeness_limit is None:
            return IDLE_SECONDS
        start = time.thread_time()
        if version.name != self._version_name:
            self._version_name, self._seen = version.name, set()
        if version.readout is not self._readout:
            self._readout = version.readout
            self._classifier.drift.reconsider(version)
        newest = self._newest(WINDOW)
        self._seen.intersection_update(newest)
        unseen = sorted(newest.keys() - self._seen)
        if places := random.sample(unseen, min(CHUNK, len(unseen))):
            pixels = self._load([newest[place] for place in places])
            self._classifier.predict(pixels, [Query(1)] * len(places))
            self._seen.update(places)
        return max(IDLE_SECONDS, (time.thread_time() - start) / SHARE_OF_TIME)
