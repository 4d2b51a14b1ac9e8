"""A source's labelled images, as tensors."""

import math
from collections.abc import Sequence

import torch

from dualnet.errors import InputError
from dualnet.sources import Source
from dualnet_bench import pictures
from dualnet_bench.meta.problem import Examples, Task


def read_examples(source: Source, side: int, classes: Sequence[str]) -> Examples:
    found = pictures.read(source.only(classes), "image")
    if missing := set(classes).difference(each.label for each in found):
        raise InputError(f"The class {min(missing)!r} has too few readable images.")
    targets = [classes.index(str(each.label)) for each in found]
    return Examples(pictures.pixels(found, side), torch.tensor(targets))


def read_task(source: Source, side: int, validation_share: float) -> Task:
    validation, train = source.divide(lambda size: math.ceil(validation_share * size))
    return Task(*(read_examples(part, side, source.classes) for part in (train, validation)))
