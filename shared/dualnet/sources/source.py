"""What every kind of data set is read into."""

import math
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from dualnet.errors import InputError
from dualnet.schemas import normalize_name

LARGEST_FILE = 256 * 2**20


class Item(NamedTuple):
    name: str
    """Tells a person where to find it."""
    label: str | None
    read: Callable[[], bytes]
    """Raises OSError. Call it while iterating, as an archive closes afterwards."""
    id: str | None = None
    task: str | None = None


@dataclass(frozen=True)
class Source:
    """Labels are known up front. Images are read one at a time, so any size fits in memory."""

    labels: list[str | None]
    items: Callable[[], Iterable[Item]]

    @classmethod
    def of(cls, items: list[Item]) -> Self:
        return cls([item.label for item in items], lambda: items)

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[Item]:
        return iter(self.items())

    @property
    def classes(self) -> list[str]:
        return sorted({label for label in self.labels if label is not None})

    def only(self, classes: Collection[str]) -> Self:
        return self.at({position for position, label in enumerate(self.labels) if label in classes})

    def divide(self, first: Callable[[int], int]) -> tuple[Self, Self]:
        """Split the labelled items at random, the same way each time.

        `first` says how many of a class of some size go into the first part.
        """
        classes = defaultdict(list)
        for position, label in enumerate(self.labels):
            if label is not None:
                classes[label].append(position)
        drawn, rest = set(), set()
        for members in classes.values():
            random.Random(0).shuffle(members)
            cut = first(len(members))
            drawn.update(members[:cut])
            rest.update(members[cut:])
        return self.at(drawn), self.at(rest)

    def at_most(self, per_class: int) -> Self:
        return self.divide(lambda _: per_class)[0]

    def spread(self, count: int) -> Self:
        """At most `count` items, evenly spaced."""
        return self.at({step * len(self) // count for step in range(count) if self})

    def train_and_test(self) -> tuple[Self, Self]:
        """Keep a quarter of each class back for scoring."""
        test, train = self.divide(lambda size: math.ceil(size / 4))
        if not train or train.classes != test.classes:
            raise InputError("This needs labelled images, and at least two of each class.")
        return train, test

    def at(self, positions: Collection[int]) -> Self:
        return type(self)(
            [self.labels[position] for position in sorted(positions)],
            lambda: (item for position, item in enumerate(self) if position in positions),
        )


def read_file(path: Path) -> bytes:
    refuse_huge(path.stat().st_size)
    return path.read_bytes()


def refuse_huge(size: int) -> None:
    """A stray archive or video among the images must not fill the memory."""
    if size > LARGEST_FILE:
        raise OSError(f"It has {size // 2**20} MiB, which is too much for an image.")


def to_label(value: object) -> str | None:
    """Spell a label as the service will. A blank one means unlabelled."""
    label = "" if value is None else normalize_name(str(value))
    try:
        label.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"The class name {label!r} is not UTF-8. Rename it, or if it is in a zip, unpack that."
        ) from error
    return sys.intern(label) or None
