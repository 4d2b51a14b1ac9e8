"""Parquet files in the Hugging Face image layout."""

import base64
import contextlib
import itertools
import json
import math
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow.parquet import ParquetFile, ParquetWriter

from dualnet.errors import InputError
from dualnet.schemas import StoredSample
from dualnet.sources.source import Item, Source, read_file, to_label

IMAGE_COLUMNS = ("image", "img")
LABEL_COLUMNS = ("label", "labels", "fine_label")
ID_COLUMN, TASK_COLUMN = "dualnet_id", "dualnet_task"
"""Others' `id` columns often start anew in each split, and would clash."""
UNLABELED = -1
ROWS_IN_A_GROUP = 100


def read_parquet(path: Path) -> Source:
    with _explaining_damage(path):
        file = ParquetFile(path, buffer_size=2**20, pre_buffer=False)
        labels = _labels(file, path)
    schema = file.schema_arrow
    image_column = next((name for name in IMAGE_COLUMNS if name in schema.names), None)
    if image_column is None or not pa.types.is_struct(schema.field(image_column).type):
        raise InputError(
            f"{path} needs an 'image' column of bytes and path. It has: {schema.names}"
        )

    def items() -> Iterator[Item]:
        columns = [image_column, *{ID_COLUMN, TASK_COLUMN}.intersection(schema.names)]
        rows = (
            row for batch in file.iter_batches(16, columns=columns) for row in batch.to_pylist()
        )
        with _explaining_damage(path):
            for number, (row, label) in enumerate(zip(rows, labels, strict=True)):
                read = partial(_image, row[image_column] or {}, path.parent)
                id, task = (to_label(_plain(row.get(name))) for name in (ID_COLUMN, TASK_COLUMN))
                yield Item(f"{path}, row {number}", label, read, id, task)

    return Source(labels, items)


def write_parquet(path: Path, samples: Iterable[StoredSample]) -> int:
    """Write samples that have their images, and count them."""
    text = pa.string()
    image = pa.struct({"bytes": pa.binary(), "path": text})
    schema = pa.schema(
        {"image": image, "label": text, ID_COLUMN: text, TASK_COLUMN: text},
        metadata={"huggingface": json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})},
    )
    rows = (
        {
            "image": {"bytes": base64.b64decode(each.image or "")},
            "label": each.label,
            ID_COLUMN: each.id,
            TASK_COLUMN: each.task,
        }
        for each in samples
    )
    count = 0
    with ParquetWriter(path, schema) as file:
        while group := list(itertools.islice(rows, ROWS_IN_A_GROUP)):
            file.write_table(pa.Table.from_pylist(group, schema))
            count += len(group)
    return count


@contextlib.contextmanager
def _explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from error


def _labels(file: ParquetFile, path: Path) -> list[str | None]:
    schema = file.schema_arrow
    column = next((name for name in LABEL_COLUMNS if name in schema.names), None)
    if column is None:
        return [None] * int(file.metadata.num_rows)
    if pa.types.is_nested(schema.field(column).type):
        raise InputError(f"{path} has several values in each {column!r}. An image has one label.")
    values = list(map(_plain, file.read([column])[column].to_pylist()))
    description = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    feature = description.get("info", {}).get("features", {}).get(column, {})
    if names := dict(enumerate(feature.get("names", []))):
        names[UNLABELED] = None
        if odd := {value for value in values if isinstance(value, int)}.difference(names):
            raise InputError(f"{path} has the label {min(odd)}, but no name for it.")
        values = [names.get(value, value) for value in values]
    return [to_label(value) for value in values]


def _plain(value: object) -> Any:
    """pandas turns a column of whole numbers into floats if it has a gap."""
    if isinstance(value, float) and math.isnan(value):
        return None
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _image(cell: dict[str, Any], folder: Path) -> bytes:
    if cell.get("bytes") is None and cell.get("path"):
        return read_file(folder / cell["path"])
    return cell.get("bytes") or b""
