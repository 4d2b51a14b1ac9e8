"""The five CTrL streams of Veniat, Denoyer and Ranzato, which test transfer between tasks."""

import io
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageOps

from dualnet.errors import InputError
from dualnet.sources import Source
from dualnet_bench.continual.datasets import open_dataset
from dualnet_bench.continual.plan import Stream
from dualnet_bench.continual.streams import Task
from dualnet_bench.pictures import Picture, read

WAYS = 10


class Part(NamedTuple):
    """One task. Its counts are for each class."""

    data: str
    train: int = 40
    validation: int = 20
    background: str | None = None
    label_shift: int = 0


LARGE_CIFAR, CIFAR, MNIST = Part("cifar10", 400, 200), Part("cifar10"), Part("mnist")
UNRELATED = Part("dtd"), Part("fashion-mnist"), Part("svhn")
STREAMS = {
    "ctrl-minus": (LARGE_CIFAR, MNIST, *UNRELATED, CIFAR),
    "ctrl-plus": (CIFAR, MNIST, *UNRELATED, LARGE_CIFAR),
    "ctrl-in": (Part("mnist", 400, 200, "red"), CIFAR, *UNRELATED, Part("mnist", 5, 3, "blue")),
    "ctrl-out": (LARGE_CIFAR, MNIST, *UNRELATED, CIFAR._replace(label_shift=1)),
    "ctrl-pl": (MNIST, *UNRELATED, LARGE_CIFAR),
}


def tasks(stream: Stream, root: Path | None) -> list[Task]:
    """Two tasks from one data set share their classes and test images, and no training image."""
    if stream.tasks or stream.classes or stream.per_class:
        raise InputError("A CTrL stream is fixed, so leave out --tasks, --classes and --per-class.")
    unused: dict[str, Source] = {}
    found = []
    for number, part in enumerate(STREAMS[stream.data]):
        whole, test = open_dataset(part.data, root)
        classes = whole.classes[:WAYS]
        train, rest = _take(unused.get(part.data, whole.only(classes)), part.train, part)
        validation, unused[part.data] = _take(rest, part.validation, part)
        test = test.only(classes).at_most(stream.tested_per_class or len(test))
        parts = {"train": train, "test": validation if stream.validation else test}
        pictures = (read(source, f"{name}{number}") for name, source in parts.items())
        found.append(Task(*([_dress(each, part, classes) for each in some] for some in pictures)))
    return found


def _take(source: Source, per_class: int, part: Part) -> tuple[Source, Source]:
    taken, rest = source.divide(lambda _: per_class)
    if len(taken) < WAYS * per_class:
        raise InputError(f"{part.data} has too few images for CTrL, or under {WAYS} classes.")
    return taken, rest


def _dress(picture: Picture, part: Part, classes: list[str]) -> Picture:
    """The data set's name keeps its "3" apart from another's."""
    label = classes[(classes.index(str(picture.label)) + part.label_shift) % WAYS]
    picture = picture._replace(label=f"{part.data}/{label}")
    if part.background is None:
        return picture
    digit, file = Image.open(io.BytesIO(picture.image)).convert("L"), io.BytesIO()
    ImageOps.colorize(digit, black=part.background, white="white").save(file, "PNG")
    return picture._replace(image=file.getvalue())
