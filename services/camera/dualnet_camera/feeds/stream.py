"""Frames that FFmpeg reads: RTSP, MJPEG and local devices."""

import contextlib
import math
import time
from pathlib import Path

import av
from av.container import InputContainer
from av.error import HTTPForbiddenError, HTTPNotFoundError, HTTPUnauthorizedError

from dualnet.images.video import VideoFrame, open_video
from dualnet_camera.address import Address
from dualnet_camera.feeds.feed import Feed

OPEN_SECONDS, READ_SECONDS = 10, 5
RETRY_SECONDS, LOGIN_RETRY_SECONDS = 1, 30
"""Many cameras lock an account after a few wrong passwords in a row."""
MOST_LAG_SECONDS, WAITED_SECONDS = 0.5, 0.01
WRONG_LOGIN = "refuses the user name or the password."
WRONG_PATH = "has no stream at that path."
SILENT = "does not answer."
OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "analyzeduration": "500000",  # In microseconds. Frames pile up meanwhile.
    "http_proxy": "",
    "tls_verify": "0",  # Cameras sign their own certificates.
}


class Stream(Feed):
    silent_seconds = 15  # Nothing can be decoded before a key frame, and those may be rare.

    def __init__(self, source: Address | Path, every: float) -> None:
        super().__init__(every)
        self._source = source

    def run(self) -> None:
        while True:
            cause = self._read()
            self.fail(f"The camera at {self._source} {cause}")
            time.sleep(LOGIN_RETRY_SECONDS if cause == WRONG_LOGIN else RETRY_SECONDS)

    def _read(self) -> str:
        """For as long as frames come. Returns why they have stopped."""
        try:
            with self._open() as container:
                return self._play(container)
        except (HTTPUnauthorizedError, HTTPForbiddenError):
            return WRONG_LOGIN
        except HTTPNotFoundError:
            return WRONG_PATH
        except av.error.ExitError:
            return SILENT
        except av.FFmpegError as error:  # Its own text holds the whole address.
            return f"cannot be read: {error.strerror}. Check the address."

    def _open(self) -> InputContainer:
        if isinstance(self._source, Path):
            return open_video(str(self._source), format="v4l2")
        url, waits = self._source.with_secrets(), (OPEN_SECONDS, READ_SECONDS)
        return open_video(url, options=OPTIONS, timeout=waits)

    def _play(self, container: InputContainer) -> str:
        if not container.streams.video:
            return "sends no picture."
        if (container.duration or 0) > av.time_base:
            return "serves a recording. Download it, and watch the file."
        stream, pace = container.streams.video[0], Pace()
        for packet in container.demux(stream):
            time_base = packet.time_base
            clock = None if packet.dts is None or not time_base else float(packet.dts * time_base)
            if pace.admits(time.monotonic(), clock, packet.is_keyframe):
                with contextlib.suppress(av.InvalidDataError):  # The next key frame mends it.
                    for frame in stream.decode(packet):
                        self.put(VideoFrame(frame, time.monotonic(), stream.sample_aspect_ratio))
            pace.done(time.monotonic())
        return "has ended its stream."


class Pace:
    """Keeps a decoder at the live end of its stream, when packets come faster than it decodes.

    Once behind, it drops packets until it has had to wait for one, and then up to a key frame.
    """

    def __init__(self) -> None:
        self._least_delay, self._done_at, self._admitted_at = math.inf, math.inf, -math.inf
        self._is_behind = self._needs_key = False

    def admits(self, now: float, clock: float | None, is_key: bool) -> bool:
        """`clock` is the packet's time by the camera, which has a start of its own."""
        if clock is None:
            return True
        if now - self._done_at > WAITED_SECONDS:  # So nothing had piled up.
            self._is_behind, self._least_delay = False, math.inf
        self._least_delay = min(self._least_delay, now - clock)
        if now - clock > self._least_delay + MOST_LAG_SECONDS:
            self._is_behind = self._needs_key = True
        if not self._needs_key:
            self._admitted_at = now
            return True
        # While it catches up, an occasional key frame shows that the camera is there.
        if is_key and (not self._is_behind or now - self._admitted_at > READ_SECONDS):
            self._admitted_at, self._needs_key = now, self._is_behind
            return True
        return False

    def done(self, now: float) -> None:
        self._done_at = now
