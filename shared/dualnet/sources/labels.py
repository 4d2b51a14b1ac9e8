"""From the labels as a source spells them to the names of classes."""

import ast
import contextlib
import math
import re
from collections.abc import Collection

from dualnet.errors import InputError
from dualnet.names import look_alikes, normalize_name
from dualnet.sources.source import Hints, listed, plain_word

MARKS = {"nolabel", "nolabels", "unlabeled", "unlabelled"}
MINUS_ONE = {"-1", "−1"}
MAYBE_MARKS = {"na", "nan", "null"}
"""These can be the names of real classes too."""
WHOLE = re.compile(r"(-?\d+)[.,]00?")
FRACTION = re.compile(r"-?\d+[.,]\d*[1-9]\d*")
LIST = re.compile(r"\d+( \d+)+|[^\d ,]+(,[^\d ,]+)+")
SEVERAL = "An image has one label."


def to_text(cell: object) -> str | None:
    """pandas turns a column of whole numbers into floats if it has a gap."""
    if isinstance(cell, float):
        cell = None if math.isnan(cell) else int(cell) if cell.is_integer() else cell
    if isinstance(cell, bytes):
        cell = cell.decode(errors="surrogateescape")
    return None if cell is None else normalize_name(str(cell)) or None


def one_label(cell: object, where: str, literal: bool) -> object:
    """Labelling tools write even a single choice as a list."""
    if isinstance(cell, str) and not literal and cell.startswith(("['", '["', "[]", '{"choices"')):
        with contextlib.suppress(SyntaxError, ValueError):
            cell = ast.literal_eval(cell)
    if isinstance(cell, dict):
        cell = cell.get("choices", cell.get("label", cell))
    if isinstance(cell, list):
        if len(cell) > 1:
            raise InputError(f"{where} has several labels. {SEVERAL}")
        return one_label(cell[0], where, literal) if cell else None
    if isinstance(cell, dict):
        raise InputError(f"{where} has a label that is not text. Name another --label-column.")
    return cell


def plain_spaces(label: str) -> str:
    """A no-break space becomes an ordinary one, and characters of no width go."""
    return normalize_name(re.sub(r"\s", " ", re.sub("[\u200b\u2060\ufeff]", "", label)))


def spell(written: Collection[str], hints: Hints, warnings: list[str]) -> dict[str, str | None]:
    """The class of each label. None means unlabelled."""
    for label in written:
        if re.search("[\ud800-\udfff]", label):
            raise InputError(
                f"The class name {label!r} is not UTF-8. "
                "Rename it, or if it is in an archive, unpack that."
            )
        if re.search("[\x00-\x1f\x7f]", label.strip() if hints.literal else plain_spaces(label)):
            raise InputError(f"The class name {label!r} holds a control character. Rename it.")
    names = {label: normalize_name(label) for label in written}
    marks = {"", *map(normalize_name, hints.no_label)}
    if not hints.literal:
        names = _whole_numbers({label: plain_spaces(label) for label in written})
        marks |= _marks(set(names.values()) - marks, warnings)
    classes = set(names.values()) - marks
    warnings += dict.fromkeys(look_alikes(classes).values())
    return {label: name if name in classes else None for label, name in names.items()}


def refuse_lists(classes: Collection[str], table: str, is_plural: bool) -> None:
    """`cat|dog` is two labels if `cat` is one. In `red, ripe` and `hot dog`, that says less."""
    for label in classes:
        by_bar, by_comma = re.split(r" *[|;] *", label), re.split(r" *, *", label)
        has_class = any(part in classes for part in re.split("[ ,]", label) if part != label)
        if (
            (len(by_bar) > 1 and (is_plural or any(part in classes for part in by_bar)))
            or (len(by_comma) > 1 and all(part in classes for part in by_comma))
            or (has_class and (is_plural or LIST.fullmatch(label)))
        ):
            raise InputError(
                f"{table} has several labels in one cell, as in {label!r}. {SEVERAL} "
                "If that is the name of one class, pass --literal."
            )


def _whole_numbers(names: dict[str, str]) -> dict[str, str]:
    """`2.0` is `2`, unless it stands beside `2.5` and no `2` does."""
    spellings = set(names.values())
    has_fractions = any(map(FRACTION.fullmatch, spellings))

    def shortest(name: str) -> str:
        whole = WHOLE.fullmatch(name)
        return whole[1] if whole and (whole[1] in spellings or not has_fractions) else name

    return {label: shortest(name) for label, name in names.items()}


def _marks(names: set[str], warnings: list[str]) -> set[str]:
    marks = {name for name in names if plain_word(name) in MARKS}
    doubtful = {name for name in names if plain_word(name) in MAYBE_MARKS}
    others = names - MINUS_ONE - marks
    is_sign = others in ({"1"}, {"+1"}) or any(re.match(r"[-−]\d", name) for name in others)
    (doubtful if is_sign else marks).update(names & MINUS_ONE)
    if marks:
        warnings.append(
            f'{listed(sorted(marks))} is read as "no label". If it is a class, pass --literal.'
        )
    warnings += (
        f'{name} is taken for a class. If it means "no label", pass --no-label={name}.'
        for name in sorted(doubtful)
    )
    return marks
