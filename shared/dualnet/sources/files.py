"""The files of a folder, a zip or a tar archive, by their paths within it."""

import contextlib
import functools
import lzma
import os
import posixpath
import tarfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from dualnet.errors import InputError
from dualnet.images import SUFFIXES, starts_as_image

ARCHIVES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz")
LARGEST_FILE = 256 * 2**20
MOST_FILES = 1_000_000
LARGEST_ARCHIVE = 256 * 2**30
SMALL_ARCHIVE, MOST_COMPRESSION = 2**30, 200
"""Images hardly compress, so an archive that unpacks to far more than its size is no data set."""
LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}
DOCUMENTS = {".txt", ".xml", ".json", ".xmp"}
"""They often come one for each image, and are not worth opening."""
MARKED_UTF8 = 0x800
DAMAGE = zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError


class Files:
    """Those of a folder. Paths are strings, as a `Path` takes several times the memory."""

    is_archive = False
    is_sequential = False
    """It is quick only if its files are read in the order of `names`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.unreadable: list[str] = []

    @functools.cached_property
    def names(self) -> list[str]:
        return list(self._walk(self.root, "", ancestors=set()))

    def has(self, name: str) -> bool:
        return os.path.isfile(self.where(name))  # noqa: PTH113

    def where(self, name: str) -> str:
        return os.path.join(self.root, name)  # noqa: PTH118

    def size(self, name: str) -> int:
        return (self.root / name).stat().st_size

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        try:
            with self._open(name) as file:
                yield file
        except DAMAGE as error:
            raise OSError(error) from error

    def read(self, name: str) -> bytes:
        """A stray video among the images must not fill the memory."""
        if (size := self.size(name)) > LARGEST_FILE:
            raise OSError(f"It has {size // 2**20} MiB, which is too much for an image.")
        with self.open(name) as file:
            return file.read()

    def is_image(self, name: str) -> bool:
        """By its suffix, or else by its first bytes."""
        if (suffix := suffix_of(name)) in SUFFIXES or suffix in DOCUMENTS:
            return suffix in SUFFIXES
        with contextlib.suppress(OSError):
            if self.size(name):  # A pipe has none, and would never answer.
                with self.open(name) as file:
                    return starts_as_image(file.read(32))
        return False

    def _open(self, name: str) -> IO[bytes]:
        return (self.root / name).open("rb")

    def _walk(self, folder: Path, prefix: str, ancestors: set[Path]) -> Iterator[str]:
        if (real := folder.resolve()) in ancestors:  # A link leads back up.
            return
        for name, is_folder in sorted((each.name, each.is_dir()) for each in os.scandir(folder)):
            if is_litter(name):
                continue
            if not is_folder:
                yield prefix + name
                continue
            try:
                yield from self._walk(folder / name, f"{prefix}{name}/", ancestors | {real})
            except OSError as error:
                self.unreadable.append(f"{folder / name}: {error.strerror}")


class _Archive(Files):
    is_archive = True

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._sizes: dict[str, int] = {}
        self._files = self._bytes = 0
        self._limit = min(
            LARGEST_ARCHIVE, max(SMALL_ARCHIVE, MOST_COMPRESSION * root.stat().st_size)
        )

    def has(self, name: str) -> bool:
        return name in self._sizes

    def size(self, name: str) -> int:
        return self._sizes[name]

    def _count(self, files: int, size: int) -> None:
        self._files, self._bytes = self._files + files, self._bytes + size
        if self._files > MOST_FILES or self._bytes > self._limit:
            raise InputError(
                f"{self.root} holds over {MOST_FILES:,} files or {self._limit / 2**30:.0f} GiB, "
                "which is too large for an archive of its size. Unpack what you need of it."
            )

    def _add(self, written: str, size: int) -> str:
        name = posixpath.normpath(written.replace("\\", "/")).lstrip("/")
        if not any(map(is_litter, name.split("/"))):
            self._sizes[name] = size
        return name


class Zip(_Archive):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        try:
            with root.open("rb") as file:  # Listing millions of files would take minutes.
                if end := zipfile._EndRecData(file):  # type: ignore[attr-defined]
                    self._count(end[zipfile._ECD_ENTRIES_TOTAL], 0)  # type: ignore[attr-defined]
            self._zip = zipfile.ZipFile(root)
        except (zipfile.BadZipFile, UnicodeDecodeError) as error:
            raise InputError(f"{root} is not a whole zip file: {error}") from error
        weakref.finalize(self, self._zip.close)
        members = [each for each in self._zip.infolist() if not each.filename.endswith(("/", "\\"))]
        self._count(0, sum(each.file_size for each in members))
        self._members = {self._add(_name_of(each), each.file_size): each for each in members}
        self.names = sorted(self._sizes, key=lambda name: name.replace("/", "\0"))

    def _open(self, name: str) -> IO[bytes]:
        return self._zip.open(self._members[name])


class Tar(_Archive):
    is_sequential = True

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._offsets: dict[str, int] = {}
        try:
            self._tar = tarfile.open(root)  # noqa: SIM115
            weakref.finalize(self, self._tar.close)
            self._list()
        except DAMAGE as error:
            cause = str(error).partition(":")[0]
            raise InputError(f"{root} is not a whole tar archive: {cause}") from error
        self.names = sorted(self._sizes, key=self._offsets.__getitem__)

    def _list(self) -> None:
        links = {}
        while member := self._tar.next():
            self._tar.members.clear()  # type: ignore[attr-defined]
            self._count(1, member.size)
            if member.islnk() or member.issym():
                folder = posixpath.dirname(member.name) if member.issym() else ""
                links[member.name] = posixpath.normpath(posixpath.join(folder, member.linkname))
            elif member.issparse():
                self.unreadable.append(f"{self.where(member.name)}: It is a sparse file.")
            elif member.isfile():
                self._offsets[self._add(member.name, member.size)] = member.offset_data
        for link, target in links.items():
            if target in self._sizes:
                self._offsets[self._add(link, self._sizes[target])] = self._offsets[target]
            else:
                self.unreadable.append(f"{self.where(link)}: It links to no file in the archive.")

    def _open(self, name: str) -> IO[bytes]:
        member = tarfile.TarInfo(name)
        member.offset_data, member.size = self._offsets[name], self._sizes[name]
        file = self._tar.extractfile(member)
        assert file is not None
        return file


def files_of(path: Path) -> Files:
    if path.is_dir():
        return Files(path)
    return Zip(path) if path.suffix.lower() == ".zip" else Tar(path)


def suffix_of(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def _name_of(member: zipfile.ZipInfo) -> str:
    """As on disk, only a class folder's name has to be UTF-8."""
    raw = member.filename.encode("utf-8" if member.flag_bits & MARKED_UTF8 else "cp437")
    return raw.decode(errors="surrogateescape")


def is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in LITTER
