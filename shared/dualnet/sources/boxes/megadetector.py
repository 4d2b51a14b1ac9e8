"""MegaDetector's results, in which a box is left, top, width and height, as shares."""

from collections.abc import Iterator, Mapping
from typing import Any

from dualnet.sources.boxes.annotations import (
    AnnotatedImage,
    Annotation,
    Tree,
    from_corner_and_size,
)

NAME = "MegaDetector"
CATEGORIES = {"1": "animal", "2": "person", "3": "vehicle"}
"""Those of a file that names none."""
ANY_ANIMAL = "animal"
USUAL_THRESHOLD = 0.2


def is_document(content: Mapping[str, Any]) -> bool:
    images = content.get("images")
    first = images[0] if isinstance(images, list) and images else None
    return "detection_categories" in content or (isinstance(first, dict) and "detections" in first)


def threshold_of(document: Mapping[str, Any]) -> float:
    """The file keeps detections down to a confidence of 0.005, and most of those are nothing."""
    detector = (document.get("info") or {}).get("detector_metadata") or {}
    return float(detector.get("typical_detection_threshold", USUAL_THRESHOLD))


def read(tree: Tree) -> Iterator[AnnotatedImage]:
    for name, document in tree.documents.items():
        if is_document(document):
            with tree.reading(name, f"{NAME} output"):
                yield from (_image(name, record, document) for record in document["images"])


def _image(name: str, record: dict[str, Any], document: dict[str, Any]) -> AnnotatedImage:
    annotations = [_annotation(each, document) for each in record.get("detections") or ()]
    trouble = record.get("failure") and f"{NAME} failed on it: {record['failure']}"
    if any("frame_number" in each.record for each in annotations):
        trouble = "Its boxes are on a video's frames, and only those on images are read."
    return AnnotatedImage(
        name, str(record["file"]), annotations, trouble=trouble, record=record, document=document
    )


def _annotation(record: dict[str, Any], document: dict[str, Any]) -> Annotation:
    best = max(record.get("classifications") or (), key=lambda pair: pair[1], default=None)
    return Annotation(
        from_corner_and_size(record.get("bbox")),
        str(document.get("detection_categories", CATEGORIES)[str(record["category"])]),
        float(record["conf"]),
        best and str(document["classification_categories"][str(best[0])]),
        record,
    )
