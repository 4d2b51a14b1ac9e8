"""Keeps a data folder to one user at a time."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from dualnet.errors import SetupError


@contextlib.contextmanager
def sole_use(data_dir: Path) -> Iterator[None]:
    lock = FileLock(data_dir / "lock", timeout=0)
    try:
        data_dir.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise SetupError(
            f"Another dualnet is using {data_dir}. Stop it, or name another --data-dir."
        ) from error
    except OSError as error:
        raise SetupError(f"Cannot use the data folder {data_dir}: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()
