"""YOLO: a text file for each image, with a class's number, a centre and a size on each line."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dualnet.errors import InputError
from dualnet.sources.boxes.annotations import AnnotatedImage, Annotation, Tree, numbers, stem_of
from dualnet.sources.files import Files, suffix_of
from dualnet.sources.source import listed
from dualnet.sources.splits import KINDS, kind_of
from dualnet.sources.yaml_file import parse_yaml

NAME = "YOLO"
YAML = ".yaml", ".yml"
FIRST_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*\d+(\.0*)?([ \t]+[-+.\de]+){4}")
CLASS_LIST = re.compile(r"(.*/)?(classes\.txt|[^/]*\.names|_darknet\.labels)")


def root_of(path: Path) -> Path:
    """The data set that a YAML file describes. Its `path` is often that of another machine."""
    config = _config(Tree(files := Files(path.parent), [], files), path.name)
    named = path.parent / str(config.get("path") or "")
    return named if named.is_dir() else path.parent


def read(tree: Tree) -> Iterator[AnnotatedImage]:
    texts = tree.named(".txt")
    with_boxes = {name for name in texts if FIRST_LINE.match(tree.head(name))}
    if not with_boxes:
        return
    home, config = _dataset_config(tree)
    classes = _classes(tree, config)
    splits = _splits(tree, home, config)
    for name in texts:
        image = tree.paired(name)
        if name in with_boxes or image:
            with tree.reading(name, NAME):
                annotations = [
                    _annotation(line, classes, "kpt_shape" in config)
                    for line in tree.lines(name)
                    if line
                ]
            within = [image, *(str(each) for each in Path(image).parents)] if image else []
            its_splits = [split for each in within for split in splits.get(each, ())]
            by_folder = [each for each in name.split("/")[:-1] if kind_of(each)][:1]
            yield AnnotatedImage(name, stem_of(name), annotations, splits=its_splits or by_folder)


def _annotation(line: str, classes: dict[str, str], has_keypoints: bool) -> Annotation:
    values = numbers(line.split())
    if len(values) < 5 or not values[0].is_integer():
        return Annotation(None, None)
    number, values = str(int(values[0])), values[1:5] if has_keypoints else values[1:]
    if classes and number not in classes:
        raise ValueError(f"it has the class {number}, and only {len(classes)} classes are named.")
    score = values.pop() if len(values) % 2 else None  # A detector may add its confidence.
    if len(values) == 4:
        x, y, width, height = values
        box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    else:  # The points of an outline, or of a turned box.
        box = min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    return Annotation(box, classes.get(number, number), score)


def _config(tree: Tree, name: str) -> dict[str, Any]:
    content = parse_yaml(tree.text(name), tree.files.where(name))
    return content if isinstance(content, dict) and "names" in content else {}


def _dataset_config(tree: Tree) -> tuple[str, dict[str, Any]]:
    """The folder and the content of the YAML file that names the classes."""
    names = tree.named(*YAML) or [name for name in tree.files.names if suffix_of(name) in YAML]
    configs = {name: _config(tree, name) for name in names if b"names" in tree.head(name)}
    configs = {name: config for name, config in configs.items() if config}
    if len(configs) > 1:
        raise InputError(f"{listed(configs)} each name classes. Give one of them as the source.")
    return next(((posixpath.dirname(name), it) for name, it in configs.items()), ("", {}))


def _classes(tree: Tree, config: dict[str, Any]) -> dict[str, str]:
    """By number."""
    if not (names := config.get("names")):
        lists = {tuple(tree.lines(it)): it for it in tree.files.names if CLASS_LIST.fullmatch(it)}
        if len(lists) > 1:
            raise InputError(f"{listed(lists.values())} name different classes. Remove the stale.")
        names = next(iter(lists), ())
    if not names or isinstance(names, str):
        tree.warnings.append("No data.yaml or classes.txt names the classes, so they are numbers.")
        return {}
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {str(number): str(name) for number, name in pairs}


def _splits(tree: Tree, home: str, config: dict[str, Any]) -> dict[str, list[str]]:
    """The splits of images, and of folders of images."""
    entries = {split: config[split] for split in KINDS if config.get(split)}
    if not entries:  # Darknet has a list for each split, such as train.txt.
        entries = {stem_of(name): name for name in tree.named(".txt") if stem_of(name) in KINDS}
    known = {*tree.files.names}
    known |= {
        str(each) for it in set(map(posixpath.dirname, known)) for each in Path(it, "x").parents
    }

    def find(written: object) -> str:
        """Upper folders are dropped until the rest exists, as they are often another machine's."""
        parts = posixpath.normpath(str(written).replace("\\", "/")).split("/")
        tails = ("/".join(parts[at:]) for at in range(len(parts)))
        tries = (each for tail in tails for each in (posixpath.join(home, tail), tail))
        return next((each for each in tries if each in known), "")

    splits = defaultdict(list)
    for split, entry in entries.items():
        for place in map(find, entry if isinstance(entry, list) else [entry]):
            for member in map(find, tree.lines(place)) if place.endswith(".txt") else [place]:
                splits[member].append(split)
    return splits
