"""Writes that survive a power cut."""

import os
import shutil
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
