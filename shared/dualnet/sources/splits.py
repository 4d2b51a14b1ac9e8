"""Tells the names of splits, and chooses the split that was asked for."""

import posixpath
import re
from collections.abc import Collection

from dualnet.errors import InputError
from dualnet.sources.source import Hints, listed

ALL = "all"
KINDS = {
    "train": "train",
    "training": "train",
    "trainval": "train",
    "test": "test",
    "testing": "test",
    "holdout": "test",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "dev": "validation",
    "eval": "validation",
    "evaluation": "validation",
}
NAME = re.compile(
    rf"(?:.*[ _.-])?({'|'.join(KINDS)})"
    r"(?:[ _.-]?(?:sets?|data|dataset|images?|imgs?|split|v?\d+|[ab]))*"
)


def kind_of(name: str) -> str | None:
    """`Training`, `seg_train` and `train2017` are all of the kind "train". `test_tube` has none."""
    match = NAME.fullmatch(name.strip().lower())
    return match and KINDS[match[1]]


def split_of_table(path: str) -> str | None:
    """That of `train-00001-of-00004.parquet` or `valid/_classes.csv`, for example."""
    *folders, file = posixpath.splitext(path)[0].split("/")
    words = (word for word in re.split(r"[^a-z]", file.lower()) if word in KINDS)
    return next(words, None) or next(filter(kind_of, folders), None)


class Chooser:
    """A source can show its splits in more than one place, such as its folders and a column."""

    def __init__(self, source: object, hints: Hints, warnings: list[str]) -> None:
        self._source, self._hints, self._warnings = source, hints, warnings
        self._is_found = hints.split in (None, ALL)

    def choose(self, names: Collection[str], otherwise: str = "") -> set[str] | None:
        """None keeps everything, even what is in no split."""
        asked, has = self._hints.split, f"{self._source} has the splits {listed(sorted(names))}."
        if asked is None:
            if len(names) > 1 and not self._hints.unlabeled:
                raise InputError(f"{has} Choose one with --split.{otherwise}")
            if len(names) > 1:
                self._warnings.append(f"{has} All are taken, unless you pass --split.")
            return None
        same = {name for name in names if name.casefold() == asked.casefold()}
        alike = {name for name in names if kind_of(name) and kind_of(name) == kind_of(asked)}
        if same or len(alike) == 1:
            self._is_found = True
            return same or alike
        if len(names) > 1 and not self._is_found:
            raise InputError(f"{has} Give --split one of these, and not {asked!r}.")
        return None

    def finish(self) -> None:
        if not self._is_found:
            raise InputError(f"{self._source} has no split {self._hints.split!r}. Omit --split.")
