"""Finds or starts the two Redis servers."""

import contextlib
import re
import secrets
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from pydantic import SecretStr
from redis import RedisError

from dualnet.errors import SetupError
from dualnet.settings import Settings
from dualnet.stores import OUTAGES, connect
from dualnet_cli import conda_forge
from dualnet_cli.ports import LOOPBACK, free_port
from dualnet_cli.processes import child

VOLATILE = 'save ""'
DURABLE = 'save ""\nappendonly yes\nappendfsync always'
OLDEST_REDIS = 7
POLL_SECONDS = 0.05


@contextlib.contextmanager
def redis_servers(settings: Settings) -> Iterator[Settings]:
    """Yield the settings with both URLs filled in."""
    with contextlib.ExitStack() as stack:
        durable, volatile = settings.redis_url, settings.volatile_redis_url or settings.redis_url
        for url in filter(None, (durable, volatile)):
            _check(url)
        folder = settings.data_dir / "redis"
        durable = durable or stack.enter_context(private_server(folder / "durable", DURABLE))
        volatile = volatile or stack.enter_context(private_server(folder / "volatile", VOLATILE))
        yield settings.model_copy(update={"redis_url": durable, "volatile_redis_url": volatile})


@contextlib.contextmanager
def private_server(folder: Path, persistence: str) -> Iterator[SecretStr]:
    folder.mkdir(parents=True, exist_ok=True)
    port, password, log_path = free_port(), secrets.token_hex(24), folder / "server.log"
    url = SecretStr(f"redis://:{password}@{LOOPBACK}:{port}")
    # On standard input, the password stays out of the process list and off the disk.
    command = [server_program(), "-"]
    with (
        log_path.open("w") as output,
        child(command, cwd=folder, stdin=subprocess.PIPE, stdout=output, stderr=output) as server,
    ):
        assert server.stdin is not None
        with server.stdin as config:
            config.write(f"bind {LOOPBACK}\nport {port}\nrequirepass {password}\n{persistence}\n")
        while not _answers(url):
            if server.poll() is not None:
                raise SetupError(f"Redis did not start. The reason is in {log_path}.")
            time.sleep(POLL_SECONDS)
        yield url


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
    except OUTAGES:
        return False


def _check(url: SecretStr) -> None:
    try:
        version = str(connect(url).info("server")["redis_version"])
    except (RedisError, ValueError) as error:
        raise SetupError(f"Cannot use the Redis that the settings name: {error}") from error
    if int(version.partition(".")[0]) < OLDEST_REDIS:
        raise SetupError(f"That Redis is version {version}. Use {OLDEST_REDIS} or later.")
