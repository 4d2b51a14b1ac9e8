"""Data sets of boxes: COCO, Pascal VOC, YOLO and MegaDetector's results."""

from dualnet.sources.boxes.formats import advice, format_in, format_of_json
from dualnet.sources.boxes.reading import SUFFIXES, BoxSource, format_of_file, read_boxes

__all__ = [
    "SUFFIXES",
    "BoxSource",
    "advice",
    "format_in",
    "format_of_file",
    "format_of_json",
    "read_boxes",
]
