"""A service's whole state as one zip: a manifest, the model folder, and pages of samples."""

import contextlib
import io
import itertools
import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

from pydantic import ValidationError
from redis import Redis

from dualnet.errors import InputError, UnavailableError
from dualnet.files import atomic, formats, model_folder
from dualnet.files.backup_check import MANIFEST, MODEL, checked_manifest
from dualnet.files.formats import FORMAT, NUMBERED
from dualnet.settings import Settings
from dualnet.stores import transfer

MODEL_SETTINGS = "dualnet-model.json"
SAMPLES = "samples/"
CHUNK_BYTES = 2**20


def write(settings: Settings, redis: Redis, checkpoints: Iterable[Path]) -> Iterator[bytes]:
    """The samples are read after the checkpoints were made, so they hold all that those know."""
    meta = transfer.read_meta(redis)
    # The model that is being built is left out, so a restore must not need its backbone.
    given, served = settings.portable(), model_folder.as_made(settings).portable()
    manifest = {"format": FORMAT, "store": meta, "settings": {key: served[key] for key in given}}
    pages = (
        (f"{SAMPLES}{number:06}.json", page.model_dump_json())
        for number, page in enumerate(transfer.read_pages(redis, meta))
    )
    texts = itertools.chain([(MANIFEST, json.dumps(manifest, indent=2))], pages)
    yield from _zip(settings, itertools.chain(_versions(settings), _files_of(checkpoints)), texts)


def write_model(settings: Settings, checkpoints: Iterable[Path]) -> Iterator[bytes]:
    """What `read_model` reads."""
    texts = [(MODEL_SETTINGS, json.dumps(settings.portable()))]
    return _zip(settings, _files_of(checkpoints), texts)


def read_model(file: IO[bytes], data_dir: Path) -> Settings:
    """Unpack a model into an empty folder, and return its settings."""
    with ZipFile(file) as zip:
        zip.extractall(data_dir)
    given = json.loads((data_dir / MODEL_SETTINGS).read_bytes())
    return model_folder.as_made(model_folder.fitted(Settings.of(given | {"data_dir": data_dir})))


def _versions(settings: Settings) -> Iterator[Path]:
    """The list comes first, so that every version that it names is already on disk."""
    yield from settings.versions_dir.glob(formats.VERSION_LIST)
    yield from _files_of(settings.versions_dir.glob(f"*/{NUMBERED}"))


def _files_of(checkpoints: Iterable[Path]) -> Iterator[Path]:
    """By name, as a listing would pass over a checkpoint that has gone."""
    return (each / name for each in checkpoints for name in (formats.MANIFEST, formats.TENSORS))


def _zip(
    settings: Settings, paths: Iterable[Path], texts: Iterable[tuple[str, str]]
) -> Iterator[bytes]:
    sink = _Sink()
    with contextlib.ExitStack() as stack, ZipFile(sink, "w", ZIP_DEFLATED, compresslevel=1) as zip:
        files = {}
        try:
            # An open file stays readable when a newer checkpoint or a reset removes it.
            for path in itertools.chain(model_folder.fixed_files(settings), paths):
                name = MODEL + path.relative_to(settings.model_dir).as_posix()
                files[name] = stack.enter_context(path.open("rb"))
        except FileNotFoundError as error:
            raise UnavailableError("The model changed as it was copied. Try again.") from error
        except OSError as error:
            raise UnavailableError(f"Cannot read {error.filename}: {error.strerror}") from error
        for name, file in files.items():
            with zip.open(name, "w", force_zip64=True) as member:
                while chunk := file.read(CHUNK_BYTES):
                    member.write(chunk)
                    yield sink.take()
        for name, text in texts:
            zip.writestr(name, text)
            yield sink.take()
    yield sink.take()


class _Sink(io.RawIOBase, IO[bytes]):
    """It cannot seek, so a zip is written to it strictly in order."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


class Backup:
    """One that is whole, and of a format that this dualnet reads."""

    def __init__(self, path: Path) -> None:
        self._path, manifest = path, checked_manifest(path)
        self.meta: transfer.Meta = manifest["store"]
        self.settings: dict[str, Any] = manifest["settings"]

    def unpack_model(self, settings: Settings) -> None:
        shutil.rmtree(settings.model_dir, ignore_errors=True)
        with ZipFile(self._path) as zip:
            zip.extractall(settings.data_dir, [n for n in zip.namelist() if n.startswith(MODEL)])
        atomic.flush(*settings.model_dir.rglob("*"), settings.model_dir, settings.data_dir)

    def pages(self) -> Iterator[transfer.Page]:
        with ZipFile(self._path) as zip:
            for name in zip.namelist():
                if name.startswith(SAMPLES):
                    try:
                        yield transfer.Page.model_validate_json(zip.read(name))
                    except ValidationError as error:
                        raise InputError(f"{name} in {self._path} is damaged.") from error
