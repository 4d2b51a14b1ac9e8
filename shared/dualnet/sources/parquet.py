"""Parquet files in the Hugging Face image layout."""

import contextlib
import json
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from dualnet.errors import InputError
from dualnet.sources.source import Item, Source, read_file, to_label

IMAGE_COLUMNS = ("image", "img")
LABEL_COLUMNS = ("label", "labels", "fine_label")
UNLABELED = -1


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
        batches = file.iter_batches(batch_size=16, columns=[image_column])
        images = (image for batch in batches for image in batch[image_column].to_pylist())
        with _explaining_damage(path):
            for row, (image, label) in enumerate(zip(images, labels, strict=True)):
                yield Item(f"{path}, row {row}", label, partial(_image, image or {}, path.parent))

    return Source(labels, items)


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
