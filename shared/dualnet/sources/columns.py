"""Works out what each of a table's columns is for."""

import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from dualnet.errors import InputError
from dualnet.images import SUFFIXES
from dualnet.sources.files import suffix_of
from dualnet.sources.labels import to_text
from dualnet.sources.source import Hints, listed, plain_word
from dualnet.sources.splits import KINDS, kind_of
from dualnet.sources.table import Row, Table

PATHS = (
    *("path", "filepath", "imagepath", "file", "filename", "image", "img", "imgpath"),
    *("imagename", "imagefile", "imageid", "imgid"),
)
"""The likeliest come first, as they do in the lists below."""
MAYBE_PATHS = ("id", "idcode", "name", "imageurl", "url")
LABELS = ("label", "class", "category", "labels", "finelabel")
HUB_LABELS = ("label", "labels", "finelabel")
"""In a table that holds its images, these come first."""
MAYBE_LABELS = ("choice", "classname", "labelname", "categoryname", "target", "tags")
NOT_LABELS = {"width", "height", "date", "time", "timestamp", "md5", "sha256", "license"}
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
    known = {*PATHS, *MAYBE_PATHS, *NOT_LABELS}
    rest = [each for each in free if each != split and plain_word(each) not in known]
    label = _named(table, hints.label_column) if hints.label_column else _label_column(table, rest)
    one_hot = rest if not hints.label_column and _is_one_hot(table, rest, label) else []
    label, doubt = None if one_hot else label, None
    if rest and not label and not one_hot:
        doubt = (
            f"{_has(table)} Name the one with the labels with --label-column, or pass --unlabeled."
        )
    others = [each for each in free if each != label and each not in one_hot]
    return Columns(image, label, one_hot, split, id, others, doubt)


def is_hot(cell: object) -> bool:
    return str(to_text(cell)).lower() in HOT


def split_in(column: str, cell: object) -> str | None:
    """FiftyOne gives it as a tag in a list, and fastai as `is_valid`."""
    text = to_text(cell[0] if isinstance(cell, list) and len(cell) == 1 else cell)
    if (kind := _flagged_kind(column)) and str(text).lower() in HOT | COLD:
        return kind if is_hot(text) else "test" if kind == "train" else "train"
    return (text and text.strip("[]'\"")) or None


def _flagged_kind(column: str) -> str | None:
    word = plain_word(column)
    return KINDS.get(word[2:]) if word.startswith("is") else None


def _label_column(table: Table, free: list[str]) -> str | None:
    likely = [each for each in free if plain_word(each) in MAYBE_LABELS]
    named = find(free, HUB_LABELS + LABELS if table.images else LABELS)
    return named or _only(table.class_names.keys() & free) or _only(likely)


def _split_column(table: Table, hints: Hints) -> str | None:
    """Under another name than `split`, it is known by its values."""
    taken = {*LABELS, *PATHS, plain_word(hints.label_column or "")}
    columns = [it for it in table.columns if plain_word(it) not in taken and it not in table.images]
    if column := find(columns, ["split"]):
        return column

    def kinds(column: str, rows: Iterable[Row]) -> set[str | None]:
        return set(
            map(kind_of, {it for _, row in rows if (it := split_in(column, row.get(column)))})
        )

    peeked = list(itertools.islice(table.rows(columns), PEEKED_ROWS))
    for column in columns:
        if plain_word(column) in MAYBE_SPLITS:
            if any(kinds(column, table.rows([column]))):
                return column
        elif any(kinds(column, peeked)):
            found = kinds(column, table.rows([column]))
            if len(found - {None}) > 1 or found == {"train"}:
                return column
    return None


def _is_one_hot(table: Table, columns: list[str], label: str | None) -> bool:
    """A class may be named `label` too, but then every row must show that it is one."""
    if len(columns) < (3 if label else 2) or not set(columns).isdisjoint(table.nested):
        return False
    for _, row in table.rows(columns):
        cells = [str(to_text(row.get(column))).lower() for column in columns]
        if not (HOT | COLD).issuperset(cells) or (label and sum(map(is_hot, cells)) != 1):
            return False
    return True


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
