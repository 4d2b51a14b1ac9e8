"""From a table's rows to images with their labels and metadata."""

import json
import math
import posixpath
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from dualnet.errors import InputError
from dualnet.names import METADATA_BYTES, Metadata, metadata_bytes, printable
from dualnet.sources import columns, labels
from dualnet.sources.csv_file import read_csv
from dualnet.sources.files import Files, suffix_of
from dualnet.sources.json_file import read_json, read_json_lines
from dualnet.sources.labels import to_text
from dualnet.sources.locator import Locator
from dualnet.sources.source import Hints, listed, plain_word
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
NO_CLASS = -1


class Entry(NamedTuple):
    number: int
    file: str | None
    """None if the table holds the image and has no name for it, or if no file was found."""
    label: str | None
    split: str | None
    facts: str = ""
    """Its id, task and metadata as JSON, which takes a fraction of their memory."""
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
        self._hints = hints._replace(literal=True) if self._is_export else hints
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
        self.entries = [self._entry(number, cells) for number, cells in table.rows(wanted)]
        self._spell_labels()
        if self._dropped:
            self.warnings.append(
                f"{table.where}: Cells of {listed(sorted(self._dropped))} are not kept, as "
                f"metadata is plain values, of {METADATA_BYTES} bytes in all."
            )

    def _entry(self, number: int, cells: Mapping[str, Any]) -> Entry:
        found, where = self._columns, self.table.at(number)
        cell = to_text(cells.get(found.image))
        split = found.split and columns.split_in(found.split, cells.get(found.split))
        label = self._label(cells, where) if self.has_labels else None
        if "\n" in f"{cell}{label}":
            raise InputError(f"{where} has a line break or an open quote in a cell.")
        split = sys.intern(split) if split else self._split
        label = label and sys.intern(label)
        metadata = {each: cells.get(each) for each in self._kept}
        if self.images:
            file = cell or to_text(cells.get(self._name_column or ""))
        else:
            try:
                file = self._locator.find(cell, self._folder, split, label, where)
            except LookupError as error:
                return Entry(number, None, label, split, trouble=str(error))
            if posixpath.basename(file) not in str(cell):  # An id, which the name does not show.
                metadata[found.image] = cells[found.image]
            self.names_files |= not str(cell).isdigit()
        if self._is_export:
            metadata.pop("name", None)
            metadata |= _exported(cells.get(columns.METADATA), where)
        facts = [to_text(cells.get(each or "")) for each in (found.id, columns.TASK)]
        kept = self._fitted(metadata) or None
        return Entry(number, file, label, split, json.dumps([*facts, kept]) * any([*facts, kept]))

    def _label(self, cells: Mapping[str, Any], where: str) -> str | None:
        found = self._columns
        if found.label is None:
            hot = [each for each in found.one_hot if columns.is_hot(cells.get(each))]
            if len(hot) > 1:
                raise InputError(f"{where} has several labels: {listed(hot)}. {labels.SEVERAL}")
            return hot[0] if hot else None
        cell = labels.one_label(cells.get(found.label), where, self._hints.literal)
        text, names = to_text(cell), self.table.class_names.get(found.label)
        if not (names and text and isinstance(cell, int | float)):
            return text
        if cell != NO_CLASS and cell not in range(len(names)):
            raise InputError(f"{where} has the label {text}, but no name for it.")
        return None if cell == NO_CLASS else to_text(names[int(cell)])

    def _spell_labels(self) -> None:
        written = {each.label for each in self.entries if each.label}
        names = labels.spell(written, self._hints, self.warnings)
        column = self._columns.label
        if column and not self._hints.literal and not self.table.class_names.get(column):
            classes = set(filter(None, names.values()))
            is_plural = plain_word(column) in ("labels", "tags") and not self.images
            labels.refuse_lists(classes, self.table.where, is_plural)
        for at, each in enumerate(self.entries):
            if each.label and names[each.label] != each.label:
                self.entries[at] = each._replace(label=names[each.label])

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


def _exported(cell: object, where: str) -> dict[str, Any]:
    try:
        return dict(json.loads(str(cell or "{}")))
    except (TypeError, ValueError) as error:
        raise InputError(f"{where}: {columns.METADATA} is not a JSON object.") from error
