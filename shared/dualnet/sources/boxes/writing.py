"""Writes a source's boxes back with our classes, in COCO's format or MegaDetector's."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from dualnet.schemas import Prediction, Ranked
from dualnet.schemas.cameras import Box
from dualnet.sources.boxes import coco, megadetector
from dualnet.sources.boxes.annotations import AnnotatedImage
from dualnet.sources.boxes.geometry import Header
from dualnet.sources.boxes.reading import BoxSource, Taken

Answers = Mapping[str, Prediction]
"""By the name of the box's item."""
Record = dict[str, Any]

MEGADETECTOR_VERSION = "1.4"
ANY_OBJECT = "object"
DIGITS = 4


def as_coco(source: BoxSource, answers: Answers) -> Record:
    """Each annotation is an answer. COCO's own ids stay, so that its tools can compare the two."""
    images = [each for each in source.images if each.file]
    is_coco = source.format == coco.NAME
    keeps_ids = is_coco and len({each.origin for each in images}) == 1
    document = images[0].document if keeps_ids else {}
    categories = list(document.get("categories", ()))
    ids = {str(each["name"]): each["id"] for each in categories}
    added = _numbered(_classes(answers), ids)
    categories += ({"id": id, "name": name} for name, id in added.items())
    ids |= added

    records, annotations, answered = [], list[Record](), _by_image(source, answers)
    for number, image in enumerate(images, 1):
        try:
            width, height = _size(source, image)
        except OSError:  # Its boxes have no answers either.
            continue
        own = {"file_name": image.written if keeps_ids else image.file}
        record = {**(image.record if is_coco else {}), **own, "width": width, "height": height}
        records.append(record := record if keeps_ids else record | {"id": number})
        for taken, answer in answered[id(image)]:
            about = _coco_box(taken, is_coco, width, height) | {"image_id": record["id"]}
            annotations += (
                about | {"category_id": ids[each.label], "score": _rounded(each)} | _doubts(answer)
                for each in _given(answer)
            )
    if not keeps_ids or len({it.get("id") for it in annotations} - {None}) < len(annotations):
        annotations = [each | {"id": number} for number, each in enumerate(annotations, 1)]
    parts = {"images": records, "annotations": annotations, "categories": categories}
    return {"info": {"description": _classifier(answers)}, "licenses": [], **document, **parts}


def as_megadetector(source: BoxSource, answers: Answers) -> Record:
    """The answers become `classifications`. All else in MegaDetector's own file stays."""
    is_own = source.format == megadetector.NAME
    document = source.images[0].document if is_own else {}
    names = dict(document.get("classification_categories") or {})
    ids = {name: id for id, name in names.items()}
    added = {name: str(id) for name, id in _numbered(_classes(answers), ids).items()}
    ids |= added
    kinds = _numbered({each.annotation.category or ANY_OBJECT for each in source.taken}, {})

    def classified(answer: Prediction) -> Record:
        ranked = answer.top if answer.tags is None else answer.tags
        return {"classifications": [[ids[it.label], _rounded(it)] for it in ranked]} | _doubts(
            answer
        )

    def detection(taken: Taken) -> Record:
        score = 1.0 if taken.annotation.score is None else taken.annotation.score
        kind = str(kinds[taken.annotation.category or ANY_OBJECT])
        return {"category": kind, "conf": score, "bbox": _corner_and_size(taken.box, 1, 1, 6)}

    images, answered = [], _by_image(source, answers)
    for image in source.images:
        if is_own:
            ours = {id(it.annotation): classified(answer) for it, answer in answered[id(image)]}
            found = [{**each.record, **ours.get(id(each), {})} for each in image.annotations]
            images.append({**image.record, "detections": found} if found else dict(image.record))
        elif image.file:
            found = [detection(it) | classified(answer) for it, answer in answered[id(image)]]
            images.append({"file": image.file, "detections": found})

    info = {"format_version": MEGADETECTOR_VERSION, **(document.get("info") or {})}
    info.pop("classifier_metadata", None)
    new_names = {id: name for name, id in added.items()}
    usual = megadetector.CATEGORIES if is_own else {str(id): name for name, id in kinds.items()}
    written = {"detection_categories": usual, **document, "images": images}
    written |= {"info": info | {"classifier": _classifier(answers)}}
    if descriptions := written.get(key := "classification_category_descriptions"):
        written[key] = {**descriptions, **new_names}  # The format wants one for every class.
    return written | {"classification_categories": names | new_names}


def _by_image(source: BoxSource, answers: Answers) -> Mapping[int, list[tuple[Taken, Prediction]]]:
    answered = defaultdict(list)
    for each in source.taken:
        if each.name in answers:
            answered[id(each.image)].append((each, answers[each.name]))
    return answered


def _size(source: BoxSource, image: AnnotatedImage) -> tuple[int, int]:
    """COCO's own boxes are in the pixels that its tool saw. Any other is of the upright image."""
    if source.format == coco.NAME and image.size:
        return round(image.size[0]), round(image.size[1])
    return image.upright or Header.of(source.files, str(image.file)).upright


def _coco_box(taken: Taken, is_coco: bool, width: int, height: int) -> Record:
    own = taken.annotation
    bbox = own.record["bbox"] if is_coco else _corner_and_size(taken.box, width, height, 2)
    record = {"bbox": bbox, "area": round(float(bbox[2]) * float(bbox[3]), 2), "iscrowd": 0}
    detector = {} if own.score is None else {"detector_score": own.score}
    return record | detector | dict(own.record if is_coco else {})


def _corner_and_size(box: Box, width: int, height: int, digits: int) -> list[float]:
    left, top, right, bottom = box
    sides = left * width, top * height, (right - left) * width, (bottom - top) * height
    return [round(each, digits) for each in sides]


def _given(answer: Prediction) -> list[Ranked]:
    return answer.top[:1] if answer.tags is None else answer.tags


def _doubts(answer: Prediction) -> Record:
    return answer.model_dump(include={"unknown", "accepted"})


def _rounded(ranked: Ranked) -> float:
    return round(ranked.probability, DIGITS)


def _classes(answers: Answers) -> set[str]:
    return {each.label for answer in answers.values() for each in answer.top}


def _numbered(names: Iterable[str], known: Mapping[str, Any]) -> dict[str, int]:
    """New ids, for the names that have none."""
    last = max((int(id) for id in known.values() if str(id).isdecimal()), default=0)
    return dict(zip(sorted(set(names) - known.keys()), itertools.count(last + 1), strict=False))


def _classifier(answers: Answers) -> str:
    return " ".join(["dualnet", *sorted({each.model_version for each in answers.values()})])
