"""What every kind of data set is read into."""

import math
import random
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from dualnet.errors import InputError
from dualnet.names import Metadata, printable
from dualnet.schemas.cameras import Box
from dualnet.tags import is_joined, tags_in

LISTED = 8


class Hints(NamedTuple):
    """What a person says about a source. Each is the flag of that name."""

    split: str | None = None
    depth: int | None = None
    """The level of the folders that name the classes, from 1 for those at the top."""
    image_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    images: Path | None = None
    """The folder of a table's images."""
    no_label: Sequence[str] = ()
    """Further labels that mean "no label"."""
    literal: bool = False
    """Take every label as it is written."""
    unlabeled: bool = False
    """No label is wanted, so no doubt about labels matters."""
    label: str | None = None
    """The class of all of a video's frames."""
    region: Box | None = None
    """The part of them to take."""
    boxes: bool = False
    """Take each box of a COCO, Pascal VOC, YOLO or MegaDetector source as an image."""
    category: Sequence[str] = ()
    """Only the boxes of these categories."""
    min_score: float | None = None
    """Only the boxes of which a detector is this sure."""
    multi_label: bool = False
    """Read the labels as tags, of which an image has any number."""
    subset: str | None = None
    """One of a Hugging Face data set's configurations."""


class Item(NamedTuple):
    name: str
    """Tells a person where to find it."""
    label: str | None
    """With `multi_label`, its tags as one text. `labels` lists them."""
    read: Callable[[], bytes]
    """Raises OSError. Call it while iterating, as an archive closes afterwards."""
    id: str | None = None
    task: str | None = None
    file: str | None = None
    """Its path within the source, which becomes the sample's name."""
    metadata: Metadata | None = None
    box: Box | None = None
    """The part of the image that it is. `read` gives the whole image."""

    @property
    def labels(self) -> list[str] | None:
        """Its tags, if it was read with `multi_label` and is labelled."""
        return tags_in(self.label) if self.label and is_joined(self.label) else None


@dataclass(frozen=True)
class Source:
    """Labels are known up front. Images are read one at a time, so any size fits in memory."""

    labels: list[str | None]
    items: Callable[[], Iterable[Item]]
    warnings: Sequence[str] = ()
    """What was passed over, and what was read in one of two possible ways."""
    skipped: Sequence[str] = ()
    """Images that it should have and does not, each with the cause."""

    @classmethod
    def of(cls, items: list[Item]) -> Self:
        return cls([item.label for item in items], lambda: items)

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[Item]:
        return iter(self.items())

    @property
    def classes(self) -> list[str]:
        return sorted({each for label in set(self.labels) for each in tags_in(label or "")})

    def only(self, classes: Collection[str]) -> Self:
        wanted = {
            it for it in set(self.labels) if any(each in classes for each in tags_in(it or ""))
        }
        return self.at({position for position, label in enumerate(self.labels) if label in wanted})

    def labeled(self) -> Self:
        return self.at({position for position, label in enumerate(self.labels) if label})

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
        return replace(
            self,
            labels=[self.labels[position] for position in sorted(positions)],
            items=lambda: (item for position, item in enumerate(self) if position in positions),
        )


def listed(names: Iterable[str], most: int = LISTED) -> str:
    """For a message."""
    shown = list(map(printable, names))
    return ", ".join(shown[:most]) + f" and {len(shown) - most} more" * (len(shown) > most)


def plain_word(name: str) -> str:
    """`Image ID`, `image_id` and `imageId` are one word."""
    return re.sub(r"[\W_]", "", name).lower()
