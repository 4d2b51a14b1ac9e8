"""Tells the names of splits, and chooses the split that was asked for."""

import posixpath
import re
from collections import defaultdict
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
SHARD = re.compile(r"^(\w+)-\d{5}-of-\d{5}")


def kind_of(name: str) -> str | None:
    """`Training`, `seg_train` and `train2017` are all of the kind "train". `test_tube` has none."""
    match = NAME.fullmatch(name.strip().lower())
    return match and KINDS[match[1]]


def kinds_among(names: Collection[str]) -> dict[str, str]:
    """The kinds of those that are splits. `test_photos` is one only beside `train_photos`."""
    kinds = {name: kind for name in names if (kind := kind_of(name))}
    alike: defaultdict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for name in names:
        for word in KINDS.keys() & (words := _words(name)):
            alike[tuple(each for each in words if each != word)][name] = KINDS[word]
    for group in alike.values():
        if len(set(group.values())) > 1:
            kinds |= group
    return kinds


def split_of_table(path: str) -> str | None:
    """That of `train-00001-of-00004.parquet` or `valid/_classes.csv`, for example."""
    *folders, file = posixpath.splitext(path)[0].split("/")
    named = [*(word for word in _words(file) if word in KINDS), *filter(kind_of, folders)]
    return next(iter(named + SHARD.findall(file)), None)


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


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
        alike = {name for name, kind in kinds_among(names).items() if kind == kind_of(asked)}
        if same or len(alike) == 1:
            self._is_found = True
            return same or alike
        if len(names) > 1 and not self._is_found:
            raise InputError(f"{has} Give --split one of these, and not {asked!r}.")
        return None

    def finish(self) -> None:
        if not self._is_found:
            raise InputError(f"{self._source} has no split {self._hints.split!r}. Omit --split.")
