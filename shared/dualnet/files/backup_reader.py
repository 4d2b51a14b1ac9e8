"""Unpacks a backup of any format."""

import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

from pydantic import ValidationError

from dualnet.errors import InputError
from dualnet.files import atomic
from dualnet.files.backup_check import MODEL, ORIGINALS, SAMPLES, checked_manifest
from dualnet.files.originals import Originals
from dualnet.names import digest_of
from dualnet.settings import Settings
from dualnet.stores.records import Meta, Page

BYTES_AT_ONCE = 2**25


class Backup:
    """One that is whole, and of a format that this dualnet reads."""

    def __init__(self, path: Path) -> None:
        self._path, manifest = path, checked_manifest(path)
        self.meta: Meta = manifest["store"]
        self.settings: dict[str, Any] = manifest["settings"]

    def unpack_model(self, settings: Settings) -> None:
        shutil.rmtree(settings.model_dir, ignore_errors=True)
        with ZipFile(self._path) as zip:
            zip.extractall(settings.data_dir, [n for n in zip.namelist() if n.startswith(MODEL)])
        atomic.flush(*settings.model_dir.rglob("*"), settings.model_dir, settings.data_dir)

    def unpack_samples(self, originals: Originals) -> Iterator[Page]:
        """Each page comes once its files are in the folder."""
        with ZipFile(self._path) as zip, originals.adding():
            for name in zip.namelist():
                try:
                    if name.startswith(ORIGINALS):
                        _unpack_files(zip.open(name), originals)
                    elif name.startswith(SAMPLES):
                        yield _with_files(Page.model_validate_json(zip.read(name)), originals)
                except (KeyError, ValidationError, tarfile.TarError) as error:
                    raise InputError(f"{name} in {self._path} is damaged.") from error


def _unpack_files(member: IO[bytes], originals: Originals) -> None:
    """A file is named by its content, and never by what the archive says."""
    files: dict[str, bytes] = {}
    with tarfile.open(fileobj=member, mode="r|") as tar:
        for file in filter(None, map(tar.extractfile, tar)):
            content = file.read()
            files[digest_of(content)] = content
            if sum(map(len, files.values())) > BYTES_AT_ONCE:
                originals.put(files)
                files = {}
    originals.put(files)


def _with_files(page: Page, originals: Originals) -> Page:
    records = [*page.records, *page.tests]
    originals.put({each.file: each.image for each in records if each.image is not None})
    for each in records:
        if not (each.file.isalnum() and originals.path(each.file).exists()):
            raise KeyError(each.file)
    return page
