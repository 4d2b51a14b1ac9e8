"""What every format of boxes is read into."""

import contextlib
import functools
import json
import math
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dualnet.errors import InputError
from dualnet.images import SUFFIXES, Size
from dualnet.schemas.cameras import Box
from dualnet.sources.files import Files, suffix_of
from dualnet.sources.locator import Locator

ANNOTATION_FOLDERS = {"annotations", "annotation", "labels", "xmls"}
IMAGE_FOLDERS = "JPEGImages", "images"
PEEKED_BYTES = 2**16
JSON_KEYS = re.compile(rb'"(images|annotations|categories|detection_categories)"\s*:')


@dataclass(slots=True)
class Annotation:
    """One box, as its file gives it."""

    box: Box | None
    """None if it has no four numbers."""
    category: str | None
    score: float | None = None
    """A detector's confidence."""
    label: str | None = None
    """A finer class than its category."""
    record: Mapping[str, Any] = field(default_factory=dict)
    """Its JSON object, for writing the file back."""


@dataclass(slots=True)
class AnnotatedImage:
    origin: str
    """The path of the file that annotates it."""
    written: str
    """What that file calls it."""
    annotations: list[Annotation]
    in_pixels: bool = False
    size: tuple[float, float] | None = None
    """The width and height that the annotating tool saw."""
    splits: Collection[str] = ()
    trouble: str | None = None
    record: Mapping[str, Any] = field(default_factory=dict)
    document: Mapping[str, Any] = field(default_factory=dict)
    """The JSON that holds its record."""
    file: str | None = None
    """Its path among the images, once it is found."""
    upright: Size | None = None
    """Its real size, once that is read."""


class Tree:
    """The files that may hold boxes, and the images that the boxes are on."""

    def __init__(self, files: Files, names: Sequence[str], images: Files) -> None:
        self.files, self.names, self.images = files, names, images
        self.warnings: list[str] = []
        self._locator = Locator(images)

    def named(self, *suffixes: str) -> list[str]:
        return [name for name in self.names if suffix_of(name) in suffixes]

    def head(self, name: str) -> bytes:
        with self.files.open(name) as file:
            return file.read(PEEKED_BYTES)

    def text(self, name: str) -> str:
        try:
            return self.files.read(name).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(f"{self.files.where(name)} is not UTF-8.") from error

    def lines(self, name: str) -> list[str]:
        return [line.strip() for line in self.text(name).rstrip().splitlines()]

    @functools.cached_property
    def documents(self) -> dict[str, dict[str, Any]]:
        """The JSON files that list images, by path."""
        found = {}
        for name in self.named(".json"):
            if JSON_KEYS.search(self.head(name).replace(b"\0", b"")):
                with self.files.open(name) as file, self.reading(name, "JSON"):
                    content = json.load(file)
                if isinstance(content, dict) and isinstance(content.get("images"), list):
                    found[name] = content
        return found

    @contextlib.contextmanager
    def reading(self, name: str, format: str) -> Iterator[None]:
        """Blame the file, and not the program, for a part that is missing or of the wrong type."""
        where = self.files.where(name)
        try:
            yield
        except KeyError as error:
            raise InputError(f"{where} is not valid {format}: {error} is missing.") from error
        except (AttributeError, RecursionError, SyntaxError, TypeError, ValueError) as error:
            raise InputError(f"{where} is not valid {format}: {error}") from error

    def locate(self, image: AnnotatedImage) -> str:
        """Raises LookupError, with the cause, if there is no such image."""
        is_own = self.images is self.files
        folder = posixpath.dirname(image.origin) if is_own else ""
        split = next(iter(image.splits), None)
        where = self.files.where(image.origin)
        if suffix_of(image.origin) == ".json":
            return self._locator.find(image.written, folder, split, None, where)
        # Renaming a pair of files leaves the name inside the annotation stale.
        if is_own and (paired := self.paired(image.origin, suffix_of(image.written))):
            return paired
        with contextlib.suppress(LookupError):
            return self._locator.find(stem_of(image.origin), folder, split, None, where)
        return self._locator.find(image.written, folder, split, None, where)

    def paired(self, name: str, suffix: str = "") -> str | None:
        """The image of the same stem: beside the file, or in the twin of its folder."""
        parts = posixpath.splitext(name)[0].split("/")
        twins = [
            [*parts[:at], folder, *parts[at + 1 :]]
            for at in reversed(range(len(parts) - 1))
            if parts[at].lower() in ANNOTATION_FOLDERS
            for folder in IMAGE_FOLDERS
        ]
        for stem in (*twins, parts):
            if found := self._by_stem.get("/".join(stem)):
                return max(found, key=lambda each: suffix_of(each) == suffix)
        return None

    @functools.cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for name in self.images.names:
            if suffix_of(name) in SUFFIXES:
                index.setdefault(posixpath.splitext(name)[0], []).append(name)
        return index


def stem_of(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def numbers(values: Any) -> list[float]:
    """Empty unless all are finite numbers."""
    try:
        found = list(map(float, values))
    except (TypeError, ValueError):
        return []
    return found if all(map(math.isfinite, found)) else []


def from_corner_and_size(values: Any) -> Box | None:
    match numbers(values):
        case [left, top, width, height]:
            return left, top, left + width, top + height
    return None


def declared_size(width: Any, height: Any) -> tuple[float, float] | None:
    """Some tools write 0 for a size that they do not know."""
    size = numbers([width, height])
    return (size[0], size[1]) if size and min(size) > 0 else None
