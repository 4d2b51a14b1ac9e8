"""A project's images as they were posted, in files that are named by their digests."""

import contextlib
import logging
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from dualnet.files import atomic, locks

DRAFTS = "drafts"
RESERVE_BYTES, RESERVE_SHARE = 2 * 10**9, 0.05
"""The smaller of these stays free for checkpoints, and for the changes that make room."""
NEARLY_FULL = 3
"""Times the reserve."""

log = logging.getLogger(__name__)


class Room(NamedTuple):
    """On a disk, in bytes."""

    free: int
    reserve: int

    @classmethod
    def at(cls, folder: Path) -> "Room":
        total, _, free = shutil.disk_usage(next(filter(Path.exists, [folder, *folder.parents])))
        return cls(free, min(RESERVE_BYTES, round(RESERVE_SHARE * total)))

    @property
    def is_short(self) -> bool:
        return self.free < NEARLY_FULL * self.reserve


def path_in(folder: Path, digest: str) -> Path:
    """Subfolders keep each listing short."""
    return folder / digest[:2] / digest


class Originals:
    """A file is whole and on disk before it has its name, and never changes afterwards."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, digest: str) -> Path:
        return path_in(self.folder, digest)

    def read(self, digest: str) -> bytes:
        """Empty if the file is gone, or cannot be read."""
        try:
            return self.path(digest).read_bytes()
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                log.warning("Cannot read %s: %s", error.filename, error.strerror)
            return b""

    def missing(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        return {name: file for name, file in files.items() if not self._has(name, len(file))}

    def put(self, files: Mapping[str, bytes]) -> None:
        """The files are by their digests. Call this while `adding`."""
        drafts = {}
        try:
            for digest, file in self.missing(files).items():
                drafts[digest] = draft = self.folder / DRAFTS / secrets.token_hex(16)
                draft.write_bytes(file)
            atomic.flush_many(drafts.values())
            for digest, draft in drafts.items():
                self.path(digest).parent.mkdir(exist_ok=True)
                draft.replace(self.path(digest))
        except OSError:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)
            raise
        if files:  # Whoever wrote the others may not have flushed their names yet.
            atomic.flush_many({self.folder, *(self.path(each).parent for each in files)})

    def remove(self, digests: Iterable[str]) -> None:
        """Call this while `removing`."""
        for digest in digests:
            self.path(digest).unlink(missing_ok=True)

    @contextlib.contextmanager
    def adding(self) -> Iterator[None]:
        """No file is removed meanwhile, so a record that is written in here has its file."""
        with locks.alone(self._lock("turnstile")):  # Or a steady stream would starve a remover.
            pass
        with locks.shared(self._lock("adding")):
            yield

    def keeping(self) -> AbstractContextManager[None]:
        """For a backup. Removals are put off until it has ended."""
        return locks.shared(self._lock("keeping"))

    @contextlib.contextmanager
    def removing(self) -> Iterator[None]:
        """Raises BlockingIOError while a backup is `keeping` the files."""
        with (
            locks.alone(self._lock("turnstile")),
            locks.alone(self._lock("keeping"), wait=False),
            locks.alone(self._lock("adding")),
        ):
            yield

    def changing(self) -> AbstractContextManager[None]:
        """For a change that is made in parts, between which no backup may begin."""
        return locks.shared(self._lock("changing"))

    def unchanging(self) -> AbstractContextManager[None]:
        return locks.alone(self._lock("changing"))

    def copying(self) -> AbstractContextManager[None]:
        """Only one backup at a time can read the store as it was at one moment."""
        return locks.alone(self._lock("copying"))

    def _lock(self, name: str) -> Path:
        if not (drafts := self.folder / DRAFTS).exists():
            drafts.mkdir(parents=True, exist_ok=True)
            atomic.flush(self.folder.parent)
        return self.folder / f"{name}.lock"

    def _has(self, digest: str, size: int) -> bool:
        try:
            return self.path(digest).stat().st_size == size
        except FileNotFoundError:
            return False
