"""Runs a learner's loops on threads of their own, inside its actor.

Ray restarts a dead actor but not a call that was running in it, so the loops start with the
actor, and a loop that fails takes the process down with it.
"""

import contextlib
import gc
import logging
import os
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, Protocol, TypeVar

from filelock import FileLock
from redis import RedisError

from dualnet.errors import DualnetError, SetupError, UnavailableError
from dualnet.runtime.interval import Interval
from dualnet.runtime.jobs import Jobs
from dualnet.runtime.progress import ProgressLog
from dualnet.runtime.saver import Saver

RETRY_SECONDS = 1
LOWEST_PRIORITY = 19
COMPLAINT_SECONDS = 60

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


class Worker(Protocol):
    jobs: Jobs
    progress: ProgressLog
    saver: Saver

    @property
    def loops(self) -> Sequence[Loop]: ...

    def close(self, keep: bool) -> None:
        """Unless its work is to be dropped, this checkpoints."""


WorkerT = TypeVar("WorkerT", bound=Worker)


class Runner(Generic[WorkerT]):
    """It waits for `lock`, which the learner of a service that was killed may still hold."""

    def __init__(self, build: Callable[[], WorkerT], lock: Path) -> None:
        start_logging()
        self._lock = FileLock(lock, thread_local=False)
        self._worker: WorkerT | None = None
        self._obstacle: DualnetError = UnavailableError("The learners are starting.")
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, args=[build], daemon=True)
        self._thread.start()

    @property
    def worker(self) -> WorkerT:
        """Until the worker is built, this raises whatever is in the way."""
        if self._worker is None:
            raise self._obstacle.with_traceback(None)
        return self._worker

    def stop(self) -> None:
        """Let each loop finish its turn, then close the worker."""
        self._stopping.set()
        self._thread.join()

    def _run(self, build: Callable[[], WorkerT]) -> None:
        self._lock.acquire()
        while not self._stopping.is_set():
            if self._try_to_build(build):
                self._work(self.worker)
                gc.collect()  # Or two models would be in memory.
            else:
                self._stopping.wait(RETRY_SECONDS)

    def _work(self, worker: WorkerT) -> None:
        threads = [threading.Thread(target=self._repeat, args=[loop]) for loop in worker.loops]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        worker.jobs.drop_all()
        try:
            worker.close(keep=self._worker is worker)
        except (RedisError, UnavailableError) as error:
            log.warning("Stopped without a last checkpoint. No sample is lost. %s", error)

    def _try_to_build(self, build: Callable[[], WorkerT]) -> bool:
        try:
            self._worker = build()
        except DualnetError as error:
            self._obstacle = error
        except RedisError as error:
            self._obstacle = UnavailableError(f"Redis is out of reach: {error}")
        except Exception as error:
            log.exception("Cannot start")
            self._obstacle = SetupError(f"A learner cannot start: {error!r}")
        return self._worker is not None

    def _repeat(self, loop: Loop) -> None:
        if loop.yields:
            _give_way()
        loop.prepare()
        rest, complaining = 0.0, Interval(COMPLAINT_SECONDS, at_once=True)
        while not self._stopping.wait(rest) and self._worker is not None:
            try:
                rest = loop.turn()
            except StartOver as reason:
                log.info("%s", reason)
                self._obstacle = UnavailableError("The learner is starting over. Try again.")
                self._worker = None
            except RedisError as error:
                if complaining.due():
                    log.warning("Redis is out of reach: %s", error)
                rest = RETRY_SECONDS
            except Exception:
                log.exception("Restarting from the last checkpoint")
                os._exit(1)


def _give_way() -> None:
    """On Linux, both apply to the calling thread alone, and to those that it starts."""
    if sys.platform == "linux":
        os.nice(LOWEST_PRIORITY)
        # A core with a nice thread still counts as busy, so a pass's threads would share another.
        with contextlib.suppress(OSError):  # Some sandboxes have no such policy.
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def start_logging() -> None:
    """To standard error, which is the log that Ray's dashboard opens."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    for package in ("dualnet", "dualnet_fast", "dualnet_gateway", "dualnet_slow"):
        logging.getLogger(package).setLevel(logging.INFO)
