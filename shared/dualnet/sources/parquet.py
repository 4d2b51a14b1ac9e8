"""Parquet files in the Hugging Face image layout."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from dualnet.errors import InputError
from dualnet.sources.source import Item, Source, to_label

IMAGE_COLUMNS = ("image", "img")
LABEL_COLUMNS = ("label", "labels", "fine_label")


def read_parquet(path: Path) -> Source:
    try:
        file = ParquetFile(path, buffer_size=2**20, pre_buffer=False)
    except pa.ArrowInvalid as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from error
    schema = file.schema_arrow
    image_column = next((name for name in IMAGE_COLUMNS if name in schema.names), None)
    if image_column is None or not pa.types.is_struct(schema.field(image_column).type):
        raise InputError(
            f"{path} needs an 'image' column of bytes and path. It has: {schema.names}"
        )
    labels = _labels(file)

    def items() -> Iterator[Item]:
        batches = file.iter_batches(batch_size=64, columns=[image_column])
        images = (image for batch in batches for image in batch[image_column].to_pylist())
        for row, (image, label) in enumerate(zip(images, labels, strict=True)):
            yield Item(f"{path}, row {row}", label, partial(_image, image or {}, path.parent))

    return Source(labels, items)


def _labels(file: ParquetFile) -> list[str | None]:
    schema = file.schema_arrow
    column = next((name for name in LABEL_COLUMNS if name in schema.names), None)
    if column is None:
        return [None] * int(file.metadata.num_rows)
    values = file.read([column])[column].to_pylist()
    description = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    feature = description.get("info", {}).get("features", {}).get(column, {})
    if names := dict(enumerate(feature.get("names", []))):
        values = [names.get(value) for value in values]  # An unlabelled row holds -1.
    return [to_label(value) for value in values]


def _image(cell: dict[str, Any], folder: Path) -> bytes:
    if cell.get("bytes") is None and cell.get("path"):
        return Path(folder, cell["path"]).read_bytes()
    return cell.get("bytes") or b""
