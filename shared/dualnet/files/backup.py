"""Writes a project's whole state as one zip: a manifest, the model folder, samples and images."""

import contextlib
import io
import itertools
import json
import tarfile
import tempfile
from collections.abc import Generator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from dualnet.errors import ConflictError, NotFoundError, UnavailableError
from dualnet.files import formats, model_folder
from dualnet.files.backup_check import MANIFEST, MODEL, ORIGINALS, SAMPLES
from dualnet.files.formats import FORMAT, MODEL_SETTINGS, NUMBERED
from dualnet.files.originals import Originals
from dualnet.settings import Settings
from dualnet.stores.layout import ProjectRedis
from dualnet.stores.moment import Moment
from dualnet.stores.records import Meta, Page

CHUNK_BYTES = 2**20

Chunks = Generator[bytes, None, None]


def write(settings: Settings, redis: ProjectRedis, checkpoints: Iterable[Path]) -> Chunks:
    """The samples are read after the checkpoints were made, so they hold all that those know."""
    originals, sink = Originals(settings.originals_dir), _Sink()
    # The model that is being built is left out, so a restore must not need its backbone.
    given, served = settings.portable(), model_folder.as_made(settings).portable()
    with _explaining(), contextlib.ExitStack() as stack:
        model = _opened(stack, settings, [*_versions(settings), *_files_of(checkpoints)])
        stack.enter_context(originals.keeping())
        # The facts are copied first, as the reader of the zip may take hours.
        pages = stack.enter_context(tempfile.TemporaryFile(dir=originals.folder))
        manifest = {"format": FORMAT, "store": _copy_facts(redis, originals, pages)}
        manifest["settings"] = {key: served[key] for key in given}
        with _new_zip(sink) as zip:
            yield from _add_model(zip, sink, model)
            zip.writestr(MANIFEST, json.dumps(manifest, indent=2))
            for number, line in enumerate(pages):
                names = _files_in(Page.model_validate_json(line))
                yield from _add_originals(
                    zip, sink, f"{ORIGINALS}{number:06}.tar", names, originals
                )
                zip.writestr(f"{SAMPLES}{number:06}.json", line)
    yield sink.take()


def write_model(settings: Settings, checkpoints: Iterable[Path]) -> Chunks:
    """What `read_model` reads."""
    sink = _Sink()
    with _explaining(), contextlib.ExitStack() as stack, _new_zip(sink) as zip:
        yield from _add_model(zip, sink, _opened(stack, settings, _files_of(checkpoints)))
        zip.writestr(MODEL_SETTINGS, json.dumps(settings.portable()))
    yield sink.take()


def write_pin(settings: Settings, revision: str) -> Chunks:
    """The same for a model that was pinned."""
    sink, folder = _Sink(), settings.pins_dir / revision
    if not (revision.isalnum() and (folder / MODEL_SETTINGS).exists()):
        raise NotFoundError(f"The revision {revision!r} was never pinned, or is no longer kept.")
    paths = {f"backbone/{it.name}": it for it in settings.backbone_dir.glob("*")}
    paths = {} if (folder / "backbone").exists() else paths
    paths |= {it.relative_to(folder).as_posix(): it for it in folder.rglob("*") if it.is_file()}
    with _explaining(), contextlib.ExitStack() as stack, _new_zip(sink) as zip:
        zip.writestr(MODEL_SETTINGS, paths.pop(MODEL_SETTINGS).read_bytes())
        files = {MODEL + name: stack.enter_context(it.open("rb")) for name, it in paths.items()}
        yield from _add_model(zip, sink, files)
    yield sink.take()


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
    for whole in settings.pins_dir.glob(f"*/{MODEL_SETTINGS}"):
        yield from filter(Path.is_file, whole.parent.rglob("*"))


def _files_of(checkpoints: Iterable[Path]) -> Iterator[Path]:
    """By name, as a listing would pass over a checkpoint that has gone."""
    return (each / name for each in checkpoints for name in (formats.MANIFEST, formats.TENSORS))


def _opened(
    stack: contextlib.ExitStack, settings: Settings, paths: Iterable[Path]
) -> dict[str, IO[bytes]]:
    """An open file stays readable when a newer checkpoint or a reset removes it."""
    return {
        MODEL + path.relative_to(settings.model_dir).as_posix(): stack.enter_context(
            path.open("rb")
        )
        for path in itertools.chain(model_folder.fixed_files(settings), paths)
    }


def _copy_facts(redis: ProjectRedis, originals: Originals, pages: IO[bytes]) -> Meta:
    with originals.copying():
        with originals.unchanging():
            moment = Moment(redis)
        if "id" not in moment.meta:
            raise UnavailableError("The project was deleted.")
        for page in moment.pages():
            for each in (*page.records, *page.tests):
                if not originals.path(each.file).exists():
                    raise ConflictError(
                        f"The image of {each.id!r} is missing, at {originals.path(each.file)}. "
                        "Send that image again, or delete it."
                    )
            pages.write(page.model_dump_json(exclude_defaults=True).encode() + b"\n")
    pages.seek(0)
    return moment.meta


def _files_in(page: Page) -> list[str]:
    return list(dict.fromkeys(each.file for each in (*page.records, *page.tests)))


def _new_zip(sink: "_Sink") -> ZipFile:
    return ZipFile(sink, "w", ZIP_DEFLATED, compresslevel=1)


def _add_model(zip: ZipFile, sink: "_Sink", files: Mapping[str, IO[bytes]]) -> Iterator[bytes]:
    for name, file in files.items():
        # Weights shrink by only a tenth, and that would take most of a backup's time.
        entry = ZipInfo(name) if name.endswith(".safetensors") else name
        with zip.open(entry, "w", force_zip64=True) as member:
            while chunk := file.read(CHUNK_BYTES):
                member.write(chunk)
                yield sink.take()


def _add_originals(
    zip: ZipFile, sink: "_Sink", name: str, digests: list[str], originals: Originals
) -> Iterator[bytes]:
    """A page's files share one member, as a zip keeps each member's entry in memory."""
    with (
        zip.open(ZipInfo(name), "w", force_zip64=True) as member,
        tarfile.open(fileobj=member, mode="w|", format=tarfile.USTAR_FORMAT) as tar,
    ):
        for digest in digests:
            entry, content = tarfile.TarInfo(digest), originals.path(digest).read_bytes()
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
            if sink.size > CHUNK_BYTES:
                yield sink.take()


@contextlib.contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise UnavailableError("The project changed as it was copied. Try again.") from error
    except OSError as error:
        raise UnavailableError(f"Cannot copy the project: {error}") from error


class _Sink(io.RawIOBase, IO[bytes]):
    """It cannot seek, so a zip is written to it strictly in order."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self.size = 0

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        self.size += len(data)
        return len(data)

    def take(self) -> bytes:
        parts, self._parts, self.size = self._parts, [], 0
        return b"".join(parts)
