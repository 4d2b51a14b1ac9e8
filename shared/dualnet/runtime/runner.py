"""Runs a learner's loops on threads of their own, inside its actor.

Ray restarts a dead actor but not a call that was running in it, so the loops start with the
actor, and a loop that fails takes the process down with it.
"""

import contextlib
import contextvars
import gc
import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, Protocol, TypeVar

from filelock import FileLock
from redis import RedisError

from dualnet.errors import DualnetError, SetupError, UnavailableError
from dualnet.runtime.interval import Interval
from dualnet.runtime.logs import start_logging
from dualnet.runtime.priority import take_idle_time_only

RETRY_SECONDS = 1
BROKEN_SECONDS = 30
IDLE_PATIENCE = 10
"""Seconds to wait for the last turn of a loop that yields. A busy machine may never allow it."""
COMPLAINT_SECONDS = 60
LINGER_SECONDS = 5
"""Requests that reached a worker just before it handed over have this long to be taken in."""

log = logging.getLogger(__name__)


class Loop(NamedTuple):
    turn: Callable[[], float]
    """Does a little work, and returns the seconds to rest before the next turn."""
    yields: bool = False
    """It takes only the time that predictions, labels and all other threads leave."""
    prepare: Callable[[], object] = lambda: None
    """Called once, on the loop's thread."""


class StartOver(Exception):
    """A loop raises this to have its worker dropped, with no checkpoint, and a new one built."""


class HandOver(StartOver):
    """The worker's loops end, but it goes on answering until the new one is built."""


class Worker(Protocol):
    @property
    def loops(self) -> Sequence[Loop]: ...

    def close(self, keep: bool) -> None:
        """Unless its work is to be dropped, this checkpoints."""


WorkerT = TypeVar("WorkerT", bound=Worker)


class Runner(Generic[WorkerT]):
    """It waits for `lock`, which the learner of a service that was killed may still hold."""

    def __init__(
        self,
        build: Callable[[], WorkerT],
        lock: Path | None = None,
        is_vital: Callable[[], bool] = lambda: True,
    ) -> None:
        """A worker that is not vital fails alone, and is built again after a rest."""
        start_logging()
        self._is_vital = is_vital
        self.has_tried = False
        """Whether a first build has ended, in a worker or in an obstacle."""
        self._lock = FileLock(lock, thread_local=False) if lock else contextlib.nullcontext()
        self._worker: WorkerT | None = None
        self._retired: WorkerT | None = None
        self._obstacle: DualnetError = UnavailableError("The learners are starting.")
        self._stopping, self._keeps = threading.Event(), True
        self._thread = threading.Thread(target=self._run, args=[build], daemon=True)
        self._thread.start()

    @property
    def worker(self) -> WorkerT:
        """Until the worker is built, this raises whatever is in the way."""
        if self._worker is None:
            raise self._obstacle.with_traceback(None)
        return self._worker

    @property
    def has_ended(self) -> bool:
        return not self._thread.is_alive()

    def stop(self, keep: bool = True, wait: bool = True) -> None:
        """Let each loop finish its turn, then close the worker."""
        self._keeps &= keep
        self._stopping.set()
        if wait:
            self._thread.join()

    def _run(self, build: Callable[[], WorkerT]) -> None:
        with self._lock:
            while not self._stopping.is_set():
                if self._try_to_build(build):
                    self._work(self.worker)
                    gc.collect()  # Or two models would be in memory.
                    rest = 0
                else:
                    rest = RETRY_SECONDS
                is_broken = isinstance(self._obstacle, SetupError) and not self._is_vital()
                self._stopping.wait(BROKEN_SECONDS if is_broken else rest)
            self._close_retired()

    def _work(self, worker: WorkerT) -> None:
        ended = threading.Event()
        threads = {
            threading.Thread(
                target=contextvars.copy_context().run, args=[self._repeat, loop, ended], daemon=True
            ): loop.yields
            for loop in worker.loops
        }
        for thread in threads:
            thread.start()
        self._close_retired()
        for thread in (thread for thread, yields in threads.items() if not yields):
            thread.join()
        deadline = time.monotonic() + IDLE_PATIENCE
        for thread in threads:
            thread.join(deadline - time.monotonic())
        if ended.is_set() and self._worker is worker:
            self._retired = worker
            return
        try:
            worker.close(keep=self._keeps and not ended.is_set())
        except (RedisError, UnavailableError) as error:
            log.warning("Stopped without a last checkpoint. No sample is lost. %s", error)
        self._worker = None

    def _close_retired(self) -> None:
        if self._retired:
            self._stopping.wait(LINGER_SECONDS)
            self._retired.close(keep=False)
            self._retired = None
            gc.collect()

    def _try_to_build(self, build: Callable[[], WorkerT]) -> bool:
        worker = None
        try:
            worker = build()
            self._obstacle = UnavailableError("The learner has stopped. Try again.")
        except DualnetError as error:
            self._obstacle = error
        except RedisError as error:
            self._obstacle = UnavailableError(f"Redis is out of reach: {error}")
        except Exception as error:
            log.exception("Cannot start")
            self._obstacle = SetupError(f"A learner failed as it started: {error!r}")
        # An outage passes, and until then the retired worker's answers are better than none.
        is_outage = isinstance(self._obstacle, UnavailableError)
        self._worker = worker or (self._retired if is_outage else None)
        self.has_tried = True
        return worker is not None

    def _repeat(self, loop: Loop, ended: threading.Event) -> None:
        if loop.yields:
            take_idle_time_only()
        loop.prepare()
        rest, complaining = 0.0, Interval(COMPLAINT_SECONDS, at_once=True)
        while not self._stopping.wait(rest) and not ended.is_set():
            try:
                rest = contextvars.copy_context().run(loop.turn)  # It may name other projects.
            except StartOver as reason:
                if not ended.is_set():  # A starved loop can outlast its worker.
                    log.info("%s", reason)
                    self._obstacle = UnavailableError("The learner is starting over. Try again.")
                    self._worker = self._worker if isinstance(reason, HandOver) else None
                    ended.set()
            except RedisError as error:
                if complaining.due():
                    log.warning("Redis is out of reach: %s", error)
                rest = RETRY_SECONDS
            except Exception as error:
                log.exception("Restarting from the last checkpoint")
                if self._is_vital():
                    os._exit(1)
                if not ended.is_set():
                    failure = f"This project's learning failed, and will start again: {error!r}"
                    self._obstacle, self._worker = SetupError(failure), None
                    ended.set()
