"""Finds the file that a table's cell names."""

import functools
import posixpath
import re
import unicodedata
from collections import defaultdict
from urllib.parse import unquote

from dualnet.errors import InputError
from dualnet.images import SUFFIXES
from dualnet.sources.files import Files, suffix_of
from dualnet.sources.source import listed
from dualnet.sources.splits import kind_of

NUMBER = re.compile(r"0*(\d+)(?:\.0)?")
LABEL_STUDIO = re.compile(r"^/data/(upload/\d+/[0-9a-f]{8}-|local-files/\?d=)")
"""What it puts before a file's own name."""


class Locator:
    """A cell may lack the suffix or the upper folders, or have those of another machine."""

    def __init__(self, files: Files) -> None:
        self.files = files

    def find(
        self, cell: str | None, folder: str, split: str | None, label: str | None, where: str
    ) -> str:
        """`folder` is the table's. Raises LookupError, with the cause, if there is no such file."""
        if not cell:
            raise LookupError("It names no image.")
        if re.match(r"[a-z][a-z0-9]+://", cell, re.IGNORECASE):
            raise LookupError("It names a URL, and dualnet downloads nothing.")
        path = cell.replace("\\", "/")
        for spelling in dict.fromkeys([path, unicodedata.normalize("NFD", path)]):  # Or a Mac's.
            if self.files.has(name := posixpath.normpath(posixpath.join(folder, spelling))):
                return name
        found = self._search(posixpath.normpath(path), folder)
        if not found and LABEL_STUDIO.match(path):
            found = self._search(unquote(LABEL_STUDIO.sub("", path)), folder)
        if not (found := self._fitting(found, split, label)):
            raise LookupError(f"No image in {self.files.root} is named {cell}.")
        if len(found) > 1:
            found = [name for name in found if _stem(name) == _stem(path)] or found
        if len(found) > 1:
            raise InputError(
                f"{where} names {cell}, which could be any of {listed(found)}. "
                "Give the table as the source, and its images' folder with --images."
            )
        return found[0]

    def _search(self, path: str, folder: str) -> list[str]:
        """One path must be the end of the other, so that `cat/1.png` never finds `dog/1.png`."""
        wanted, suffix = _parts(path)
        candidates = self._ending_in(wanted)
        if len(wanted) == 1 or self._is_foreign(wanted[-2], folder):
            beside = [*_folders_of(folder), wanted[-1]]
            candidates = candidates + self._ending_in(beside, exactly=True)
        found = []
        for name in dict.fromkeys(candidates):
            parts, its_suffix = _parts(name)
            parts = _parts(name.removeprefix(f"{folder}/"))[0] if folder else parts
            length = min(len(parts), len(wanted))
            if parts[-length:] == wanted[-length:] and suffix in ("", its_suffix):
                found.append(name)
        return found

    def _is_foreign(self, parent: str, folder: str) -> bool:
        """Whether a cell's folder may be another machine's name for the table's own."""
        own = posixpath.basename(folder) or self.files.root.absolute().name
        return parent not in self._folders and kind_of(parent) in (None, kind_of(own))

    def _fitting(self, names: list[str], split: str | None, label: str | None) -> list[str]:
        """Numbers may start anew in each split or class. Validation rows often use `train/`."""
        if (kind := split and kind_of(split)) == "test" or kind in self._kinds:
            names = [name for name in names if _kind_of_path(name) in (kind, None)]
        if names and label and label.casefold() in self._folders and self._has_namesakes:
            names = [name for name in names if label.casefold() in _parts(name)[0][:-1]]
        return names

    def _ending_in(self, parts: list[str], exactly: bool = False) -> list[str]:
        key = "/".join(parts[-2:])
        return self._index.get(f"/{key}" if exactly and len(parts) == 1 else key, [])

    @functools.cached_property
    def _index(self) -> dict[str, list[str]]:
        """Images by their stem, and by their folder and stem."""
        index = defaultdict(list)
        for name in self.files.names:
            if suffix_of(name) in SUFFIXES:
                *_, folder, stem = "", *_parts(name)[0]
                index[stem].append(name)
                index[f"{folder}/{stem}"].append(name)
        return index

    @functools.cached_property
    def _has_namesakes(self) -> bool:
        return any(len(names) > 1 for names in self._index.values())

    @functools.cached_property
    def _folders(self) -> set[str]:
        folders = {name.rpartition("/")[0] for name in self.files.names}
        return {part for folder in folders for part in _folders_of(folder)}

    @functools.cached_property
    def _kinds(self) -> set[str]:
        return set(filter(None, map(kind_of, self._folders)))


def _stem(path: str) -> str:
    name = posixpath.basename(path)
    return posixpath.splitext(name)[0] if suffix_of(name) in SUFFIXES else name


def _parts(path: str) -> tuple[list[str], str]:
    """Its folders and stem, and its suffix. A spreadsheet makes 7 of 007, and pandas 7.0."""
    path = unicodedata.normalize("NFC", path).casefold()
    stem = _stem(path)
    number = NUMBER.fullmatch(stem)
    *folders, name = path.split("/")
    return [*folders, number[1] if number else stem], name.removeprefix(stem)


@functools.lru_cache(1)
def _folders_of(folder: str) -> list[str]:
    return _parts(posixpath.join(folder, "file"))[0][:-1]


def _kind_of_path(name: str) -> str | None:
    return next(filter(None, map(kind_of, name.split("/")[:-1])), None)
