import os
import sys
import threading
import time
import zlib

import pytest

from dualnet.runtime import starvation
from dualnet.runtime.priority import take_idle_time_only
from dualnet_cli.launch.processes import child
from tests.support import eventually


@pytest.mark.skipif(sys.platform != "linux", reason="Only there does training give way.")
def test_a_thread_is_starved_when_it_wants_a_core_and_not_when_it_rests(monkeypatch):
    monkeypatch.setattr(starvation, "STARVED_SECONDS", 1)
    core, wants, is_over = {min(os.sched_getaffinity(0))}, threading.Event(), threading.Event()

    def run():
        os.sched_setaffinity(0, core)
        take_idle_time_only()
        while wants.wait() and not is_over.is_set():
            zlib.compress(os.urandom(2**20))

    thread = threading.Thread(target=run)
    thread.start()
    watched = starvation.Starvation(thread.native_id)

    def is_starved():
        return watched.measure() and watched.is_starved

    try:
        with child([sys.executable, "-c", "for _ in range(10**10): pass"]) as hog:
            os.sched_setaffinity(hog.pid, core)
            rested = time.monotonic() + 1.5
            assert eventually(lambda: is_starved() or time.monotonic() > rested)
            assert not is_starved()
            wants.set()
            eventually(is_starved, seconds=30)
    finally:
        is_over.set()
        wants.set()
        thread.join()
