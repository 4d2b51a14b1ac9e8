"""The labels of a table's rows. What one cell means depends on all the others."""

from collections.abc import Mapping
from typing import Any

from dualnet.errors import InputError, SeveralLabelsError
from dualnet.sources import columns, labels, lists
from dualnet.sources.labels import to_text
from dualnet.sources.lists import Cell
from dualnet.sources.source import Hints, listed, plain_word
from dualnet.sources.table import Table

NO_CLASS = -1


class RowLabels:
    def __init__(self, table: Table, found: columns.Columns, hints: Hints, is_export: bool) -> None:
        self._table, self._columns = table, found
        self._hints = hints._replace(literal=True) if is_export else hints
        # An export's `label` is one name, whatever it looks like, but its `labels` are lists.
        self._cell_hints = self._hints if found.label == "label" else hints
        self._class_names = table.class_names.get(found.label or "")
        self._cells: list[Cell] = []
        self._first: dict[Cell, tuple[Cell, str]] = {}
        """One copy of each different cell, and where it first stands."""
        self.are_whole = columns.ANNOTATION in table.columns or bool(found.one_hot)
        """No row has only one of its image's tags, and leaves the others to further rows."""

    def add(self, row: Mapping[str, Any], where: str) -> str | None:
        """Returns the row's label if it has one alone, as that may name its image's folder."""
        cell = self._cell_in(row, where)
        cell, _ = self._first.setdefault(cell, (cell, where))
        self._cells.append(cell)
        written = cell if isinstance(cell, tuple) else [cell]
        return self._name(written[0], where) if len(written) == 1 else None

    def finish(self, warnings: list[str]) -> list[str | None]:
        """The label of each row that was added."""
        hints, table = self._hints, self._table
        places = {cell: where for cell, (_, where) in self._first.items() if cell is not None}
        is_plural = plain_word(self._columns.label or "") in ("labels", "tags") and not table.images
        is_named = bool(self._class_names) and not hints.multi_label
        reading = hints._replace(literal=True) if is_named else hints
        split = lists.as_lists(places, table.where, is_plural, reading, warnings)
        names = {cell: [self._name(it, places[cell]) for it in split[cell]] for cell in places}
        classes = labels.spell(
            {it for each in names.values() for it in each if it}, hints, warnings
        )
        by_cell = {
            cell: self._label([each and classes[each] for each in its], places[cell])
            for cell, its in names.items()
        }
        if unticked := self._columns.unticked:
            warnings.append(
                f"{table.where}: Cells of {listed(unticked)} say more than yes or no, so they are "
                "metadata and not tags."
            )
        return [None if cell is None else by_cell[cell] for cell in self._cells]

    def _cell_in(self, row: Mapping[str, Any], where: str) -> Cell:
        if (column := self._columns.label) is None:
            if not any(to_text(row.get(each)) for each in self._columns.one_hot):
                return None
            return tuple(each for each in self._columns.one_hot if columns.is_hot(row.get(each)))
        cell = lists.parsed(row.get(column), where, self._cell_hints)
        if isinstance(cell, str) and "\n" in cell:
            raise InputError(f"{where} has a line break or an open quote in a cell.")
        return () if cell is None and to_text(row.get(columns.ANNOTATION)) else cell

    def _name(self, written: Cell, where: str) -> str | None:
        if not (self._class_names and isinstance(written, int | float)):
            return to_text(written)
        if written != NO_CLASS and written not in range(len(self._class_names)):
            raise InputError(f"{where} has the label {to_text(written)}, but no name for it.")
        return None if written == NO_CLASS else to_text(self._class_names[int(written)])

    def _label(self, classes: list[str | None], where: str) -> str | None:
        if len(several := dict.fromkeys(filter(None, classes))) > 1:
            if not self._hints.multi_label:
                cause = f"{where} has several labels: {listed(several)}."
                raise SeveralLabelsError(f"{cause} {labels.ONE_LABEL}")
            self.are_whole = True
        return labels.as_one(classes, self._hints)
