"""Locks on a file that many threads, processes and nodes can share, or that one can hold alone."""

import contextlib
import fcntl
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path


def shared(path: Path) -> AbstractContextManager[None]:
    return _locked(path, fcntl.LOCK_SH)


def alone(path: Path, wait: bool = True) -> AbstractContextManager[None]:
    """Without `wait`, this raises BlockingIOError if anybody holds the lock."""
    return _locked(path, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


@contextlib.contextmanager
def _locked(path: Path, kind: int) -> Iterator[None]:
    with path.open("a+b", buffering=0) as file:
        fcntl.flock(file, kind)
        yield
