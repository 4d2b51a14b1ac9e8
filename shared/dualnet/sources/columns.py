"""Works out what each of a table's columns is for."""

import itertools
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from dualnet.errors import InputError
from dualnet.images import SUFFIXES
from dualnet.sources.files import suffix_of
from dualnet.sources.labels import to_text
from dualnet.sources.source import Hints, listed, plain_word
from dualnet.sources.splits import kind_of
from dualnet.sources.table import Table

PATHS = (
    *("path", "filepath", "imagepath", "file", "filename", "image", "img", "imgpath"),
    *("imagename", "imagefile", "imageid", "imgid"),
)
"""The likeliest come first, as they do in the lists below."""
MAYBE_PATHS = ("id", "idcode", "name", "imageurl", "url")
LABELS = ("label", "class", "category", "labels", "finelabel")
MAYBE_LABELS = ("choice", "classname", "labelname", "categoryname", "target", "tags")
MAYBE_SPLITS = ("set", "subset", "partition", "dataset", "usage")
ID, TASK, METADATA = "dualnet_id", "dualnet_task", "dualnet_metadata"
"""Those of `dualnet export data`. Others' ids often start anew in each split, and would clash."""
UNNAMED = re.compile(r"column \d+|Unnamed: \d+|__index_level_\d+__")
HOT, COLD = {"1", "1.0", "1,0", "true"}, {"0", "0.0", "0,0", "false", "none"}
PEEKED_ROWS = 20
MOST_LISTED = 30


class Columns(NamedTuple):
    image: str
    label: str | None
    one_hot: list[str]
    split: str | None
    id: str | None
    others: list[str]
    """They become metadata."""
    doubt: str | None
    """Why it is not known where the labels are."""


def find(columns: Collection[str], words: Sequence[str]) -> str | None:
    by_word = {plain_word(column): column for column in reversed(list(columns))}
    return next((by_word[word] for word in words if word in by_word), None)


def image_column(table: Table, hints: Hints) -> str:
    if hints.image_column:
        return _named(table, hints.image_column)
    if table.images:
        found = find(table.images, PATHS) or _only(table.images)
    else:
        found = (
            find(table.columns, PATHS)
            or _only(_with_file_names(table))
            or find(table.columns, MAYBE_PATHS)
        )
    if found is None:
        raise InputError(f"{_has(table)} Name the one with the images with --image-column.")
    return found


def assign(table: Table, hints: Hints) -> Columns:
    image, split = image_column(table, hints), _split_column(table, hints)
    id = _named(table, hints.id_column) if hints.id_column else find(table.columns, ["dualnetid"])
    taken = {image, id, TASK, METADATA}
    free = [each for each in table.columns if each not in taken and not UNNAMED.fullmatch(each)]
    label = _named(table, hints.label_column) if hints.label_column else _label_column(table, free)
    ids = {find(free, [word]) for word in PATHS + MAYBE_PATHS}
    unexplained = [] if label else [each for each in free if each not in {*ids, split}]
    one_hot = unexplained if _is_one_hot(table, unexplained) else []
    doubt = None
    if unexplained and not one_hot:
        doubt = (
            f"{_has(table)} Name the one with the labels with --label-column, or pass --unlabeled."
        )
    others = [each for each in free if each != label and each not in one_hot]
    return Columns(image, label, one_hot, split, id, others, doubt)


def is_hot(cell: object) -> bool:
    return str(to_text(cell)).lower() in HOT


def _label_column(table: Table, free: list[str]) -> str | None:
    likely = [each for each in free if plain_word(each) in MAYBE_LABELS]
    return find(free, LABELS) or _only(table.class_names) or _only(likely)


def _split_column(table: Table, hints: Hints) -> str | None:
    columns = [each for each in table.columns if each != hints.label_column]
    if column := find(columns, ["split"]):
        return column
    column = find(columns, MAYBE_SPLITS)
    if column and any(kind_of(str(cells.get(column))) for _, cells in table.rows([column])):
        return column
    return None


def _is_one_hot(table: Table, columns: list[str]) -> bool:
    if len(columns) < 2 or not set(columns).isdisjoint(table.nested):
        return False
    cells = (row.get(column) for _, row in table.rows(columns) for column in columns)
    return all(str(to_text(cell)).lower() in HOT | COLD for cell in cells)


def _with_file_names(table: Table) -> set[str]:
    columns = [each for each in table.columns if each not in table.nested]
    rows = itertools.islice(table.rows(columns), PEEKED_ROWS)
    return {
        column
        for _, cells in rows
        for column in columns
        if suffix_of(str(cells.get(column))) in SUFFIXES
    }


def _named(table: Table, name: str) -> str:
    if column := name if name in table.columns else find(table.columns, [plain_word(name)]):
        return column
    raise InputError(f"{_has(table)} None is named {name!r}.")


def _only(columns: Collection[str]) -> str | None:
    return next(iter(columns)) if len(columns) == 1 else None


def _has(table: Table) -> str:
    return f"{table.where} has the columns {listed(table.columns, MOST_LISTED)}."
