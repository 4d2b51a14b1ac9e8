"""Folders of class folders, on disk or in a zip."""

import mimetypes
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from dualnet.errors import InputError
from dualnet.sources.source import Item, Source, read_file, refuse_huge, to_label

LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}
SPLITS = {"train", "test", "val", "valid", "validation"}
MARKED_UTF8 = 0x800


def read_folder(root: Path) -> Source:
    files = list(_walk(root, "", ancestors=set()))
    labels = _labels(root, files)

    def items() -> Iterator[Item]:
        for file, label in zip(files, labels, strict=True):
            yield Item(str(root / file), label, partial(read_file, root / file))

    return Source(labels, items)


def _walk(folder: Path, prefix: str, ancestors: set[Path]) -> Iterator[str]:
    """Relative paths, in order, as strings: a `Path` takes several times the memory."""
    if (real := folder.resolve()) in ancestors:  # A link leads back up.
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not entry.is_dir():
            yield from filter(_may_be_image, [prefix + entry.name])
        elif not _is_litter(entry.name):
            try:
                yield from _walk(Path(entry), f"{prefix}{entry.name}/", ancestors | {real})
            except OSError:  # Reading it as a file fails too, so it is listed with those that do.
                yield prefix + entry.name


def read_zip(path: Path) -> Source:
    try:
        with zipfile.ZipFile(path) as archive:
            listed = (each for each in archive.infolist() if each.filename[-1] not in "/\\")
            members = {_path_of(each): each.filename for each in listed}
    except (zipfile.BadZipFile, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a whole zip file: {error}") from error
    files = sorted(filter(_may_be_image, members), key=lambda file: file.split("/"))
    # Zipping a folder puts that folder at the top.
    is_wrapped = len({file.partition("/")[0] for file in files}) == 1 and _is_nested(files)
    labels = _labels(path, [file.partition("/")[2] for file in files] if is_wrapped else files)

    def items() -> Iterator[Item]:
        with zipfile.ZipFile(path) as archive:
            for file, label in zip(files, labels, strict=True):
                yield Item(f"{path}/{file}", label, partial(_extract, archive, members[file]))

    return Source(labels, items)


def _path_of(member: zipfile.ZipInfo) -> str:
    """As on disk, only a class folder's name has to be UTF-8."""
    raw = member.filename.encode("utf-8" if member.flag_bits & MARKED_UTF8 else "cp437")
    name = raw.decode(errors="surrogateescape")
    return PurePosixPath(name.replace("\\", "/")).as_posix().lstrip("/")


def _extract(archive: zipfile.ZipFile, name: str) -> bytes:
    refuse_huge(archive.getinfo(name).file_size)
    try:
        return archive.read(name)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise OSError(error) from error


def _may_be_image(file: str) -> bool:
    kind, _ = mimetypes.guess_type(f"file{PurePosixPath(file).suffix}")
    return (kind or "image/").startswith("image/") and not any(map(_is_litter, file.split("/")))


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in LITTER


def _is_nested(files: Sequence[str]) -> bool:
    return any(file.count("/") > 1 for file in files)


def _labels(source: Path, files: Sequence[str]) -> list[str | None]:
    """The top folder names the class, however deep the file. Loose files are unlabelled."""
    labels = [to_label(file.partition("/")[0]) if "/" in file else None for file in files]
    folders = {label.lower() for label in labels if label}
    if folders <= SPLITS and _is_nested(files):
        raise InputError(
            f"{source} holds splits ({', '.join(sorted(folders))}), not classes. "
            "Name the folder of one split."
        )
    return labels
