"""COCO's JSON, in which a box is left, top, width and height, in pixels."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from dualnet.sources.boxes.annotations import (
    AnnotatedImage,
    Annotation,
    Tree,
    declared_size,
    from_corner_and_size,
)
from dualnet.sources.splits import split_of_table

NAME = "COCO"


def is_document(content: Mapping[str, Any]) -> bool:
    """A file of captions has no categories."""
    return all(isinstance(content.get(key), list) for key in ("images", "categories"))


def read(tree: Tree) -> Iterator[AnnotatedImage]:
    for name, document in tree.documents.items():
        if is_document(document):
            with tree.reading(name, NAME):
                yield from _images(tree, name, document)


def _images(tree: Tree, name: str, document: dict[str, Any]) -> Iterator[AnnotatedImage]:
    categories = {str(each["id"]): str(each["name"]) for each in document["categories"]}
    by_image, crowds = defaultdict(list), 0
    for record in document.get("annotations") or ():
        if record.get("iscrowd") in (1, "1"):
            crowds += 1
            continue
        if (category := record.get("category_id")) is not None and str(category) not in categories:
            raise ValueError(f"no category has the id {category}.")
        score = None if record.get("score") is None else float(record["score"])
        box = from_corner_and_size(record.get("bbox"))
        annotation = Annotation(box, categories.get(str(category)), score, record=record)
        by_image[str(record["image_id"])].append(annotation)
    ids = {str(each["id"]) for each in document["images"]}
    if len(ids) < len(document["images"]):
        raise ValueError("two images have the same id.")
    if lost := sorted(by_image.keys() - ids):
        raise ValueError(f"no image has the id {lost[0]}.")
    if crowds:
        tree.warnings.append(f"Left out {crowds} boxes around crowds (iscrowd).")
    split = split_of_table(name)
    for record in document["images"]:
        yield AnnotatedImage(
            name,
            str(record["file_name"]),
            by_image[str(record["id"])],
            in_pixels=True,
            size=declared_size(record.get("width"), record.get("height")),
            splits=[split] if split else (),
            record=record,
            document=document,
        )
