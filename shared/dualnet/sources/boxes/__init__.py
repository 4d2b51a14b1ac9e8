"""Data sets of boxes: COCO, Pascal VOC, YOLO and MegaDetector's results."""

from dualnet.sources.boxes.formats import FORMATS, advice, format_in, format_of_json
from dualnet.sources.boxes.reading import SUFFIXES, BoxSource, format_of_file, read_boxes
from dualnet.sources.boxes.writing import as_coco, as_megadetector

__all__ = [
    "FORMATS",
    "SUFFIXES",
    "BoxSource",
    "advice",
    "as_coco",
    "as_megadetector",
    "format_in",
    "format_of_file",
    "format_of_json",
    "read_boxes",
]
