"""Tables in Parquet, which may hold the images themselves, as Hugging Face's do."""

import contextlib
import itertools
import json
import posixpath
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow.parquet import ParquetFile, ParquetWriter, write_table

from dualnet.errors import InputError
from dualnet.schemas import StoredSample
from dualnet.sources.columns import BOX, ID, LABELS, METADATA, PATHS, TASK
from dualnet.sources.files import Files
from dualnet.sources.source import Hints, plain_word
from dualnet.sources.table import Row, Table

ROWS_IN_A_GROUP = 100
IMAGES_AT_ONCE, ROWS_AT_ONCE = 16, 1000
DIGEST_BYTES = 16, 20, 32, 40, 64


def read_parquet(files: Files, name: str, hints: Hints) -> Table:
    @contextlib.contextmanager
    def opened() -> Iterator[Any]:
        try:
            with files.open(name) as file:
                yield ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{files.where(name)} is not a whole Parquet file: {error}") from error

    def cells(columns: list[str], at_once: int) -> Iterator[dict[str, Any]]:
        with opened() as file:
            if not columns:
                yield from ({} for _ in range(file.metadata.num_rows))
                return
            for batch in file.iter_batches(at_once, columns=columns, use_threads=False):
                yield from batch.to_pylist()

    with opened() as file:
        schema = file.schema_arrow
    pictures = [each.name for each in schema if _holds_images(each)]
    if unsure := [each for each in pictures if plain_word(each) not in PATHS]:
        first = next(cells(unsure, 1), {})
        pictures = [each for each in pictures if not _is_digest(first.get(each))]
    named = [each for each in pictures if "path" in _parts(schema.field(each).type)]

    def rows(columns: Collection[str]) -> Iterator[Row]:
        paths = [each for each in named if each in columns]
        plain = [each for each in schema.names if each in columns and each not in pictures]
        for number, row in enumerate(cells(plain + [f"{it}.path" for it in paths], ROWS_AT_ONCE)):
            yield number, row | {each: (row[each] or {}).get("path") for each in paths}

    def images(column: str) -> Iterator[Callable[[], bytes]]:
        for row in cells([column], IMAGES_AT_ONCE):
            yield partial(_image, row[column], files, posixpath.dirname(name))

    return Table(
        files.where(name),
        schema.names,
        rows,
        class_names=_class_names(schema),
        nested={each.name for each in schema if pa.types.is_nested(each.type)} | {*pictures},
        images={each: partial(images, each) for each in pictures},
    )


def write_parquet(
    path: Path, samples: Iterable[tuple[StoredSample, bytes]], multi_label: bool = False
) -> int:
    """Write samples with their files, and count them."""
    text = pa.string()
    label = {"labels": pa.list_(text)} if multi_label else {"label": text}
    image = pa.struct({"bytes": pa.binary(), "path": text})
    schema = pa.schema(
        {"image": image, **label, "name": text, ID: text, TASK: text, METADATA: text}
        | {BOX: pa.list_(pa.float64())},
        metadata={"huggingface": json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})},
    )
    rows = (
        {
            "image": {"bytes": content, "path": each.name},
            "label": each.label,
            "labels": each.labels,
            "name": each.name,
            ID: each.id,
            TASK: each.task,
            METADATA: json.dumps(each.metadata, ensure_ascii=False),
            BOX: each.box,
        }
        for each, content in samples
    )
    count = 0
    # A group's dictionary holds an image once, however many of its boxes are rows.
    with ParquetWriter(path, schema, dictionary_pagesize_limit=2**30) as file:
        while group := list(itertools.islice(rows, ROWS_IN_A_GROUP)):
            file.write_table(pa.Table.from_pylist(group, schema))
            count += len(group)
    return count


def write_rows(path: Path, columns: Sequence[str], rows: Sequence[dict[str, Any]]) -> None:
    """A column of mixed kinds is written as text."""

    def array(cells: list[Any]) -> Any:
        try:
            return pa.array(cells)
        except (pa.ArrowException, OverflowError):
            return pa.array([None if each is None else str(each) for each in cells])

    write_table(pa.table({each: array([row.get(each) for row in rows]) for each in columns}), path)


def _holds_images(field: Any) -> bool:
    is_bytes = pa.types.is_binary(field.type) or pa.types.is_large_binary(field.type)
    return "bytes" in _parts(field.type) or (is_bytes and plain_word(field.name) not in LABELS)


def _is_digest(cell: object) -> bool:
    return isinstance(cell, bytes) and len(cell) in DIGEST_BYTES


def _parts(kind: Any) -> list[str]:
    return [each.name for each in kind] if pa.types.is_struct(kind) else []


def _class_names(schema: Any) -> dict[str, list[str]]:
    description = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    names = {}
    for column, feature in description.get("info", {}).get("features", {}).items():
        while isinstance(feature, list) or "feature" in feature:
            feature = feature[0] if isinstance(feature, list) else feature["feature"]
        if column in schema.names and isinstance(feature.get("names"), list):
            names[column] = feature["names"]
    return names


def _image(cell: bytes | dict[str, Any] | None, files: Files, folder: str) -> bytes:
    if not isinstance(cell, dict):
        return cell or b""
    if cell.get("bytes") is None and cell.get("path"):
        if not files.has(name := posixpath.join(folder, cell["path"])):
            raise OSError(f"It holds no image, and no file has its path, {cell['path']}.")
        return files.read(name)
    return cell.get("bytes") or b""
