"""Keeps a copy of the served model in step with the fast learner's log."""

import logging
from typing import NamedTuple

from dualnet.engine.compiling import compiling
from dualnet.engine.engine import Engine
from dualnet.engine.scheduler import UNTIL_WOKEN, Job, Lane
from dualnet.engine.signal import Signal
from dualnet.engine.streams import Streams
from dualnet.errors import SetupError, UnavailableError
from dualnet.files import model_folder, state_file
from dualnet.files.state_file import State
from dualnet.serving import changes
from dualnet.serving.model import ServedModel
from dualnet.settings import LearnerSettings
from dualnet.stores.model_log import LogReader, Position

RETRY_SECONDS = 1

log = logging.getLogger(__name__)


class Copy(NamedTuple):
    model: ServedModel
    position: Position
    is_pinned: bool
    lag: int
    """Labels that the model has heard, and that its answers do not reflect yet."""

    def lacks(self, event: int) -> int:
        """How many changes up to this event. A pin is meant to lack them."""
        return 0 if self.is_pinned else max(0, event - self.model.event + self.lag)


class Follower:
    def __init__(
        self,
        settings: LearnerSettings,
        engine: Engine,
        reader: LogReader,
        streams: Streams,
    ) -> None:
        self._settings, self._networks, self._reader = settings, engine.untrained, reader
        self._streams, self.moved, self.job = streams, Signal(), Job(Lane.UPDATE, self._follow)
        self._copy: Copy | None = None
        self._compiler = compiling(
            engine, lambda: [self._copy.model] if self._copy else [], settings.backbone_dir
        )
        self.jobs = [self.job, *self._compiler]
        self._blank: tuple[int, ServedModel] | None = None
        """By epoch. Every version shares its frozen weights."""

    @property
    def copy(self) -> Copy:
        if self._copy is None:
            raise UnavailableError("It has no model yet.")
        return self._copy

    def _follow(self) -> float:
        if not (updates := list(self._reader.read())):
            self._streams.wake_after(*self._reader.awaited, self.job)
            return UNTIL_WOKEN
        wholes = [at for at, each in enumerate(updates) if each.is_whole]
        states = [state_file.from_bytes(each.data) for each in updates[max(wholes, default=0) :]]
        last = states[-1]
        try:
            model = self._restored(states.pop(0)) if wholes else self.copy.model
        except SetupError as error:
            log.warning("Cannot follow the served model yet. %s", error)
            self._reader.rewind()
            return RETRY_SECONDS
        if states:
            model = changes.applied(model, [each["model"] for each in states])
        self._copy = Copy(model, updates[-1].position, last["pinned"], last["lag"])
        self.moved.notify()
        for job in self._compiler:
            job.wake()
        return 0

    def _restored(self, whole: State) -> ServedModel:
        if not self._blank or self._blank[0] != whole["epoch"]:
            settings = model_folder.as_made(self._settings)
            untrained = self._networks.get(settings, settings.backbone_dir)
            # Last, as a new backbone can take over the folder at any moment.
            if model_folder.epoch(settings) != whole["epoch"]:
                raise SetupError("The data folder has another model than the log.")
            self._blank = (
                whole["epoch"],
                ServedModel.first(untrained, settings, settings.side_to_store),
            )
        return self._blank[1].restored(whole["model"])
