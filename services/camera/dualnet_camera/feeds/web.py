"""An HTTP camera: snapshots, each fetched when it is due, or else a stream."""

import contextlib
import itertools
import re
import time
from collections.abc import Iterator
from types import SimpleNamespace

import av
import httpx

from dualnet.errors import InputError
from dualnet.images import starts_as_image
from dualnet.images.video import open_video
from dualnet_camera.address import Address
from dualnet_camera.feeds import mjpeg
from dualnet_camera.feeds.feed import Feed, Frame
from dualnet_camera.feeds.still import Still, decoder_of
from dualnet_camera.feeds.stream import (
    ENDED,
    NO_PICTURE,
    OPEN_SECONDS,
    OPTIONS,
    PAUSE_SECONDS,
    READ_SECONDS,
    SILENT,
    TOO_MANY_LOGINS,
    WRONG_LOGIN,
    WRONG_PATH,
    Stream,
)
from dualnet_camera.feeds.transport import CameraTransport
from dualnet_camera.tls import Trust, refusal_in

HEAD_BYTES = 64
REFUSALS = {401: WRONG_LOGIN, 403: WRONG_LOGIN, 404: WRONG_PATH}
REFUSALS |= dict.fromkeys([423, 429], TOO_MANY_LOGINS)
PARTS = re.compile(rb"\s*(--|content-(type|length):)", re.IGNORECASE)
TEXT = re.compile(rb"[^\x00-\x08\x0e-\x1f]*")
ABOUT_LOGIN = re.compile(rb"log ?in|password|unauthori[sz]ed", re.IGNORECASE)


class WebCamera(Stream):
    def __init__(self, address: Address, every: float, trust: Trust | None = None) -> None:
        super().__init__(address, every)
        self._address, self._trust = address, trust or Trust()
        self._is_asked = False
        """It has given a snapshot."""

    def put(self, frame: Frame) -> None:
        if self._is_asked:
            self.lasts = 0
            Feed.put(self, frame)
        else:
            super().put(frame)

    def _read(self) -> str:
        transport = CameraTransport(self._address, self._trust)
        try:
            with httpx.Client(transport=transport, trust_env=False, follow_redirects=True) as http:
                while not (cause := self._fetch(http)):
                    self.wait_until_wanted()
        except httpx.ReadTimeout:
            return SILENT
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            if refusal := refusal_in(error):
                return self._trust.explain(refusal, *transport.endpoint)
            return f"{SILENT} Check the address."
        except InputError as error:
            return f"sends a bad snapshot. {error}"
        return cause

    def _fetch(self, http: httpx.Client) -> str | None:
        """None after a snapshot. Otherwise, why no more frames come."""
        waits = httpx.Timeout(READ_SECONDS, read=READ_SECONDS if self._is_asked else PAUSE_SECONDS)
        with http.stream("GET", f"{self._address}{self._address.rest}", timeout=waits) as reply:
            if not reply.is_success:
                return REFUSALS.get(reply.status_code, f"answers {reply.status_code}.")
            head, rest = b"", reply.iter_bytes()
            while len(head) < HEAD_BYTES and (chunk := next(rest, None)):
                head += chunk
            chunks = itertools.chain([head], rest)
            size = int(reply.headers.get("Content-Length", 0))
            is_jpeg = head.startswith(mjpeg.START)
            if starts_as_image(head) and (not is_jpeg or 0 < size <= mjpeg.MOST_BYTES):
                self._is_asked = True
                self.put(Still(time.monotonic(), decoder_of(_whole(chunks))))
                return None
            if is_jpeg or PARTS.match(head) or "multipart" in reply.headers.get("Content-Type", ""):
                return self._split(chunks)
            if not head.startswith(b"#EXTM3U") and TEXT.fullmatch(head[:HEAD_BYTES]):
                return WRONG_LOGIN if ABOUT_LOGIN.search(head) else NO_PICTURE
            return self._decode(chunks, is_playlist=head.startswith(b"#EXTM3U"))

    def _split(self, chunks: Iterator[bytes]) -> str | None:
        """A snapshot that does not give its length is a stream of one frame."""
        count = 0
        for file in mjpeg.jpegs_in(chunks):
            with contextlib.suppress(InputError):  # The next frame mends it.
                self.put(Still(time.monotonic(), decoder_of(file, is_seldom_used=True)))
                count += 1
                self._is_asked &= count == 1
        if count == 1:
            self._is_asked, self.lasts = True, 0
            return None
        return ENDED if count else "sends no whole picture."

    def _decode(self, chunks: Iterator[bytes], is_playlist: bool) -> str:
        """FFmpeg fetches a playlist's parts by itself, and would not check their certificates."""
        if is_playlist and self._address.is_secure:
            return "serves HLS over https, which cannot be watched. Give its RTSP address."
        source = self._address.with_secrets() if is_playlist else _as_file(chunks)
        options = OPTIONS | {"protocol_whitelist": "http,tcp", "http_proxy": ""}
        waits = (OPEN_SECONDS, PAUSE_SECONDS) if is_playlist else None
        try:
            with open_video(source, options=options, timeout=waits) as container:
                return self._play(container)
        except av.FFmpegError as error:
            return f"cannot be read: {error.strerror}. Check the address."


def _whole(chunks: Iterator[bytes]) -> bytes:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > mjpeg.MOST_BYTES:
            raise InputError("It is too large for an image.")
    return bytes(data)


def _as_file(chunks: Iterator[bytes]) -> SimpleNamespace:
    """A read gives what has come, and does not wait for more."""
    left = b""

    def read(size: int) -> bytes:
        nonlocal left
        left = left or next(chunks, b"")
        part, left = left[:size], left[size:]
        return part

    return SimpleNamespace(read=read)
