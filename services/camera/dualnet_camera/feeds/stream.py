"""A camera that sends its frames unasked, and how FFmpeg's decoder keeps up with it."""

import contextlib
import math
import time
from pathlib import Path

import av
from av.container import InputContainer
from av.error import HTTPForbiddenError, HTTPNotFoundError, HTTPUnauthorizedError

from dualnet.images.video import VideoFrame, open_video
from dualnet_camera.address import Address
from dualnet_camera.feeds.feed import Feed, Frame

OPEN_SECONDS, READ_SECONDS, PAUSE_SECONDS = 10, 5, 30
"""A camera that sends only when something changes may pause. It is then asked anew."""
STEADY_FRAMES, STEADY_GAP_SECONDS, PAUSE_MEMORY_SECONDS = 10, 2, 600
RETRY_SECONDS, LOGIN_RETRY_SECONDS = 1, 30
"""Many cameras lock an account after a few wrong passwords in a row."""
MOST_LAG_SECONDS, WAITED_SECONDS = 0.5, 0.01
WRONG_LOGIN = "refuses the user name or the password."
TOO_MANY_LOGINS = "refuses more logins for now."
NO_PICTURE = "answers with text, and no picture. Check the address, the user name and the password."
WRONG_PATH = "has no stream at that path."
SILENT = "does not answer."
ENDED = "has ended its stream."
OPTIONS = {"analyzeduration": "500000"}  # In microseconds. Frames pile up meanwhile.


class Stream(Feed):
    """By itself, it reads a local device."""

    silent_seconds = 15  # Nothing can be decoded before a key frame, and those may be rare.

    def __init__(self, source: Address | Path, every: float) -> None:
        super().__init__(every)
        self._source, self.silence = source, f"The camera at {source} sends no picture."
        self._in_a_row, self._paused_at = 0, -math.inf

    def run(self) -> None:
        while True:
            if (cause := self._read()) == SILENT and time.monotonic() < self._stands_until:
                continue
            self.fail(f"The camera at {self._source} {cause}")
            may_lock = cause in (WRONG_LOGIN, TOO_MANY_LOGINS, NO_PICTURE)
            time.sleep(LOGIN_RETRY_SECONDS if may_lock else RETRY_SECONDS)

    def put(self, frame: Frame) -> None:
        """Silence means a fault if frames have come steadily, and otherwise no change."""
        gap = frame.at - self.standing.at if self.standing else 0
        self._in_a_row = self._in_a_row + 1 if gap < STEADY_GAP_SECONDS else 0
        if gap > READ_SECONDS:
            self._paused_at = frame.at
        has_paused = frame.at - self._paused_at < PAUSE_MEMORY_SECONDS
        is_steady = self._in_a_row >= STEADY_FRAMES and not has_paused
        self.lasts = READ_SECONDS if is_steady else PAUSE_SECONDS + OPEN_SECONDS
        super().put(frame)

    @property
    def _stands_until(self) -> float:
        return self.standing.at + self.lasts if self.standing else 0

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
        return open_video(str(self._source), format="v4l2")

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
            else:
                self.standing = None
            pace.done(time.monotonic())
        return ENDED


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
