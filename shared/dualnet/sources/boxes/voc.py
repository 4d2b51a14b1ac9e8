"""Pascal VOC: an XML file for each image, in which a box is its two corners, in pixels."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from xml.etree import ElementTree

from dualnet.images import SUFFIXES
from dualnet.sources.boxes.annotations import (
    AnnotatedImage,
    Annotation,
    Tree,
    declared_size,
    numbers,
    stem_of,
)
from dualnet.sources.files import suffix_of
from dualnet.sources.splits import kind_of

NAME = "Pascal VOC"
ROOT = re.compile(rb"<annotation[\s>]")
SPLIT_LIST = re.compile(r"(.*/|)ImageSets/Main/[^/]+\.txt", re.IGNORECASE)
CORNERS = "xmin", "ymin", "xmax", "ymax"


def read(tree: Tree) -> Iterator[AnnotatedImage]:
    names = [name for name in tree.named(".xml") if ROOT.search(tree.head(name))]
    listed = _listed_splits(tree) if names else {}
    for name in names:
        with tree.reading(name, "XML"):
            root = ElementTree.fromstring(tree.files.read(name))
        # A person's `part`, such as a hand, has a name and a box too, one level further down.
        annotations = list(map(_annotation, root.findall("object")))
        top = re.split(r"(?i)annotations/", name)[0]
        yield AnnotatedImage(
            name,
            (root.findtext("filename") or "").strip() or stem_of(name),
            annotations,
            in_pixels=True,
            size=declared_size(root.findtext("size/width"), root.findtext("size/height")),
            splits=listed.get((top, stem_of(name)))
            or [each for each in name.split("/")[:-1] if kind_of(each)][:1],
        )


def _annotation(element: ElementTree.Element) -> Annotation:
    corners = numbers(element.findtext(f"bndbox/{each}") for each in CORNERS)
    box = (corners[0], corners[1], corners[2], corners[3]) if corners else None
    return Annotation(box, (element.findtext("name") or "").strip() or None)


def _listed_splits(tree: Tree) -> dict[tuple[str, str], list[str]]:
    """By the data set's folder and the image's stem. An image is in `train` and `trainval` both."""
    splits = defaultdict(list)
    for name in tree.files.names if len(tree.names) > 1 else ():
        if match := SPLIT_LIST.fullmatch(name):
            lines = tree.lines(name)
            if not all(re.search(r"\s(-1|0|1)$", line) for line in lines):  # Or it is of one class.
                for line in lines:
                    stem = stem_of(line) if suffix_of(line) in SUFFIXES else line
                    splits[match[1], posixpath.basename(stem)].append(stem_of(name))
    return splits
