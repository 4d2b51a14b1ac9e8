"""A project's stored images: Redis knows which file each has, and the data folder holds those."""

import contextlib
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dualnet.errors import InputError, UnavailableError
from dualnet.files.image_cache import ImageCache
from dualnet.files.originals import Originals, Room
from dualnet.images import boxes, is_large, small_copy, to_pixels
from dualnet.schemas.cameras import Box
from dualnet.settings import LearnerSettings
from dualnet.stores.layout import SCANNED, Bounds, ProjectRedis, read_fields, run_script

Pixels = NDArray[np.uint8]

LARGE_SIDE = 1200
SURROUNDINGS_SIDE = 720
MOST_GROWTH = 8
"""For a GPU's sake, a square is kept that has this many times the bytes of its file."""


class Place(NamedTuple):
    name: str | None
    """Of the file."""
    box: Box | None = None


class ImageStore:
    """An image that is no longer stored has an empty file, and grey pixels."""

    def __init__(self, redis: ProjectRedis, settings: LearnerSettings) -> None:
        self._redis: Any = redis
        self._keys, self._settings = redis.layout, settings
        self.originals = Originals(settings.originals_dir)
        self._cache = ImageCache(settings.cache_dir, self.originals)

    def files(self, ids: Sequence[str]) -> list[bytes]:
        """What the networks see of each sample: its original, or the box that it is."""
        return list(map(self._file, self._places(ids)))

    def original(self, id: str) -> bytes:
        return self._read(self._places([id])[0].name)

    def has_any(self, ids: Sequence[str]) -> bool:
        return any(name and self.originals.path(name).exists() for name, _ in self._places(ids))

    def pixels(self, ids: Sequence[str], side: int, for_gpu: bool = False) -> Pixels:
        """A GPU trains faster than photos decode, so more squares are kept while there is room."""
        growth = MOST_GROWTH if for_gpu and not Room.at(self._settings.data_dir).is_short else 1
        return np.stack([self._square(place, side, growth) for place in self._places(ids)])

    def test_pixels(self, digests: Sequence[str], side: int) -> Pixels:
        return np.stack([self._square(Place(name), side) for name in self._test_names(digests)])

    def test_files(self, digests: Sequence[str]) -> list[bytes]:
        return list(map(self._read, self._test_names(digests)))

    def shown(self, id: str, whole: bool = False) -> bytes:
        """The sample's small copy. For a box, `whole` gives that of all its image."""
        [(copy, digest, box)] = read_fields(self._redis, [id], "file", "digest", "box")
        if copy or not digest:
            return self._read(copy and copy.decode())
        if box and not whole:
            return (file := self.files([id])[0]) and self.small_copy(file)
        settings, name = self._settings, digest.decode()
        side = max(settings.side_to_store, SURROUNDINGS_SIDE * bool(box))
        kind = self._kind("small", side, settings.least_scale)
        if not (small := self._cache.get(kind, name)) and (file := self._read(name)):
            small = small_copy(file, side, settings.pixel_range, settings.least_scale)
            self._cache.put(kind, name, small)
        return small or b""

    def small_copy(self, file: bytes) -> bytes:
        settings = self._settings
        return small_copy(file, settings.side_to_store, settings.pixel_range, settings.least_scale)

    def large_copy(self, file: bytes) -> bytes:
        return small_copy(file, LARGE_SIDE, self._settings.pixel_range)

    @contextlib.contextmanager
    def adding(
        self,
        files: Mapping[str, bytes],
        squares: Mapping[str, Pixels],
        cuts: Mapping[tuple[str, Box], bytes] = {},
    ) -> Iterator[None]:
        """Write the files, and keep them while the caller writes their records.

        All are by the files' digests. The squares and the cuts only spare the learners decoding.
        """
        folder = self._settings.data_dir
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(self.originals.adding())
                size, room = sum(map(len, self.originals.missing(files).values())), Room.at(folder)
                if size and size > room.free - room.reserve:
                    raise UnavailableError(
                        f"The disk of {folder} has only {room.free // 10**6} MB free, so no image "
                        "is stored. Make room there, or delete samples."
                    )
                self.originals.put(files)
            except OSError as error:
                raise UnavailableError(f"Cannot store images in {folder}: {error}") from error
            for name, square in squares.items():
                self._cache.put(self._kind("square", len(square)), name, square.tobytes())
            for (name, box), file in cuts.items():
                self._cache.put(self._kind("cut"), name, file, boxes.id_of(name, box))
            yield
        self.collect()

    def collect(self) -> None:
        """Remove the files that have lost their last sample, unless a backup is reading files."""
        while names := self._redis.srandmember(self._keys.garbage, SCANNED):
            if not self.remove_unused([each.decode() for each in names]):
                return

    def remove_unused(self, names: Collection[str]) -> bool:
        """False means that a backup has put it off."""
        try:
            with self.originals.removing():
                self.originals.remove(unused := self.unused(names))
                self._cache.remove(unused)
                self._redis.srem(self._keys.garbage, *names)
        except BlockingIOError:
            return False
        except OSError as error:
            raise UnavailableError(f"Cannot remove {error.filename}: {error.strerror}") from error
        return True

    def unused(self, names: Collection[str]) -> list[str]:
        return [each.decode() for each in run_script(self._redis, "unused", Bounds(), *names)[0]]

    def _places(self, ids: Sequence[str]) -> list[Place]:
        rows = read_fields(self._redis, ids, "file", "digest", "box")
        return [
            Place(digest and (copy or digest).decode(), box and tuple(json.loads(box)))
            for copy, digest, box in rows
        ]

    def _test_names(self, digests: Sequence[str]) -> list[str | None]:
        return [it and it.decode() for it in self._redis.hmget(self._keys.test_files, digests)]

    def _read(self, name: str | None) -> bytes:
        return self.originals.read(name) if name else b""

    def _file(self, place: Place) -> bytes:
        if not (place.name and place.box):
            return self._read(place.name)
        kind, part = self._kind("cut"), boxes.id_of(place.name, place.box)
        if not (file := self._cache.get(kind, place.name, part)):
            try:
                image, _ = boxes.whole(self._read(place.name), self._settings.pixel_range)
            except InputError:
                return b""
            self._cache.put(kind, place.name, file := boxes.cut(image, [place.box])[0], part)
        return file

    def _square(self, place: Place, side: int, growth: int = 1) -> Pixels:
        kind, name = self._kind("square", side), None if place.box else place.name
        if name and (cached := self._cache.get(kind, name)):
            return np.frombuffer(cached, np.uint8).reshape(side, side, 3)
        file = self._file(place)
        square: Pixels = to_pixels([file], side, self._settings.pixel_range)[0]
        if name and (is_worth_caching(file, square, growth) or is_large(file)):
            self._cache.put(kind, name, square.tobytes())
        return square

    def _kind(self, *traits: object) -> str:
        return "-".join(map(str, [*traits, *(self._settings.pixel_range or ())]))


def is_worth_caching(file: bytes, square: Pixels, growth: int = 1) -> bool:
    """A smaller file is decoded in a moment, and its square would take more room than it does."""
    return growth * len(file) > square.nbytes
