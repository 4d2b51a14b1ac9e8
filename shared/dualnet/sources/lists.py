"""Reads a column of labels, whose cells may be lists in any of the usual spellings."""

import ast
import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from dualnet.errors import InputError, SeveralLabelsError
from dualnet.sources.labels import FRACTION, ONE_LABEL, WHOLE, to_text
from dualnet.sources.source import Hints

Cell = str | int | float | tuple["Cell", ...] | None
"""A list has become a tuple, so that equal cells can be read once."""

QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
BRACKETS = re.compile(r"(?s)\[(.*)\]|\{(.*)\}|(?:c|set)?\((.*)\)")
NUMBER = re.compile(r"-?\d+(\.0*)?")
PACKED = re.compile(r"\d+( \d+)+|[^\d ,]+(,[^\d ,]+)+")
BARS, COMMAS, SPACES = (re.compile(rf"\s*[{each}]\s*") for each in ("|;", ",", r"\s"))


def parsed(cell: object, where: str, hints: Hints) -> Cell:
    """Labelling tools write even a single choice as a list."""
    if isinstance(cell, str) and (hints.multi_label or not hints.literal):
        cell = _from_text(cell.strip(), hints)
    if isinstance(cell, dict):
        cell = cell.get("choices", cell.get("label", cell))
    if isinstance(cell, dict):
        raise InputError(f"{where} has a label that is not text. Name another --label-column.")
    if not isinstance(cell, list):
        return cell if isinstance(cell, int | float) and to_text(cell) else to_text(cell)
    inner = [parsed(each, where, Hints(literal=True)) for each in cell]
    return tuple(it for each in inner for it in (each if isinstance(each, tuple) else [each]))


def as_lists(
    cells: Collection[Cell], table: str, is_plural: bool, hints: Hints, warnings: list[str]
) -> Mapping[Cell, Sequence[Cell]]:
    """The labels in each of a column's different cells."""
    lists = [each for each in cells if isinstance(each, tuple)]
    if _are_vectors(lists):
        warnings.append(f"{table}: Each list of 0 and 1 is read as the positions of its ones.")
        ones = {it: [at for at, each in enumerate(it) if to_text(each) == "1"] for it in lists}
        return {each: [each] for each in cells} | ones
    found = {each: each if isinstance(each, tuple) else [each] for each in cells}
    texts = {each for each in cells if isinstance(each, str)}
    if hints.literal or (hints.multi_label and lists):  # Beside lists, a text is one name.
        return found
    if not hints.multi_label:
        _refuse_lists({it for it in texts if not WHOLE.fullmatch(it)}, table, is_plural, warnings)
        return found
    return found | _split(texts, table, warnings)


def _from_text(text: str, hints: Hints) -> object:
    """As Python, NumPy, JSON, R and PostgreSQL print a list."""
    if not (match := BRACKETS.fullmatch(text)):
        return text
    with contextlib.suppress(RecursionError, ValueError):
        return json.loads(text) or []
    inner = next(each for each in match.groups() if each is not None)
    if inner.startswith("'choices':"):
        return _from_text(inner.partition(":")[2].strip(), hints)
    if (quoted := QUOTED.findall(inner)) and not QUOTED.sub("", inner).strip(" ,\r\n"):
        with contextlib.suppress(SyntaxError, ValueError):
            return list(map(ast.literal_eval, quoted))
    words = inner.replace(",", " ").split()
    if text.startswith("(") or hints.literal:  # Such as "(other)".
        return text if words else []
    if all(map(NUMBER.fullmatch, words)):
        return list(map(float, words))
    names = [each.strip("\"'") for each in COMMAS.split(inner.strip())]
    return names if len(names) > 1 or hints.multi_label else text


def _are_vectors(lists: Collection[tuple[Cell, ...]]) -> bool:
    """A list of classes' numbers would not have the same length in every row, nor only 0 and 1."""
    lengths = set(map(len, lists))
    values = {to_text(it) for each in lists for it in each}
    is_distinct = len(lists) > 1 or max(lengths, default=0) > 2
    return len(lengths) == 1 and min(lengths) > 1 and values <= {"0", "1"} and is_distinct


def _split(texts: Collection[str], table: str, warnings: list[str]) -> dict[Cell, Sequence[Cell]]:
    """A column has one separator. Any weaker one is a part of names, as in `hot dog; salad`."""
    separator = next((it for it in (BARS, COMMAS) if any(map(it.search, texts))), None)
    if not separator and (spaced := sorted(filter(SPACES.search, texts))):
        if _listlike(texts, SPACES):
            separator, how = SPACES, "several tags. If it is one, pass --literal"
        else:
            how = "one tag. If it is several, put commas between them"
        warnings.append(f"{table}: A cell such as {spaced[0]!r} is read as {how}.")
    return {each: separator.split(each) for each in texts} if separator else {}


def _refuse_lists(texts: Collection[str], table: str, is_plural: bool, warnings: list[str]) -> None:
    """`cat|dog` is two labels. In `red, ripe` and `hot dog`, that says less."""
    by_commas = _listlike([each for each in texts if not FRACTION.fullmatch(each)], COMMAS)
    for text in sorted(texts):
        words, parts = re.split("[ ,]", text), COMMAS.split(text)
        has_class = any(word in texts for word in words if word != text)
        if (
            re.search(r"\S\s*[|;]\s*\S", text)
            or text in by_commas
            or (len(parts) > 1 and all(part in texts for part in parts))
            or (has_class and (is_plural or PACKED.fullmatch(text)))
        ):
            raise SeveralLabelsError(
                f"{table} has several labels in one cell, as in {text!r}. {ONE_LABEL} "
                "If that is the name of one class, pass --literal.",
            )
    for text in sorted(texts):
        if len(words := re.split(r"[\s+&/]+", text)) > 1 and all(it in texts for it in words):
            warnings.append(
                f"{table}: {text!r} is taken for one class, though its words are classes too. "
                "If it is several labels, they need a project with multi_label = true."
            )
            return


def _listlike(texts: Collection[str], separator: re.Pattern[str]) -> set[str]:
    """The texts with a part that also stands alone or in another place, if most have one."""
    split = {each: separator.split(each) for each in texts}
    places = defaultdict(set)
    for parts in split.values():
        for at, part in enumerate(parts):
            places[part].add(at if len(parts) > 1 else None)
    several = [each for each, parts in split.items() if len(parts) > 1]
    found = {each for each in several if any(len(places[part]) > 1 for part in split[each])}
    return found if 2 * len(found) > len(several) else set()
