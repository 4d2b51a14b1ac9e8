import threading
from collections import Counter
from types import SimpleNamespace

import pytest

from dualnet.engine.scheduler import UNTIL_WOKEN, Job, Lane, Scheduler


@pytest.fixture
def time():
    return SimpleNamespace(now=0)


@pytest.fixture
def scheduler(time):
    return Scheduler(lambda: time.now)


def run(scheduler, lane=Lane.JOBS):
    return sum(iter(lambda: scheduler.step(lane), False))


def test_a_job_runs_again_after_its_rest_or_when_it_is_woken(scheduler, time):
    scheduler.add(job := Job(Lane.JOBS, lambda: 5))
    assert (run(scheduler), scheduler.rest(Lane.JOBS), run(scheduler, Lane.UPDATE)) == (1, 5, 0)
    time.now = 5
    assert run(scheduler) == 1
    job.wake()
    assert run(scheduler) == 1
    scheduler.remove(job)
    job.wake()
    assert run(scheduler) == 0


def test_busy_jobs_get_their_shares_of_the_time_whatever_their_steps_take(scheduler, time):
    spent = Counter()

    def busy(name, seconds):
        time.now += seconds
        spent[name] += seconds
        return 0

    scheduler.add(
        Job(Lane.JOBS, lambda: busy("long", 40), 0.2), Job(Lane.JOBS, lambda: busy("short", 1))
    )
    while time.now < 10_000:
        scheduler.step(Lane.JOBS)
    assert spent["long"] / time.now == pytest.approx(0.2, abs=0.01)


def test_a_wake_in_the_middle_of_long_work_has_it_done_again(scheduler):
    begun = []

    def work():
        begun.append(None)
        yield
        yield
        return UNTIL_WOKEN

    scheduler.add(job := Job(Lane.JOBS, work))
    scheduler.step(Lane.JOBS)
    job.wake()
    run(scheduler)
    assert len(begun) == 2


def test_submitted_work_gives_its_outcome_or_its_error_and_then_goes(scheduler):
    def in_steps():
        yield
        return "done"

    done, failed = (scheduler.submit(Lane.JOBS, each) for each in (in_steps, lambda: 1 / 0))
    assert not done.cancel()
    run(scheduler)
    assert (done.result(0), type(failed.exception(0))) == ("done", ZeroDivisionError)
    assert scheduler.rest(Lane.JOBS) == UNTIL_WOKEN


def test_a_failure_decides_the_rest_and_the_work_begins_anew(scheduler, time):
    def work():
        yield
        raise KeyError

    scheduler.add(Job(Lane.JOBS, work, on_failure=lambda error: 7))
    assert (run(scheduler), scheduler.rest(Lane.JOBS)) == (2, 7)
    time.now = 7
    assert run(scheduler) == 2


@pytest.mark.parametrize("is_in_time", [True, False])
def test_a_pause_waits_for_the_step_but_holds_up_no_other_job(scheduler, time, is_in_time):
    began, may_end = threading.Event(), threading.Event()
    scheduler.add(training := Job(Lane.TRAINING, lambda: began.set() or may_end.wait() * 0))
    (step := threading.Thread(target=scheduler.step, args=[Lane.TRAINING])).start()
    began.wait()
    paused = scheduler.submit(Lane.JOBS, lambda: scheduler.while_paused(training, 9, bool))
    other = scheduler.submit(Lane.JOBS, lambda: "done")
    run(scheduler)
    assert (paused.done(), other.result(0)) == (False, "done")
    if not is_in_time:
        time.now = 9
        run(scheduler)
    may_end.set()
    step.join()
    assert scheduler.step(Lane.TRAINING) != is_in_time
    run(scheduler)
    assert (paused.result(0), scheduler.step(Lane.TRAINING)) == (is_in_time, True)
