"""Writes that survive a power cut."""

import ctypes
import os
import shutil
import sys
from collections.abc import Collection
from pathlib import Path

FEW_FILES = 4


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


def write_text(path: Path, text: str) -> None:
    draft = path.with_suffix(".draft")
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.write_text(text)
    commit(draft, path)


def remove_folder(folder: Path) -> None:
    """All of it goes at once, so that no crash leaves a part."""
    removed = folder.with_suffix(".cleared")
    shutil.rmtree(removed, ignore_errors=True)
    if folder.exists():
        folder.rename(removed)
        flush(removed.parent)
        shutil.rmtree(removed)


def flush_many(paths: Collection[Path]) -> None:
    """For paths on one file system. Linux writes them all back in one go, which is far quicker."""
    if len(paths) <= FEW_FILES or sys.platform != "linux":
        return flush(*paths)
    descriptor = os.open(next(iter(paths)), os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    finally:
        os.close(descriptor)
    return None
