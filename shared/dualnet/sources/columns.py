"""Works out what each of a table's columns is for."""

import itertools
import re
from collections import Counter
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
TAGS = ("labels", "tags", "choices", "classes", "categories")
"""With `multi_label`, these come first."""
ANNOTATION = "annotation_id"
"""Label Studio's, in the row of a task that somebody has done."""
NOT_LABELS = {"width", "height", "date", "time", "timestamp", "md5", "sha256", "license"}
MAYBE_SPLITS = ("set", "subset", "partition", "dataset", "usage")
ID, TASK, METADATA, BOX = "dualnet_id", "dualnet_task", "dualnet_metadata", "dualnet_box"
"""Those of `dualnet export data`. Others' ids often start anew in each split, and would clash."""
UNNAMED = re.compile(r"column \d+|Unnamed: \d+|__index_level_\d+__")
HOT, COLD = {"1", "1.0", "1,0", "true"}, {"0", "0.0", "0,0", "false", "none"}
TICKS = ({"yes", "y", "x"}, {"no", "n", "none"}), ({"1", "1.0"}, {"-1", "-1.0", "none"})
"""Other ways in which a tag's column says that it applies, and that it does not."""
FEW_STRAYS = 0.02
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
    unticked: list[str]
    """Those beside the tags' columns that say more than yes or no."""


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
    taken = {image, id, TASK, METADATA, BOX}
    free = [each for each in table.columns if each not in taken and not UNNAMED.fullmatch(each)]
    known = {*PATHS, *MAYBE_PATHS, *NOT_LABELS}
    rest = [each for each in free if each != split and plain_word(each) not in known]
    label: str | None
    if hints.label_column:
        label, one_hot = _named(table, hints.label_column), []
    else:
        label = _label_column(table, rest, hints)
        one_hot = rest if _is_one_hot(table, rest, label) else []
        if hints.multi_label and not (label or one_hot):
            one_hot = _ticked(table, rest)
    label, doubt = None if one_hot else label, None
    if rest and not label and not one_hot:
        doubt = (
            f"{_has(table)} Name the one with the labels with --label-column, or pass --unlabeled."
        )
    others = [each for each in free if each != label and each not in one_hot]
    unticked = [each for each in rest if one_hot and each not in one_hot]
    return Columns(image, label, one_hot, split, id, others, doubt, unticked)


def is_hot(cell: object) -> bool:
    return str(to_text(cell)).lower() in HOT | TICKS[0][0]


def split_in(column: str, cell: object) -> str | None:
    """FiftyOne gives it as a tag in a list, and fastai as `is_valid`."""
    text = to_text(cell[0] if isinstance(cell, list) and len(cell) == 1 else cell)
    if (kind := _flagged_kind(column)) and str(text).lower() in HOT | COLD:
        return kind if is_hot(text) else "test" if kind == "train" else "train"
    return (text and text.strip("[]'\"")) or None


def _flagged_kind(column: str) -> str | None:
    word = plain_word(column)
    return KINDS.get(word[2:]) if word.startswith("is") else None


def _label_column(table: Table, free: list[str], hints: Hints) -> str | None:
    if hints.multi_label and (plural := find(free, TAGS)):
        return plural
    likely = [each for each in free if plain_word(each) in MAYBE_LABELS]
    named = find(free, HUB_LABELS + LABELS if table.images else LABELS)
    return named or _only(table.class_names.keys() & free) or _only(likely) or _choices(table, free)


def _choices(table: Table, free: list[str]) -> str | None:
    """Label Studio names the column after the project's control, which may have any name."""
    if ANNOTATION not in table.columns:
        return None
    return find(free, TAGS) or _only(
        {
            column
            for _, cells in table.rows(free)
            for column in free
            if str(cells.get(column)).startswith(('{"choices"', "{'choices'"))
        }
    )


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


def _ticked(table: Table, columns: list[str]) -> list[str]:
    """The columns that say only yes or no. One alone is a tag only if no other could be."""
    ways = [hot | cold for hot, cold in [(HOT, COLD), *TICKS]]
    ticks = set[str]().union(*ways)
    counts = {each: Counter[str]() for each in columns if each not in {*table.nested, ANNOTATION}}
    strays: dict[str, str] = {}
    for number, row in table.rows(counts):
        for column, seen in counts.items():
            cell = str(to_text(row.get(column))).lower()
            seen[cell if cell in ticks else ""] += 1
            if cell not in ticks and column not in strays:
                strays[column] = f"{table.at(number)} has {cell[:40]!r} in the column {column}"
    for column, stray in strays.items():
        seen = counts[column]
        if (
            any(map(is_hot, seen))
            and seen[""] <= max(1, FEW_STRAYS * seen.total()) < seen.total() / 2
        ):
            raise InputError(f"{stray}, which otherwise says yes or no. Correct that cell.")
    found = [each for each, seen in counts.items() if any(seen.keys() <= way for way in ways)]
    has_ticks = any(is_hot(it) for each in found for it in counts[each])
    return found if has_ticks and (len(found) > 1 or found == columns) else []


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
