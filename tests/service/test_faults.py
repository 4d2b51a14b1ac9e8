"""Whatever got a 2xx survives any crash and counts once. FAULTS=200 runs the long form."""

import contextlib
import itertools
import os
import random
import re
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from dualnet.stores import connect
from dualnet_cli.launch.redis_servers import VOLATILE, private_server
from tests.service import file_faults
from tests.service.faults import CLOSE_THE_DOOR, OTHERS, SHORT
from tests.service.hosts import shell
from tests.service.support import VARIABLES, names
from tests.service.victim import Teacher, Victim
from tests.support import eventually, save_timm

KINDS = SHORT + file_faults.ALL + OTHERS
COUNT = int(os.environ.get("FAULTS", len(SHORT) + 1))
IS_LONG = "FAULTS" in os.environ
"""Only such a run has a teacher, which takes processor time from the recoveries."""
PAUSE_SECONDS = 2 if IS_LONG else 0.5
"""Between two batches. The samples must last until the last fault."""
SEED = int(os.environ.get("FAULTS_SEED", 0))


def start(stack, tmp_path):
    data = tmp_path / "small disk"
    data.mkdir()
    # The rule for loopback comes later than usual, so that another can cut a link.
    shell("ip link set lo up; ip rule add pref 100 lookup local; ip rule del pref 0")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=300m", "none", data], check=True)
    # The test has to see the snapshots, so it starts this Redis, as the launcher would.
    url = stack.enter_context(private_server(tmp_path / "volatile", VOLATILE))
    variables = VARIABLES | {
        "DUALNET_VOLATILE_REDIS_URL": url.get_secret_value(),
        "DUALNET_CHECKPOINT_SECONDS": "2",
        "DUALNET_MEMORY_PER_CLASS": str(Teacher.MOST),
        "DUALNET_MAX_MEMORY": str(10 * Teacher.MOST),
        "DUALNET_SLOW_CPU_SHARE": "0.25",
        "DUALNET_REHEARSALS": "0",
        "DUALNET_PREDICTORS": str(1 + IS_LONG),
    }
    if IS_LONG:
        save_timm(folder := tmp_path / "teacher", "test_resnet")
        variables |= {"DUALNET_TEACHER": str(folder), "DUALNET_TEACHER_IMAGE_SIZE": "32"}
    victim = Victim(tmp_path, data, connect(url), variables)
    stack.callback(victim.stop)
    return victim


@pytest.mark.own_network(seconds=600 + 60 * COUNT)
def test_the_ledger_balances_after_faults(tmp_path):
    chance = random.Random(SEED)
    faults = list(itertools.islice(itertools.cycle(KINDS), COUNT))
    chance.shuffle(faults)
    with contextlib.ExitStack() as stack:
        victim = start(stack, tmp_path)
        teacher = Teacher(victim.service.url, SEED, PAUSE_SECONDS)
        teaching = stack.enter_context(ThreadPoolExecutor()).submit(teacher.run)
        stack.callback(teacher.stopping.set)
        eventually(lambda: victim.checkpoints("slow"))
        victim.post("/stream")
        for number, fault in enumerate(faults, 1):
            began = time.monotonic()
            is_open = (
                getattr(fault, "func", fault) not in CLOSE_THE_DOOR + file_faults.CLOSE_THE_DOOR
            )
            with victim.predicting() if is_open else contextlib.nullcontext():
                fault(victim, chance)
                victim.wait_until_well()
            print(
                f"{number}: well {time.monotonic() - began:.0f} s after {describe(fault)}",
                flush=True,
            )
        teacher.stopping.set()
        teaching.result()
        samples = list(teacher.acknowledged.values())
        labels = {sample.id: sample.label for sample in samples if sample.label}
        assert_stored_once(victim.client, samples, labels)
        eventually(lambda: not victim.client.status().fast.backlog)
        eventually(lambda: not victim.client.status().slow.teacher.waiting)
        assert bool(victim.client.status().slow.teacher.seen) == IS_LONG
    assert_learned_once(victim.checkpointed("fast")["classifier"], labels)
    assert "Traceback" not in victim.earlier_logs
    print(f"{victim.predictions} predictions, none of which failed")
    print(f"{len(samples)} samples, {len(labels)} of them labelled, all counted once")


def describe(fault):
    return re.sub(r"functools.partial|<function | at 0x\w+>", "", repr(fault))


def assert_stored_once(client, samples, labels):
    """The files are read first, as sending them again would mend them."""
    assert all(client.original(each.id) == each.image for each in samples)
    for first in range(0, len(samples), 500):
        results = client.learn(samples[first : first + 500]).results
        assert {result.status for result in results} == {"duplicate"}
    client.wait()
    status, probes = client.status(), 1
    assert status.classes == Counter(labels.values())
    assert status.stream.labeled == len(labels)
    assert status.stream.unlabeled == len(samples) - len(labels) + probes
    assert names(client, "red", "green", "blue") == ("red", "green", "blue")


def assert_learned_once(state, labels):
    """Each sample has one row, and is held out, or waits for its step, or has had it."""
    served, learner = state["index"]["current"], state["training"]["learner"]
    rows = [(id, label) for id, label, _ in served["version"]["rows"]]
    held_out = [(id, label) for id, label, _, is_held, *_ in served["ledger"] if is_held]
    waiting = [(id, label) for id, label, *_ in learner["backlog"]]
    trained = [(id, label) for (id, label, *_), _ in learner["memory"]["examples"]]
    start, lessons = state["index"]["lessons"]
    assert start + len(lessons) == state["training"]["read"]
    assert sorted(rows) == sorted(held_out + waiting + trained) == sorted(labels.items())
