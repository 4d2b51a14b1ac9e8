"""A camera's regions, from the boxes that were drawn on one of its frames."""

import itertools
import logging
from pathlib import Path

from dualnet.errors import InputError
from dualnet.schemas.cameras import Box
from dualnet.sources import Hints, open_source

MOST_BOXES = 500

log = logging.getLogger(__name__)


def boxes_in(path: Path) -> list[Box]:
    """The file that taught the model may hold several frames, each with the same boxes."""
    try:
        source = open_source(path, Hints(boxes=True, unlabeled=True))
    except InputError as error:
        advice = "Keep the frame beside the file, as the labelling tool exports it."
        cause = str(error).replace("Name their folder with --images.", advice)
        raise InputError(cause) from error
    if source.skipped:  # A count would silently be short.
        raise InputError(f"Cannot use all the boxes of {path}. {source.skipped[0]}")
    for warning in source.warnings:
        log.warning("%s", warning)
    first, *others = (
        [each.box for each in items if each.box]
        for _, items in itertools.groupby(source, lambda item: item.file)
    )
    if len(first) > MOST_BOXES:
        raise InputError(f"A camera takes {MOST_BOXES} boxes, and {path} has {len(first)}.")
    if not all(_are_alike(first, each) for each in others):
        raise InputError(f"The frames in {path} have different boxes. Give the boxes of one frame.")
    return first


def _are_alike(some: list[Box], others: list[Box]) -> bool:
    centres = [((left + right) / 2, (top + bottom) / 2) for left, top, right, bottom in others]
    return len(some) == len(others) and all(
        any(left < x < right and top < y < bottom for x, y in centres)
        for left, top, right, bottom in some
    )
