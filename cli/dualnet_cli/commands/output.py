"""Writes a command's output so that a failure spares the file that was there."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from dualnet.errors import InputError
from dualnet.files import atomic


@contextlib.contextmanager
def replacing(file: Path) -> Iterator[Path]:
    draft = file.with_name(f"{file.name}.partial")
    try:
        draft.touch()  # So that a bad path fails before the work.
        yield draft
        atomic.commit(draft, file)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror or error}") from error
    finally:
        if draft.exists():
            draft.unlink()
