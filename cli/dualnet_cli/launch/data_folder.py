"""Keeps a data folder private, and to one service at a time."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from dualnet.errors import SetupError


@contextlib.contextmanager
def sole_use(data_dir: Path) -> Iterator[None]:
    """No other user can enter the folder, or read what this process and its children write."""
    lock = FileLock(data_dir / "lock", timeout=0, mode=0o600)
    try:
        data_dir.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(PermissionError):  # A shared disk may set its own permissions.
            data_dir.chmod(0o700)
        lock.acquire()
    except Timeout as error:
        raise SetupError(
            f"Another dualnet is using {data_dir}. Stop it, or name another --data-dir."
        ) from error
    except OSError as error:
        raise SetupError(f"Cannot use the data folder {data_dir}: {error.strerror}") from error
    umask = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(umask)
        lock.release()
