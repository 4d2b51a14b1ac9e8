"""The newest whole image in a folder that files arrive in."""

import contextlib
import heapq
import logging
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

from dualnet.errors import InputError
from dualnet.images import SUFFIXES
from dualnet.names import printable
from dualnet.sources.files import LARGEST_FILE, is_litter, suffix_of
from dualnet_camera.feeds.feed import Feed
from dualnet_camera.feeds.still import Decode, Still, decoder_of

SETTLE_SECONDS = 0.1
SHARE_OF_TIME = 0.2
"""At most, for listing a folder of very many files."""
CANDIDATES = 4
COMPLAINT_SECONDS = 10
UNFILLED = bytes(64)

log = logging.getLogger(__name__)


class Listed(NamedTuple):
    arrived_ns: int
    """By the inode, as a copy may keep its original's time of change."""
    modified_ns: int
    path: str
    size: int

    @classmethod
    def of(cls, path: str, stat: os.stat_result) -> Self:
        return cls(stat.st_ctime_ns, stat.st_mtime_ns, path, stat.st_size)


class Folder(Feed):
    """A file is whole if it has stayed the same for a moment, and decodes to its end."""

    def __init__(self, folder: Path, every: float) -> None:
        super().__init__(every)
        self._folder = folder
        self._unreadable: dict[Listed, tuple[float, str] | None] = {}
        self._shown: tuple[Listed, Decode] | None = None

    def run(self) -> None:
        while True:
            start = time.thread_time()
            self.poll()
            time.sleep((time.thread_time() - start) / SHARE_OF_TIME)

    def poll(self) -> None:
        try:
            listed = heapq.nlargest(CANDIDATES, _images_in(self._folder))
        except OSError as error:
            self._shown = None
            self.fail(f"The folder {self._folder} cannot be read: {error.strerror}.")
            time.sleep(SETTLE_SECONDS)
            return
        time.sleep(SETTLE_SECONDS)
        self._unreadable = {each: it for each, it in self._unreadable.items() if each in listed}
        for file in filter(_is_unchanged, listed):
            if (self._shown and file <= self._shown[0]) or self._show(file):
                break
        if self._shown:
            self.put(Still(time.monotonic(), self._shown[1]))

    def _show(self, file: Listed) -> bool:
        if file not in self._unreadable:
            try:
                self._shown = file, _read(file)
            except (InputError, OSError) as error:
                self._unreadable[file] = time.monotonic() + COMPLAINT_SECONDS, str(error)
            else:
                return True
        if (complaint := self._unreadable[file]) and time.monotonic() > complaint[0]:
            log.warning("Passed over %s. %s", printable(file.path), complaint[1])
            self._unreadable[file] = None
        return False


def _is_unchanged(file: Listed) -> bool:
    with contextlib.suppress(OSError):
        return Listed.of(file.path, Path(file.path).stat()) == file
    return False


def _read(file: Listed) -> Decode:
    if file.size > LARGEST_FILE:
        raise InputError("It is too large for an image.")
    data = Path(file.path).read_bytes()
    # A copy over the network sets the size first, and a JPEG decoder takes zeros for a picture.
    is_jpeg, filled = data.startswith(b"\xff\xd8"), data.rstrip(b"\0")
    if is_jpeg and data.endswith(UNFILLED) and not filled.endswith(b"\xff\xd9"):
        raise InputError("The image is cut short.")
    return decoder_of(data)


def _images_in(folder: Path | str) -> Iterator[Listed]:
    with os.scandir(folder) as entries:
        for entry in (each for each in entries if not is_litter(each.name)):
            with contextlib.suppress(OSError):  # It may have gone meanwhile.
                if entry.is_dir(follow_symlinks=False):
                    yield from _images_in(entry.path)
                elif suffix_of(entry.name) in SUFFIXES and entry.is_file():
                    yield Listed.of(entry.path, entry.stat())
