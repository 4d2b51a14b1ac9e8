"""Finds the file that a table's cell names."""

import functools
import posixpath
import re
import unicodedata
from collections import defaultdict

from dualnet.errors import InputError
from dualnet.images import SUFFIXES
from dualnet.sources.files import Files, suffix_of
from dualnet.sources.source import listed
from dualnet.sources.splits import kind_of

NUMBER = re.compile(r"0*(\d+)(?:\.0)?")


class Locator:
    """A cell may lack the suffix or the upper folders, or have those of another machine."""

    def __init__(self, files: Files) -> None:
        self.files = files

    def find(self, cell: str | None, folder: str, split: str | None, where: str) -> str:
        """`folder` is the table's. Raises LookupError, with the cause, if there is no such file."""
        if not cell:
            raise LookupError("It names no image.")
        if re.match(r"[a-z][a-z0-9]+://", cell, re.IGNORECASE):
            raise LookupError("It names a URL, and dualnet downloads nothing.")
        path = cell.replace("\\", "/")
        for spelling in (path, unicodedata.normalize("NFD", path)):  # The second is a Mac's.
            if self.files.has(name := posixpath.normpath(posixpath.join(folder, spelling))):
                return name
        if not (found := self._search(posixpath.normpath(path), folder, split)):
            raise LookupError(f"No image in {self.files.root} is named {cell}.")
        if len(found) > 1:
            raise InputError(
                f"{where} names {cell}, which could be any of {listed(found)}. "
                "Give the table as the source, and its images' folder with --images."
            )
        return found[0]

    def _search(self, path: str, folder: str, split: str | None) -> list[str]:
        """One path must be the end of the other, so that `cat/1.png` never finds `dog/1.png`."""
        wanted, suffix = _parts(path)
        beside = [*_parts(posixpath.join(folder, "file"))[0][:-1], wanted[-1]]
        found = []
        for name in dict.fromkeys(self._ending_in(wanted) + self._ending_in(beside, exactly=True)):
            parts, its_suffix = _parts(name)
            parts = _parts(name.removeprefix(f"{folder}/"))[0] if folder else parts
            length = min(len(parts), len(wanted))
            if parts[-length:] == wanted[-length:] and suffix in ("", its_suffix):
                found.append(name)
        if (kind := split and kind_of(split)) in self._kinds:
            found = [name for name in found if _kind_of_path(name) in (kind, None)]
        same = [name for name in found if _stem(name) == _stem(path)]
        return same or found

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
    def _kinds(self) -> set[str]:
        folders = {name.rpartition("/")[0] for name in self.files.names}
        return {kind for folder in folders if (kind := _kind_of_path(f"{folder}/"))}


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


def _kind_of_path(name: str) -> str | None:
    return next(filter(None, map(kind_of, name.split("/")[:-1])), None)
