"""Tables in JSON: a list of objects, an object on each line, or labels by file name."""

import json
from collections.abc import Iterator
from typing import Any

from dualnet.errors import InputError
from dualnet.sources import boxes, label_studio
from dualnet.sources.files import Files
from dualnet.sources.source import Hints
from dualnet.sources.table import Row, Table


def read_json(files: Files, name: str, hints: Hints) -> Table:
    where = files.where(name)
    content, names = _parsed(files.read(name), where), {}
    if format := boxes.format_of_json(content):
        raise InputError(boxes.advice(where, format))
    if isinstance(content, dict) and _is_by_column(content):
        rows = next(iter(content.values()))
        content = [{column: cells.get(row) for column, cells in content.items()} for row in rows]
    if isinstance(content, dict) and isinstance(content.get("labels"), dict):  # FiftyOne's.
        if not isinstance(classes := content.get("classes") or [], list):
            raise InputError(f'{where}: "classes" is not a list of names.')
        content, names = content["labels"], {"label": classes}
    if isinstance(content, dict):
        content = [
            (about if isinstance(about, dict) else {"label": about}) | {"path": path}
            for path, about in content.items()
        ]
    if not isinstance(content, list):
        raise InputError(f"{where} is not a list of objects, or labels by file name.")
    if label_studio.is_export(content):
        content = label_studio.rows_of(content, where)
    table = Table(where, [], lambda _: enumerate(content, 1), "item", class_names=names)
    return _with_columns(table)


def read_json_lines(files: Files, name: str, hints: Hints) -> Table:
    where = files.where(name)

    def rows(_: object) -> Iterator[Row]:
        with files.open(name) as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    yield number, _parsed(line, f"{where}, line {number}")

    return _with_columns(Table(where, [], rows, "line"))


def _is_by_column(content: dict[str, Any]) -> bool:
    """As pandas writes by default: each column's cells by the number of their row."""
    return (
        len(content) > 1
        and "classes" not in content
        and all(
            isinstance(cells, dict) and cells and all(map(str.isdigit, cells))
            for cells in content.values()
        )
    )


def _with_columns(table: Table) -> Table:
    columns: dict[str, Any] = {}
    for number, cells in table.rows(()):
        if not isinstance(cells, dict):
            raise InputError(f"{table.at(number)} is not a JSON object.")
        columns |= cells
    return table._replace(columns=list(columns))


def _parsed(text: bytes, where: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=lambda pairs: _unique(pairs, where))
    except (RecursionError, ValueError) as error:
        raise InputError(f"{where} is not a JSON text: {error}") from error


def _unique(pairs: list[tuple[str, Any]], where: str) -> dict[str, Any]:
    content = dict(pairs)
    for key, value in pairs if len(content) < len(pairs) else ():
        if content[key] != value:
            raise InputError(f"{where} has several values for {key!r}.")
    return content
