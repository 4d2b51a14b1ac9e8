"""Finds a data set's training and test images, in a folder or else by download."""

import io
import itertools
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import platformdirs
from huggingface_hub import snapshot_download
from torchvision import datasets

from dualnet.errors import InputError
from dualnet.sources import Item, Source, open_source

Splits = tuple[Source, Source]

SPLIT_FILES = (".zip", ".tar", ".csv", ".tsv", ".parquet")
TEST_NAMES = "test", "val", "valid", "validation"
CORE50_TEST_SESSIONS = {"s3", "s7", "s10"}
# The small-scale experiments' classes, by the set that they are part of.
SUBSETS = {
    "cifar100-20": (
        "cifar100",
        "bed bicycle bottle bowl boy bus can chair crocodile hamster house oak_tree seal skunk "
        "streetcar sunflower sweet_pepper train turtle wardrobe",
    ),
    "mini-imagenet-20": (
        "mini-imagenet",
        "n01843383 n01930112 n01981276 n02074367 n02089867 n02091831 n02105505 n02110063 "
        "n02129165 n02747177 n02795169 n03272010 n03998194 n04149813 n04389033 n04418357 "
        "n04435653 n04612504 n07613480 n07697537",
    ),
}


class MissingDataError(InputError):
    """A standard set is not in the folder, and cannot be downloaded."""


def open_dataset(data: str, root: Path | None) -> Splits:
    """`data` is a path, or the name of a standard set, which `root` may have a folder for."""
    if data not in STANDARD:
        return open_splits(Path(data))
    if root and (root / data).exists():
        return open_splits(root / data)
    if data in SUBSETS:
        whole, classes = SUBSETS[data]
        train, test = open_dataset(whole, root)
        return train.only(classes.split()), test.only(classes.split())
    advice = f"Put it in a folder named {data}, and give that folder's parent as --root."
    if (download := DOWNLOADS[data]) is None:
        raise MissingDataError(f"{data} has to be fetched by hand. {advice}")
    try:
        return download()
    except Exception as error:  # torchvision and the hub's client each have many kinds.
        raise MissingDataError(f"Cannot download {data}. {advice}") from error


def open_splits(path: Path) -> Splits:
    """Read `train` and `test` in a folder, or CORe50's sessions, or else split one SOURCE."""
    if (path / "s1" / "o1").is_dir():
        return _read_core50(path)
    train, tests = _find(path, "train"), [_find(path, name) for name in TEST_NAMES]
    if train and any(tests):
        # ImageNet's test images, like those of many contests, come without labels.
        labeled = (source for each in tests if each and (source := open_source(each)).classes)
        if test := next(labeled, None):
            return open_source(train), test
        raise InputError(f"The test images in {path} have no labels. Sort them into class folders.")
    return open_source(train if train and train.is_file() else path).train_and_test()


def _find(folder: Path, name: str) -> Path | None:
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    files = [
        each for each in entries if each.stem.lower() == name and each.suffix.lower() in SPLIT_FILES
    ]
    if len(files) > 1:
        raise InputError(f"{folder} has both {files[0].name} and {files[1].name}. Keep one.")
    # A folder beside a CSV of the same name holds that CSV's images.
    return next(iter(files + [each for each in entries if each.name.lower() == name]), None)


def _read_core50(folder: Path) -> Splits:
    """Its layout is session/object/frame, and each of the 50 objects is a class."""
    train: list[Item] = []
    test: list[Item] = []
    for session in sorted(folder.iterdir()):
        if re.fullmatch(r"s\d+", session.name):
            (test if session.name in CORE50_TEST_SESSIONS else train).extend(open_source(session))
    return Source.of(train), Source.of(test)


def _torchvision(kind: Any, *splits: dict[str, Any]) -> Splits:
    """The splits are the training set, the test set, and any more to train on."""
    cache = platformdirs.user_cache_path("dualnet") / "data"
    train, test, *more = (_as_source(kind(cache, download=True, **split)) for split in splits)
    return _join([train, *more]), test


def _as_source(dataset: Any) -> Source:
    def read(position: int) -> bytes:
        file = io.BytesIO()
        dataset[position][0].save(file, "BMP")
        return file.getvalue()

    # torchvision's classes do not agree on where they keep their labels.
    numbers = next(
        vars(dataset)[key] for key in ("targets", "labels", "_labels") if key in vars(dataset)
    )
    names = getattr(dataset, "classes", range(10))
    return Source.of(
        [
            Item(f"{type(dataset).__name__}, image {row}", str(names[number]), partial(read, row))
            for row, number in enumerate(map(int, numbers))
        ]
    )


def _hub(repository: str) -> Splits:
    names = "train", "validation"
    patterns = [f"data/{name}-*.parquet" for name in names]
    folder = Path(snapshot_download(repository, repo_type="dataset", allow_patterns=patterns))
    train, test = (_join(list(map(open_source, sorted(folder.glob(each))))) for each in patterns)
    return train, test


def _join(shards: list[Source]) -> Source:
    labels = [label for shard in shards for label in shard.labels]
    return Source(labels, lambda: itertools.chain(*shards))


_BY_FLAG = {"train": True}, {"train": False}
_BY_NAME = {"split": "train"}, {"split": "test"}
DOWNLOADS: dict[str, Callable[[], Splits] | None] = {
    "cifar10": partial(_torchvision, datasets.CIFAR10, *_BY_FLAG),
    "cifar100": partial(_torchvision, datasets.CIFAR100, *_BY_FLAG),
    "core50": None,
    "dtd": partial(_torchvision, datasets.DTD, *_BY_NAME, {"split": "val"}),
    "fashion-mnist": partial(_torchvision, datasets.FashionMNIST, *_BY_FLAG),
    "imagenet": None,
    "mini-imagenet": partial(_hub, "timm/mini-imagenet"),
    "mnist": partial(_torchvision, datasets.MNIST, *_BY_FLAG),
    "svhn": partial(_torchvision, datasets.SVHN, *_BY_NAME),
}
STANDARD = sorted([*DOWNLOADS, *SUBSETS])
