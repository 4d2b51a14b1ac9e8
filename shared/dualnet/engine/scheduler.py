"""Decides what each of a process's three threads does next.

Ray restarts a dead actor but not a call that was running in it, so the threads start with the
actor. A benchmark or a test starts none: it gives the scheduler a clock, and calls `step`.
"""

import contextvars
import enum
import math
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar, overload

from dualnet.runtime import priority

Outcome = TypeVar("Outcome")
Steps = Generator[float | None, None, Outcome]
"""Long work in short steps. It may yield the seconds to rest before the next."""

UNTIL_WOKEN = math.inf


class Lane(enum.Enum):
    UPDATE = "update"
    """Brings labels into the served models."""
    JOBS = "jobs"
    """Other work that somebody waits for. It gives way to predictions, and is never starved."""
    TRAINING = "training"
    """It takes only idle time, so no other lane waits for it without a limit."""


def _raise(error: Exception) -> float:
    raise error


@dataclass(eq=False)
class Job:
    lane: Lane
    work: Callable[[], float | Steps[float]]
    """Returns the seconds to rest before it is called again."""
    share: float = 0.5
    """Of its lane's time, while other jobs are due."""
    on_failure: Callable[[Exception], float] = _raise

    scheduler: "Scheduler | None" = field(default=None, init=False)
    steps: Steps[float] | None = field(default=None, init=False)
    is_running: bool = field(default=False, init=False)
    is_woken: bool = field(default=False, init=False)
    """Since its work began. That work may have passed the change by, so it is done again."""
    due_at: float = field(default=-math.inf, init=False)
    rank: float = field(default=-math.inf, init=False)
    """Of the jobs that are due, the one with the lowest goes first."""
    holds: int = field(default=0, init=False)
    waiters: list["Job"] = field(default_factory=list, init=False)
    context: contextvars.Context = field(default_factory=contextvars.copy_context, init=False)

    def wake(self) -> None:
        if scheduler := self.scheduler:
            scheduler.wake(self)


class Scheduler:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock, self.lock = clock, threading.RLock()
        self._jobs = {lane: list[Job]() for lane in Lane}
        self._changed = {lane: threading.Condition(self.lock) for lane in Lane}
        self._current: dict[Lane, Job] = {}
        self._is_stopped = False
        self.threads: dict[Lane, threading.Thread] = {}

    def add(self, *jobs: Job) -> None:
        with self.lock:
            for job in jobs:
                job.scheduler = self
                self._jobs[job.lane].append(job)
                self.wake(job)

    def remove(self, *jobs: Job) -> None:
        """A step that is under way ends first."""
        with self.lock:
            for job in (each for each in jobs if each.scheduler):
                job.scheduler = None
                self._jobs[job.lane].remove(job)
                if job.steps and not job.is_running:
                    job.steps.close()

    def wake(self, job: Job) -> None:
        with self.lock:
            job.due_at, job.is_woken = -math.inf, True
            self._changed[job.lane].notify()

    @overload
    def submit(self, lane: Lane, work: Callable[[], Steps[Outcome]]) -> Future[Outcome]: ...

    @overload
    def submit(self, lane: Lane, work: Callable[[], Outcome]) -> Future[Outcome]: ...

    def submit(self, lane: Lane, work: Callable[[], Any]) -> Future[Any]:
        """Do the work once. It cannot be cancelled, as it might be left half done."""
        future = Future[Any]()
        future.set_running_or_notify_cancel()

        def once() -> Steps[float]:
            try:
                outcome = work()
                future.set_result(
                    (yield from outcome) if isinstance(outcome, Generator) else outcome
                )
            except Exception as error:
                future.set_exception(error)
            self.remove(job)
            return UNTIL_WOKEN

        self.add(job := Job(lane, once))
        return future

    def wait_for(self, jobs: Iterable[Job], seconds: float = math.inf) -> Steps[bool]:
        """For a job on the jobs lane. False means that their steps did not end in time."""
        deadline = self.clock() + seconds
        for job in jobs:
            job.waiters.append(waiter := self._current[Lane.JOBS])
            try:
                while job.is_running:
                    if (left := deadline - self.clock()) <= 0:
                        return False
                    yield left
            finally:
                job.waiters.remove(waiter)
        return True

    def while_paused(
        self, job: Job, patience: float, work: Callable[[bool], Outcome]
    ) -> Steps[Outcome]:
        """Do the work between two of the job's steps. It is told if the wait was in vain."""
        with self.lock:
            job.holds += 1
        try:
            return work((yield from self.wait_for([job], patience)))
        finally:
            with self.lock:
                job.holds -= 1
                self._changed[job.lane].notify()

    def rest(self, lane: Lane) -> float:
        """The seconds until one of the lane's jobs is due."""
        with self.lock:
            times = (each.due_at for each in self._jobs[lane] if not each.holds)
            return max(0, min(times, default=math.inf) - self.clock())

    def step(self, lane: Lane) -> bool:
        """False means that no job was due."""
        with self.lock:
            start = self.clock()
            due = (each for each in self._jobs[lane] if each.due_at <= start and not each.holds)
            if not (job := min(due, key=lambda each: each.rank, default=None)):
                return False
            self._current[lane], job.is_running, job.due_at = job, True, math.inf
            job.is_woken &= job.steps is not None
        rest = 0.0
        try:
            rest = job.context.run(_advance, job)
        finally:
            with self.lock:
                del self._current[lane]
                rest = 0 if job.is_woken and not job.steps else rest
                job.is_running, job.due_at = False, min(job.due_at, self.clock() + rest)
                job.rank = max(job.rank, start + (self.clock() - start) / job.share)
                for waiter in job.waiters.copy():
                    waiter.wake()
        return True

    def start(self) -> None:
        for lane in Lane:
            self.threads[lane] = threading.Thread(None, self._run, lane.value, [lane], daemon=True)
            self.threads[lane].start()

    def stop(self) -> None:
        with self.lock:
            self._is_stopped = True
            for each in self._changed.values():
                each.notify()

    def _run(self, lane: Lane) -> None:
        if lane is Lane.JOBS:
            priority.give_way()
        elif lane is Lane.TRAINING:
            priority.take_idle_time_only()
        while not self._is_stopped:
            if not self.step(lane):
                with self.lock:
                    if not self._is_stopped:
                        self._changed[lane].wait(min(self.rest(lane), threading.TIMEOUT_MAX))


def _advance(job: Job) -> float:
    steps, job.steps = job.steps, None
    try:
        outcome = steps or job.work()
        if not isinstance(outcome, Generator):
            return outcome
        rest, job.steps = next(outcome), outcome
        return rest or 0
    except StopIteration as end:
        return float(end.value)
    except Exception as error:
        return job.on_failure(error)
