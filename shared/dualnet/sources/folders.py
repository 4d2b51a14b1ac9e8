"""Folders of class folders, on disk or in a zip."""

import mimetypes
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PurePath, PurePosixPath

from dualnet.errors import InputError
from dualnet.sources.source import Item, Source, to_label

LITTER = {"__macosx", "thumbs.db", "desktop.ini"}
SPLITS = {"train", "test", "val", "valid", "validation"}


def read_folder(root: Path) -> Source:
    files = sorted(
        Path(folder, name).relative_to(root)
        for folder, _, names in os.walk(root, followlinks=True)
        for name in names
    )
    files = [file for file in files if _may_be_image(file)]
    labels = _labels(root, [file.parts for file in files])
    paths = [root / file for file in files]
    return Source.of(
        [Item(str(path), label, path.read_bytes) for path, label in zip(paths, labels, strict=True)]
    )


def read_zip(path: Path) -> Source:
    try:
        with zipfile.ZipFile(path, metadata_encoding="utf-8") as archive:
            members = {PurePosixPath(name.replace("\\", "/")): name for name in archive.namelist()}
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is not a whole zip file: {error}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"The names in {path} are not UTF-8. Unpack it, and send that.") from error
    files = sorted(
        file for file, name in members.items() if name[-1] not in "/\\" and _may_be_image(file)
    )
    parts = [file.parts for file in files]
    # Zipping a folder puts that folder at the top.
    if len({each[0] for each in parts}) == 1 and any(len(each) > 2 for each in parts):
        parts = [each[1:] for each in parts]
    labels = _labels(path, parts)

    def items() -> Iterator[Item]:
        with zipfile.ZipFile(path, metadata_encoding="utf-8") as archive:
            for file, label in zip(files, labels, strict=True):
                yield Item(f"{path}/{file}", label, partial(_extract, archive, members[file]))

    return Source(labels, items)


def _extract(archive: zipfile.ZipFile, name: str) -> bytes:
    try:
        return archive.read(name)
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise OSError(error) from error


def _may_be_image(file: PurePath) -> bool:
    if any(part.startswith(".") or part.lower() in LITTER for part in file.parts):
        return False
    kind, _ = mimetypes.guess_type(file.name)
    return kind is None or kind.startswith("image/")


def _labels(source: Path, files: Sequence[tuple[str, ...]]) -> list[str | None]:
    """The top folder names the class, however deep the file. Loose files are unlabelled."""
    labels = [to_label(parts[0]) if len(parts) > 1 else None for parts in files]
    folders = {label.lower() for label in labels if label}
    if folders <= SPLITS and any(len(parts) > 2 for parts in files):
        raise InputError(
            f"{source} holds splits ({', '.join(sorted(folders))}), not classes. "
            "Name the folder of one split."
        )
    return labels
