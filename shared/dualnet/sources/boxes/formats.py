"""Tells which format of boxes a source has."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator

from dualnet.errors import InputError
from dualnet.sources.boxes import coco, megadetector, voc, yolo
from dualnet.sources.boxes.annotations import AnnotatedImage, Tree
from dualnet.sources.files import Files, suffix_of

FORMATS: dict[str, Callable[[Tree], Iterator[AnnotatedImage]]] = {
    voc.NAME: voc.read,
    yolo.NAME: yolo.read,
    coco.NAME: coco.read,
    megadetector.NAME: megadetector.read,
}
"""Where a folder has several, the first counts. The last two can be given as the source."""
PEEKED_FILES = 100


def format_in(files: Files, names: list[str] | None = None) -> str | None:
    """It looks at the first files of each suffix, as there may be a note for every image."""
    seen, some = Counter[str](), []
    for name in files.names if names is None else names:
        seen[suffix := suffix_of(name)] += 1
        some += [name] * (seen[suffix] <= PEEKED_FILES)
    tree = Tree(files, some, files)
    for format, read in FORMATS.items():
        with contextlib.suppress(InputError, OSError):
            if any(each.annotations for each in read(tree)):
                return format
    return None


def format_of_json(content: object) -> str | None:
    if not isinstance(content, dict):
        return None
    if megadetector.is_document(content):
        return megadetector.NAME
    is_coco = all(isinstance(content.get(key), list) for key in ("images", "annotations"))
    return coco.NAME if is_coco else None


def advice(where: object, format: str) -> str:
    return f"{where} has boxes in {format}'s format. To take each box as an image, pass --boxes."
