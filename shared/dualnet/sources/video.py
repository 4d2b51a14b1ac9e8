"""A video as a data set: those of its frames that differ from one another."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from dualnet.errors import InputError
from dualnet.images import encode
from dualnet.images.frames import VARIED, Thumbnail, cut
from dualnet.names import normalize_name
from dualnet.regions import LARGEST_INSPECTED_SIDE, WHOLE
from dualnet.sources.labels import as_one
from dualnet.sources.source import Hints, Item, Source

SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".mpg", ".mpeg"),
    *(".ts", ".mts", ".m2ts", ".3gp", ".ogv", ".mjpg", ".mjpeg", ".3g2", ".f4v", ".m2v"),
    *(".h264", ".h265", ".264", ".265", ".avc", ".hevc", ".dav", ".asf", ".mxf", ".vob", ".y4m"),
)
MOST_FRAMES = 300
FIRST_GAP_SECONDS = 0.2


class _Chosen(NamedTuple):
    at: float
    coarse: Any
    image: bytes


def read_frames(path: Path, hints: Hints | None = None) -> Source:
    """A long video gives no more frames than a short one, but spread over all its length."""
    from dualnet.images.video import read_video  # Loading FFmpeg would slow every command.

    hints = hints or Hints()
    if hints._replace(label=None, region=None, unlabeled=False, multi_label=False) != Hints():
        raise InputError(f"{path} is a video. It takes only --label and --region.")
    chosen: list[_Chosen] = []
    gap, due = FIRST_GAP_SECONDS, 0.0
    for frame in read_video(path):
        if frame.at < due and frame.until - frame.at < 2 * gap:
            continue
        due = frame.at + gap * 0.99  # Times are rounded.
        image = cut(frame.image(), hints.region or WHOLE, LARGEST_INSPECTED_SIDE // 2)
        if (thumbnail := Thumbnail(image)).distance([each.coarse for each in chosen]) > VARIED:
            chosen.append(_Chosen(frame.at, thumbnail.coarse, encode(image)))
        if len(chosen) > MOST_FRAMES:
            chosen, gap = chosen[::2], 2 * gap
    label = as_one([normalize_name(hints.label or "")], hints)
    return Source.of([_item(path, label, each) for each in chosen])


def _item(path: Path, label: str | None, frame: _Chosen) -> Item:
    return Item(
        f"{path} at {frame.at:.2f} s",
        label,
        partial(bytes, frame.image),
        file=f"{path.name}/{frame.at:08.2f}",
        metadata={"source": path.name, "seconds": frame.at},
    )
