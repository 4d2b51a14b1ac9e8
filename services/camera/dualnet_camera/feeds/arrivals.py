"""Tells the pictures that are new in a folder from old ones that were moved, linked or touched."""

import contextlib
import heapq
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dualnet.images import SUFFIXES
from dualnet.sources.files import is_litter, suffix_of

SPARE_MARKS = 10_000
"""Files that have gone are remembered for a while, as a listing can miss one that is moving."""

Rank = tuple[int, int, int]
"""The listing that first had the file, and its times then."""


class Listed(NamedTuple):
    rank: Rank
    path: str
    size: int
    modified_ns: int

    @property
    def is_unchanged(self) -> bool:
        with contextlib.suppress(OSError):
            stat = Path(self.path).stat()
            return (stat.st_size, stat.st_mtime_ns) == (self.size, self.modified_ns)
        return False


class Arrivals:
    """A file is known by its size and time of writing, with either its inode or its name."""

    def __init__(self, place: Path) -> None:
        self._place, self._is_file = place, place.is_file()
        self._ranks: dict[int, Rank] = {}
        self._listings = 0

    def newest(self, count: int) -> list[Listed]:
        """Raises OSError."""
        present: dict[int, Rank] = {}

        def listed(path: Path | os.DirEntry[str], stat: os.stat_result) -> Listed:
            written = stat.st_size, stat.st_mtime_ns
            marks = hash((*written, stat.st_ino)), hash((*written, path.name))
            # A copy may keep its original's time of writing. But for the files that were there at
            # the start, the inode's time may be that of a backup.
            arrived = stat.st_ctime_ns if self._listings else min(stat.st_ctime_ns, written[1])
            known = self._ranks.get(marks[0]) or self._ranks.get(marks[1])
            rank = known or (self._listings, arrived, written[1])
            present.update(dict.fromkeys(marks, rank))
            return Listed(rank, os.fspath(path), *written)

        files = [(self._place, self._place.stat())] if self._is_file else _images_in(self._place)
        newest = heapq.nlargest(count, (listed(*each) for each in files))
        if len(self._ranks) > 2 * len(present) + SPARE_MARKS:
            self._ranks.clear()
        self._ranks |= present
        self._listings += 1
        return newest


def _images_in(folder: Path | str) -> Iterator[tuple[os.DirEntry[str], os.stat_result]]:
    with os.scandir(folder) as entries:
        for entry in (each for each in entries if not is_litter(each.name)):
            with contextlib.suppress(OSError):  # It may have gone meanwhile.
                if entry.is_dir(follow_symlinks=False):
                    yield from _images_in(entry.path)
                elif suffix_of(entry.name) in SUFFIXES and entry.is_file():
                    yield entry, entry.stat()
