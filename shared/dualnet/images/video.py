"""From a video's frames to upright pictures."""

import logging
import struct
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.sidedata.sidedata import SideDataContainer, Type
from PIL import Image, ImageOps

from dualnet.errors import InputError
from dualnet.images.hdr import tone_mapped

DEFAULT_RATE = 25
ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
)
"""Python 3.11 gets no PyAV after 18, which refuses a video whose tags are not UTF-8."""

log = logging.getLogger(__name__)


class VideoFrame:
    """Most frames are never looked at, so one becomes a picture only when it is asked to."""

    def __init__(self, frame: av.VideoFrame, at: float, pixel_shape: Fraction | None) -> None:
        self.at = self.until = at
        """In a file, a frame lasts until the next."""
        self._frame, self._pixel_shape = frame, pixel_shape or 1

    def image(self, pixel_range: object = None) -> Image.Image:
        """As a player shows it. A video knows its own black and white, and needs no range."""
        frame = self._frame
        width = max(1, round(frame.width * self._pixel_shape))
        # More threads would cost more in all, and hang any child that this process forks.
        image = Image.fromarray(frame.to_ndarray(format="rgb24", width=width, threads=1))
        image = tone_mapped(image, frame.color_trc)
        image = ImageOps.flip(image) if _is_mirrored(frame) else image
        return image.rotate(frame.rotation, expand=True) if frame.rotation else image


def _is_mirrored(frame: av.VideoFrame) -> bool:
    # `frame.side_data` would make a cycle, which holds the pixels until a full collection.
    side_data = SideDataContainer(frame)  # type: ignore[call-arg]
    if (matrix := side_data.get(Type.DISPLAYMATRIX)) is None:
        return False
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    return bool(a * d < b * c)


def open_video(address: Any, **options: Any) -> InputContainer:
    container: InputContainer = av.open(address, "r", **options | ANY_TAGS)
    return container


def read_video(path: Path) -> Iterator[VideoFrame]:
    """Every frame, with its seconds from the first.

    A recorder that drops repeated frames drops those at the end too. So the last frame lasts as
    long as any other did.
    """
    last, longest = None, 0.0
    for frame in _timed(path):
        if last:
            last.until, longest = frame.at, max(longest, frame.at - last.at)
            yield last
        last = frame
    if not last:
        raise InputError(f"{path} has no frame that can be decoded.")
    last.until = max(last.until, last.at + longest)
    yield last


def _timed(path: Path) -> Iterator[VideoFrame]:
    at, before = 0.0, None
    try:
        # As a whole path, a name with a colon is not taken for an address.
        with open_video(str(path.absolute())) as container:
            if not isinstance(stream := container.streams.best("video"), av.VideoStream):
                raise InputError(f"{path} has no video.")
            step = 1 / float(stream.guessed_rate or DEFAULT_RATE)
            for frame in _decoded(stream, container.demux(stream), path):
                if before is not None:
                    # A raw stream has no times, and joined recordings start theirs again.
                    gap = (frame.time or 0) - before
                    at += gap if gap > 0 else step
                before = frame.time or 0
                timed = VideoFrame(frame, round(at, 6), stream.sample_aspect_ratio)
                timed.until += float(frame.duration * (frame.time_base or 0))
                yield timed
    except av.FFmpegError as error:
        raise InputError(f"Cannot read {path} as a video: {error.strerror}.") from error


def _decoded(stream: av.VideoStream, packets: Iterable[Any], path: Path) -> Iterator[av.VideoFrame]:
    """A recording that was cut from a stream starts and ends with parts of frames."""
    damaged = 0
    for packet in packets:
        try:
            yield from stream.decode(packet)
        except av.InvalidDataError:
            damaged += 1
    if damaged:
        log.warning("Passed over %d damaged frames of %s.", damaged, path)
