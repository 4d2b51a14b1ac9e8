"""Splits a data set's classes into tasks, and deals a task out in batches."""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dualnet.errors import InputError
from dualnet.images import PixelRange
from dualnet_bench.continual.datasets import open_dataset
from dualnet_bench.continual.plan import Stream
from dualnet_bench.pictures import Picture, of_classes, read

VALIDATION_SHARE = 0.2


class Task(NamedTuple):
    train: list[Picture]
    test: list[Picture]

    @property
    def name(self) -> str:
        return str(self.train[0].task)

    def named(self, name: str) -> "Task":
        return Task(*([picture._replace(task=name) for picture in part] for part in self))


def split(whole: Task, stream: Stream, seed: int) -> list[Task]:
    """The seed orders the classes. Which images take part does not depend on it."""
    train, test = whole
    classes = sorted({str(picture.label) for picture in train})
    if odd := {str(picture.label) for picture in test}.symmetric_difference(classes):
        raise InputError(
            f"Only one of the training and test sets has the class {min(odd)!r}. "
            "Each needs a readable image of it."
        )
    if stream.tasks is None or stream.tasks > len(classes):
        raise InputError(f"Give --tasks, and no more than the {len(classes)} classes.")
    if stream.shuffle_classes:
        random.Random(seed).shuffle(classes)
    groups = [set(group) for group in np.array_split(np.array(classes, object), stream.tasks)]
    return [Task(of_classes(train, group), of_classes(test, group)) for group in groups]


def read_whole(stream: Stream, root: Path | None, storing: tuple[int, PixelRange | None]) -> Task:
    train, test = open_dataset(stream.data, root)
    if not train.classes:
        raise InputError(f"The training images in {stream.data} have no labels.")
    if stream.classes:
        if stream.classes > len(train.classes):
            raise InputError(f"{stream.data} has only {len(train.classes)} classes.")
        chosen = set(random.Random(0).sample(train.classes, stream.classes))
        train, test = train.only(chosen), test.only(chosen)
    if stream.validation:
        test, train = train.divide(lambda size: math.ceil(VALIDATION_SHARE * size))
    train = train.at_most(stream.per_class or len(train))
    test = test.at_most(stream.tested_per_class or len(test))
    return Task(read(train, "train", *storing), read(test, "test", *storing))


def batches(
    pictures: Sequence[Picture], size: int, labeled: float, chance: random.Random
) -> list[list[Picture]]:
    """Each class keeps that share of its labels. A batch has labels for all images or for none.

    The last one has labels, so that no head is scored on features that it has not seen.
    """
    classes = defaultdict(list)
    for picture in pictures:
        classes[picture.task, picture.label].append(picture)
    kept, blank = [], []
    for members in classes.values():
        chance.shuffle(members)
        cut = max(1, round(labeled * len(members)))
        kept += members[:cut]
        blank += [picture._replace(label=None) for picture in members[cut:]]

    def deal(part: list[Picture]) -> list[list[Picture]]:
        chance.shuffle(part)
        return [part[start : start + size] for start in range(0, len(part), size)]

    *earlier, last = deal(kept)
    earlier += deal(blank)
    chance.shuffle(earlier)
    return [*earlier, last]
