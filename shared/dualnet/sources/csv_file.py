"""Tables in CSV, as spreadsheets save them."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from dualnet.errors import InputError
from dualnet.images import SUFFIXES
from dualnet.sources.columns import LABELS, MAYBE_LABELS, MAYBE_PATHS, PATHS, find
from dualnet.sources.files import Files
from dualnet.sources.source import Hints, plain_word
from dualnet.sources.table import Row, Table

DELIMITERS = ",;\t"
MOST_TITLE_LINES = 100
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def read_csv(files: Files, name: str, hints: Hints) -> Table:
    """Whatever stands above the header is passed over."""
    where = files.where(name)

    def lines(delimiter: str) -> Iterator[tuple[int, list[str]]]:
        with files.open(name) as file, io.TextIOWrapper(file, "utf-8-sig", newline="") as text:
            reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
            try:
                yield from ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
            except UnicodeDecodeError as error:
                raise InputError(f'{where} is not UTF-8. Save it as "CSV UTF-8".') from error
            except csv.Error as error:
                raise InputError(f"{where}, line {reader.line_num}: {error}") from error

    candidates = (
        (delimiter, number, cells)
        for delimiter in DELIMITERS
        for number, cells in itertools.islice(lines(delimiter), MOST_TITLE_LINES)
    )
    delimiter, start, header = max(
        candidates, key=lambda each: _likeness(each[2], hints), default=(",", 0, [])
    )
    if any("\0" in cell for cell in header):
        raise InputError(f'{where} is not UTF-8 text. Save it as "CSV UTF-8".')
    if not any(header) or _is_data(header):
        raise InputError(f"{where} needs a header, such as the line: path,label")
    columns = [
        cell if cell and cell not in header[:at] else f"column {at + 1}"
        for at, cell in enumerate(header)
    ]

    def rows(_: object) -> Iterator[Row]:
        for number, cells in lines(delimiter):
            if number > start and any(cells) and cells != header:
                if any(cells[len(header) :]):
                    raise InputError(
                        f"{where}, line {number} has more cells than the header. Quote its text."
                    )
                yield number, dict(zip(columns, map(_unguarded, cells), strict=False))

    return Table(where, columns, rows, unit="line")


def write_csv(path: Path, columns: Sequence[str], rows: Sequence[dict[str, Any]]) -> None:
    """Excel reads UTF-8 only after a byte order mark, which other readers need not meet."""
    text = io.StringIO()
    lines = ([row.get(column) for column in columns] for row in rows)
    csv.writer(text).writerows(map(_guarded, each) for each in itertools.chain([columns], lines))
    content = text.getvalue()
    path.write_bytes(content.encode("ascii" if content.isascii() else "utf-8-sig"))


def _likeness(cells: list[str], hints: Hints) -> tuple[bool, bool, int]:
    """How much a line looks like the header."""
    paths = [plain_word(hints.image_column)] if hints.image_column else PATHS + MAYBE_PATHS
    labels = [plain_word(hints.label_column)] if hints.label_column else LABELS + MAYBE_LABELS
    has_path, has_label = bool(find(cells, paths)), bool(find(cells, labels))
    width = 0 if _is_data(cells) else sum(map(bool, cells))
    return has_path and has_label, (has_path or has_label) and width > 1, width


def _is_data(cells: list[str]) -> bool:
    return not SUFFIXES.isdisjoint(re.findall(r"\.\w+", " ".join(cells).lower()))


def _guarded(cell: object) -> object:
    """A spreadsheet would run text that starts as a formula does."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, list):
        return json.dumps(cell, ensure_ascii=False)
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell, 1) else cell
