"""From a table's rows to images with their labels and metadata."""

import json
import math
import posixpath
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from dualnet.errors import InputError
from dualnet.images.boxes import checked
from dualnet.names import METADATA_BYTES, Metadata, metadata_bytes, printable
from dualnet.schemas.cameras import Box
from dualnet.sources import columns
from dualnet.sources.csv_file import read_csv
from dualnet.sources.files import Files, suffix_of
from dualnet.sources.json_file import read_json, read_json_lines
from dualnet.sources.labels import to_text
from dualnet.sources.locator import Locator
from dualnet.sources.row_labels import RowLabels
from dualnet.sources.source import Hints, listed
from dualnet.sources.splits import split_of_table
from dualnet.sources.table import Table


def _read_parquet(files: Files, name: str, hints: Hints) -> Table:
    from dualnet.sources.parquet import read_parquet  # pyarrow is large, and optional in a client.

    return read_parquet(files, name, hints)


FORMATS: dict[str, Callable[[Files, str, Hints], Table]] = {
    ".csv": read_csv,
    ".tsv": read_csv,
    ".json": read_json,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".parquet": _read_parquet,
}


class Entry(NamedTuple):
    number: int
    file: str | None
    """None if the table holds the image and has no name for it, or if no file was found."""
    label: str | None
    split: str | None
    facts: str = ""
    """Its id, task, metadata and box as JSON, which takes a fraction of their memory."""
    trouble: str = ""
    """Why its image was not found."""


def open_table(files: Files, name: str, hints: Hints) -> Table:
    return FORMATS[suffix_of(name)](files, name, hints)


def is_packed(name: str) -> bool:
    return (
        suffix_of(name) in (".gz", ".bz2", ".xz") and suffix_of(name.rpartition(".")[0]) in FORMATS
    )


class Listing:
    """A table's entries. `name` is its path, among the locator's files if it is one of them."""

    def __init__(self, table: Table, name: str, locator: Locator, hints: Hints) -> None:
        self.table, self._locator = table, locator
        self._folder, self._split = posixpath.dirname(name), split_of_table(name)
        self._is_export = columns.METADATA in table.columns or columns.ID in table.columns
        if hints.boxes and columns.BOX not in table.columns:
            raise InputError(f"{table.where} is a table with no boxes. Omit --boxes.")
        self._columns = found = columns.assign(table, hints)
        self.doubt, self.images = found.doubt, table.images.get(found.image)
        self.has_labels = bool(found.label or found.one_hot) and not hints.unlabeled
        self.has_ids = found.id is not None
        self.warnings: list[str] = []
        self._name_column = columns.find(found.others, (*columns.PATHS, "name"))
        self._dropped = {each for each in found.others if each in table.nested}
        self._kept = [each for each in found.others if each not in self._dropped]
        self.names_files = bool(self.images)
        """And not only numbers, which may be those of something else."""

        wanted = {*table.columns} - (self._dropped - {found.split})
        self.labels = RowLabels(table, found, hints, self._is_export)
        self.entries = [self._entry(number, cells) for number, cells in table.rows(wanted)]
        for at, label in enumerate(self.labels.finish(self.warnings) if self.has_labels else ()):
            self.entries[at] = self.entries[at]._replace(label=label)
        if self._dropped:
            self.warnings.append(
                f"{table.where}: Cells of {listed(sorted(self._dropped))} are not kept, as "
                f"metadata is plain values, of {METADATA_BYTES} bytes in all."
            )

    def _entry(self, number: int, cells: Mapping[str, Any]) -> Entry:
        found, where = self._columns, self.table.at(number)
        cell = to_text(cells.get(found.image))
        split = found.split and columns.split_in(found.split, cells.get(found.split))
        label = self.labels.add(cells, where) if self.has_labels else None
        if cell and "\n" in cell:
            raise InputError(f"{where} has a line break or an open quote in a cell.")
        split = sys.intern(split) if split else self._split
        metadata = {each: cells.get(each) for each in self._kept}
        if self.images:
            file = cell or to_text(cells.get(self._name_column or ""))
        else:
            try:
                file = self._locator.find(cell, self._folder, split, label, where)
            except LookupError as error:
                return Entry(number, None, None, split, trouble=str(error))
            if posixpath.basename(file) not in str(cell):  # An id, which the name does not show.
                metadata[found.image] = cells[found.image]
            self.names_files |= not str(cell).isdigit()
        if self._is_export:
            metadata.pop("name", None)
            metadata |= _exported(cells.get(columns.METADATA), where)
        facts = [to_text(cells.get(each or "")) for each in (found.id, columns.TASK)]
        kept = self._fitted(metadata) or None
        about = [*facts, kept, _box(cells.get(columns.BOX), where)]
        return Entry(number, file, None, split, json.dumps(about) * any(about))

    def _fitted(self, cells: Mapping[str, Any]) -> Metadata:
        """The longest values go, until the rest fit."""
        metadata: Metadata = {}
        for column, cell in cells.items():
            if isinstance(cell, list | dict | bytes):
                self._dropped.add(column)
            elif isinstance(cell, int) or (isinstance(cell, float) and math.isfinite(cell)):
                metadata[printable(column)] = cell
            elif self._is_export or (to_text(cell) is not None):
                text = cell if cell is None else str(cell).encode(errors="replace").decode()
                metadata[printable(column)] = text
        while metadata and metadata_bytes(metadata) > METADATA_BYTES:
            longest = max(metadata, key=lambda each: len(f"{each}{metadata[each]}"))
            self._dropped.add(longest)
            del metadata[longest]
        return metadata


def _box(cell: Any, where: str) -> Box | None:
    try:
        return checked(json.loads(cell) if isinstance(cell, str) else cell) if cell else None
    except (InputError, TypeError, ValueError) as error:
        raise InputError(f"{where}: {columns.BOX} is not a box. {error}") from error


def _exported(cell: object, where: str) -> dict[str, Any]:
    try:
        return dict(json.loads(str(cell or "{}")))
    except (TypeError, ValueError) as error:
        raise InputError(f"{where}: {columns.METADATA} is not a JSON object.") from error
