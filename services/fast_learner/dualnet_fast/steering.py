"""What people order of the fast learner. Each order is on disk when it returns, or has failed."""

import contextlib
import logging

from dualnet.errors import UnavailableError
from dualnet_fast.classifier import Classifier
from dualnet_fast.index import versions
from dualnet_fast.persistence import PIN_PATIENCE, Persistence

log = logging.getLogger(__name__)


class Steering:
    def __init__(self, classifier: Classifier, persistence: Persistence) -> None:
        self._index, self._refit = classifier.index, classifier.refit
        self._persistence = persistence

    def pin(self, name: str | None) -> None:
        """None releases the pin."""
        self._refit()  # Or thresholds that are about to change would be frozen.
        self._persistence.pin(None if name is None else versions.to_pin(self._index, name))
        log.info("Predictions come from %s", self._index.published.answering.version)

    def roll_back(self, name: str) -> None:
        try:
            versions.roll_back(self._index, name)
        finally:  # Neither its success nor its failure says anything of the model that follows.
            self._persistence.require_folder()
        self._refit()
        log.info("Rolled back to %s", self._index.current().version)
        with contextlib.suppress(UnavailableError):  # The archive has it, and this only helps.
            self._persistence.save_now(PIN_PATIENCE)
