"""Writes that survive a power cut."""

import os
from pathlib import Path


def flush(*paths: Path) -> None:
    """A new file needs its folder flushed too."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def commit(draft: Path, path: Path) -> None:
    """Whenever the machine stops, `path` is either as it was, or the whole draft."""
    flush(*draft.rglob("*"), draft)
    draft.replace(path)
    flush(path.parent)
