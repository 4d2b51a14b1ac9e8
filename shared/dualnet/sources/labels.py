"""From the labels as a source spells them to the names of classes."""

import math
import re
from collections.abc import Collection

from dualnet.errors import InputError
from dualnet.names import look_alikes, normalize_name
from dualnet.sources.source import Hints, listed, plain_word
from dualnet.tags import joined

MARKS = {"nolabel", "nolabels", "unlabeled", "unlabelled"}
MINUS_ONE = {"-1", "−1"}
MAYBE_MARKS = {"na", "nan", "null"}
"""These can be the names of real classes too."""
ONE_LABEL = (
    "An image has one label, unless its project has multi_label = true. "
    "For a dry run with no such project, pass --multi-label."
)
WHOLE = re.compile(r"(-?\d+)[.,]00?")
FRACTION = re.compile(r"-?\d+[.,]\d*[1-9]\d*")


def to_text(cell: object) -> str | None:
    """pandas turns a column of whole numbers into floats if it has a gap."""
    if isinstance(cell, float):
        cell = None if math.isnan(cell) else int(cell) if cell.is_integer() else cell
    if isinstance(cell, bytes):
        cell = cell.decode(errors="surrogateescape")
    return None if cell is None else normalize_name(str(cell)) or None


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


def as_one(names: Collection[str | None], hints: Hints) -> str | None:
    """An image's label, from the names of its classes. None stands for a mark of "no label"."""
    classes = [each for each in names if each]
    if hints.multi_label:
        return joined(classes) if classes or not names else None
    return classes[0] if classes else None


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
