"""Kills at the moments when the files and the records are out of step."""

import contextlib
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import psutil

from dualnet import Sample
from dualnet.names import digest_of
from dualnet.settings import Settings
from dualnet.stores import connect
from dualnet_cli.launch.redis_servers import DURABLE, private_server
from dualnet_cli.launch.restore import restore_backup
from tests.service.faults import frozen, kill
from tests.service.support import family
from tests.stored.downgrade import to_format_3
from tests.support import eventually, picture

ORPHANS = 3000


def stranger(chance):
    return picture("grey", chance.randrange(10**7, 10**9))


def gateway_of(victim):
    return psutil.Process(victim.client.status().gateway_pid)


def killed_between_a_file_and_its_record(victim, chance):
    gateway, redis, file = gateway_of(victim), victim.redis("durable"), stranger(chance)
    with ThreadPoolExecutor() as pool, frozen(redis):
        posting = pool.submit(httpx.post, f"{victim.service.url}/stream", content=file, timeout=60)
        eventually(victim.originals.path(digest_of(file)).exists)
        kill(gateway, redis)
    assert posting.exception() or not posting.result().is_success
    [result] = victim.client.learn(file).results
    assert (result.status, victim.client.original(result.id)) == ("accepted", file)
    victim.client.delete(result.id)
    assert not victim.originals.path(result.id).exists()


def killed_in_a_sweep(victim, chance):
    """A fast learner sweeps when it starts."""
    orphans = {digest_of(file): file for file in (chance.randbytes(9) for _ in range(ORPHANS))}
    paths = sorted(map(victim.originals.path, orphans))
    with victim.originals.adding():
        victim.originals.put(orphans)
    for path in paths:
        os.utime(path, (0, 0))
    watched = paths[:: ORPHANS // 50]
    kill(before := victim.learner("fast"))
    eventually(lambda: victim.client.status().fast.pid != before.pid)
    eventually(lambda: not all(each.exists() for each in watched), pause=0.001)
    kill(victim.learner("fast"))
    print(f"Killed with {sum(each.exists() for each in paths)} of {ORPHANS} files left to sweep")
    eventually(lambda: not any(each.exists() for each in paths), pause=0.5)


def killed_in_a_backup(victim, chance, whom):
    """A file that the backup held back goes afterwards, and the next backup restores."""
    doomed = Sample(stranger(chance), id="doomed")
    victim.client.learn(doomed)
    process = gateway_of(victim) if whom == "gateway" else victim.redis("durable")
    with (
        contextlib.suppress(httpx.TransportError),
        httpx.stream("POST", f"{victim.service.url}/backup", timeout=120),
    ):
        victim.client.delete(doomed.id)
        kill(process)
    with tempfile.TemporaryDirectory() as folder:
        with (backup := Path(folder, "backup.zip")).open("wb") as file:
            victim.client.backup(file)
        assert restore_backup(backup, Settings(data_dir=Path(folder, "restored")))[0]
    eventually(lambda: not victim.originals.path(digest_of(doomed.image)).exists())


def killed_in_an_upgrade(victim, chance):
    victim.stop()
    with private_server(victim.data / "redis" / "durable", DURABLE) as url, connect(url) as redis:
        to_format_3(redis, victim.originals)
    with victim.starting() as launcher:
        eventually(lambda: any(victim.originals.folder.glob("??/*")), pause=0.001)
        kill(*family(launcher))
    victim.start()


ALL = [
    killed_between_a_file_and_its_record,
    killed_in_a_sweep,
    partial(killed_in_a_backup, whom="gateway"),
    partial(killed_in_a_backup, whom="redis"),
    killed_in_an_upgrade,
]
CLOSE_THE_DOOR = killed_between_a_file_and_its_record, killed_in_a_backup, killed_in_an_upgrade
