"""Finds or starts the two Redis servers."""

import contextlib
import logging
import re
import secrets
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from subprocess import PIPE
from typing import Any

from pydantic import SecretStr
from redis import RedisError

from dualnet.errors import SetupError
from dualnet.runtime.interval import Interval
from dualnet.runtime.ports import LOOPBACK, free_port
from dualnet.settings import Settings
from dualnet.stores import connect
from dualnet_cli.launch import conda_forge
from dualnet_cli.launch.processes import child

VOLATILE = 'save ""'
# Redis and Valkey cannot read each other's binary dumps, but both read a log of plain commands.
DURABLE = 'save ""\nappendonly yes\nappendfsync always\naof-use-rdb-preamble no'
DURABLE += "\nhash-max-listpack-value 4096"  # Or a long name would double a sample's memory.
LOG = "server.log"
OLDEST_REDIS = 7
FULL_DISK_BYTES = 10 * 2**20
POLL_SECONDS = 0.05
WATCH_SECONDS = 0.25
RESTART_SECONDS = 1
COMPLAINT_SECONDS = 30

log = logging.getLogger(__name__)


@contextlib.contextmanager
def redis_servers(settings: Settings) -> Iterator[Settings]:
    """Yield the settings with both URLs filled in."""
    with contextlib.ExitStack() as stack:
        durable, volatile = settings.redis_url, settings.volatile_redis_url or settings.redis_url
        for url in filter(None, (durable, volatile)):
            _check(url)
        if durable:
            _check_durability(_info(durable))
        folder = settings.data_dir / "redis"
        durable = durable or stack.enter_context(private_server(folder / "durable", DURABLE))
        volatile = volatile or stack.enter_context(private_server(folder / "volatile", VOLATILE))
        yield settings.model_copy(update={"redis_url": durable, "volatile_redis_url": volatile})


@contextlib.contextmanager
def private_server(folder: Path, persistence: str) -> Iterator[SecretStr]:
    """Once it has started, it is started again whenever it stops."""
    folder.mkdir(parents=True, exist_ok=True)
    port, password, program = free_port(), secrets.token_hex(24), server_program()
    url = SecretStr(f"redis://:{password}@{LOOPBACK}:{port}")
    config = f"bind {LOOPBACK}\nport {port}\nrequirepass {password}\n{persistence}\n"
    started, stopping = threading.Event(), threading.Event()

    def keep_running() -> None:
        complaining = Interval(COMPLAINT_SECONDS, at_once=True)
        while True:
            _run(program, config, folder, stopping)
            if not started.is_set() or stopping.wait(RESTART_SECONDS):
                return
            if complaining.due():
                log.warning("Redis stopped, and is started again. %s", _last_words(folder))

    keeper = threading.Thread(target=keep_running, daemon=True)
    keeper.start()
    try:
        while not _answers(url):
            if not keeper.is_alive():
                raise SetupError(f"Redis did not start. {_last_words(folder)}")
            time.sleep(POLL_SECONDS)
        started.set()
        yield url
    finally:
        stopping.set()
        keeper.join()


def _run(program: str, config: str, folder: Path, stopping: threading.Event) -> None:
    with (
        contextlib.suppress(OSError),
        (folder / LOG).open("w") as output,
        # All that it has acknowledged is on disk, and it must be gone before another starts here.
        child(
            [program, "-"], signal.SIGKILL, cwd=folder, stdin=PIPE, stdout=output, stderr=output
        ) as server,
    ):
        assert server.stdin is not None
        with server.stdin:  # This way, the password stays out of the process list and off the disk.
            server.stdin.write(config)
        while server.poll() is None and not stopping.wait(WATCH_SECONDS):
            pass


def _last_words(folder: Path) -> str:
    if (free := shutil.disk_usage(folder).free) < FULL_DISK_BYTES:
        return f"The disk of {folder} has {free // 2**20} MB free."
    path = folder / LOG
    lines = path.read_text(errors="replace").splitlines() if path.exists() else []
    return f"{path} ends: {' '.join(lines[-2:])}"


def server_program() -> str:
    for found in filter(None, map(shutil.which, ["redis-server", "valkey-server"])):
        version = re.search(r"v=(\d+)", subprocess.check_output([found, "--version"], text=True))
        if version and int(version[1]) >= OLDEST_REDIS:
            return found
    try:
        return str(conda_forge.install("valkey-server") / "valkey-server")
    except SetupError as error:
        raise SetupError(f"{error} Or put redis-server on PATH, or pass --redis-url.") from error


def _answers(url: SecretStr) -> bool:
    try:
        return bool(connect(url).ping())
    except RedisError:
        return False


def _info(url: SecretStr) -> Any:
    try:
        return connect(url).info()
    except (RedisError, ValueError) as error:
        raise SetupError(f"Cannot use the Redis that the settings name: {error}") from error


def _check(url: SecretStr) -> None:
    info = _info(url)
    if info.get("cluster_enabled"):
        raise SetupError(
            "That Redis is part of a Redis Cluster, which cannot write a sample and its event at "
            "once. Name a server that runs with `cluster-enabled no`."
        )
    if info.get("role", "master") != "master":
        raise SetupError("That Redis is a replica, which takes no writes. Name its primary.")
    version = str(info["redis_version"])
    if int(version.partition(".")[0]) < OLDEST_REDIS:
        raise SetupError(f"That Redis is version {version}. Use {OLDEST_REDIS} or later.")


def _check_durability(info: Any) -> None:
    if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
        raise SetupError(
            f"That Redis has `maxmemory-policy {policy}`, so it erases samples when it is full. "
            "Set `maxmemory-policy noeviction`."
        )
    if not info["aof_enabled"]:
        log.warning("That Redis has `appendonly no`, so it loses samples if it crashes.")
