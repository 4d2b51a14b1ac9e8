"""CSV files of image paths and labels."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from dualnet.errors import InputError
from dualnet.sources.source import Item, Source, read_file, to_label

PATH_HEADERS = ("path", "filepath", "imagepath", "file", "filename", "image")
LABEL_HEADERS = ("label", "class", "category")


def read_csv(path: Path) -> Source:
    """Paths are relative to the CSV. Whatever stands above the header is passed over."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8. Save it as "CSV UTF-8".') from error
    if "\0" in text:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".')
    for delimiter in ",;\t":
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            for header in rows:
                file_at, label_at = _find(header, PATH_HEADERS), _find(header, LABEL_HEADERS)
                if file_at is None or label_at is None:
                    continue
                entries = []
                for row in rows:
                    where = f"{path}, line {rows.line_num}"
                    if any(row[len(header) :]):
                        raise InputError(f"{where} has more cells than the header. Quote its text.")
                    if any("\n" in cell for cell in row[file_at:][:1] + row[label_at:][:1]):
                        raise InputError(f"{where} has a line break or an open quote in a cell.")
                    cells = [cell.strip() for cell in row] + [""] * len(header)
                    if any(cells) and row != header:
                        entries.append((rows.line_num, cells[file_at], to_label(cells[label_at])))
                return Source([label for *_, label in entries], partial(_items, path, entries))
        except csv.Error as error:
            raise InputError(f"{path}, line {rows.line_num}: {error}") from error
    raise InputError(
        f"{path} needs a header with a 'path' and a 'label' column, "
        "separated by commas, semicolons or tabs."
    )


def _items(path: Path, entries: list[tuple[int, str, str | None]]) -> Iterator[Item]:
    for line, name, label in entries:
        file = _locate(path.parent, name.replace("\\", "/"))
        yield Item(f"{path}, line {line}", label, partial(read_file, file))


def _locate(folder: Path, name: str) -> Path:
    """Files from a Mac spell an accent as a character of its own, and a keyboard does not."""
    spellings = [folder / unicodedata.normalize(form, name) for form in ("NFC", "NFD")]
    return next(filter(os.path.exists, [folder / name, *spellings]), folder / name)


def _find(header: list[str], names: tuple[str, ...]) -> int | None:
    cells = [re.sub(r"[\s_-]", "", cell).lower() for cell in header]
    return next((cells.index(name) for name in names if name in cells), None)
