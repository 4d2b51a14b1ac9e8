"""What the projects of a fast learner or a replica share."""

import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Generic

from pydantic import SecretStr

from dualnet.engine.engine import Engine
from dualnet.engine.registry import FOLLOW_SECONDS, LoadedT, Registry
from dualnet.engine.scheduler import Job, Lane
from dualnet.engine.streams import Streams
from dualnet.runtime import cpu
from dualnet.settings import LearnerSettings
from dualnet.stores import connect


class Process(Generic[LoadedT]):
    def __init__(
        self,
        service: LearnerSettings,
        engine: Engine,
        streams_url: SecretStr | None,
        load: Callable[[LearnerSettings, str], LoadedT],
        lock: Callable[[str], Path | None] = lambda id: None,
    ) -> None:
        self.engine, self.registry, self._service = engine, Registry(service, load, lock), service
        self.scheduler = scheduler = self.registry.scheduler
        self.streams = Streams(connect(streams_url), scheduler)
        cpu.keep_freed_memory()
        for lane in Lane:  # The slow learner has the other half of the cores.
            cores = 1 if lane is Lane.UPDATE else max(1, cpu.count_cores() // 2)
            scheduler.submit(lane, partial(cpu.use_cores, cores))
        chores = self.registry.close_idle, self._follow_training
        self.registry.add(self.streams.job, *(Job(Lane.UPDATE, each) for each in chores))
        self.registry.add(Job(Lane.JOBS, cpu.release_freed_memory))

    def _follow_training(self) -> float:
        store = self.registry.store
        status = store.status(turn := store.turn())
        learners = status.slow, status.fast
        is_here = any((it.node, it.device) == (socket.gethostname(), "cpu") for it in learners)
        self.engine.spares_training = is_here and turn.wants_training(status, self._service)
        return FOLLOW_SECONDS
