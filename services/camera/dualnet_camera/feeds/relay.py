"""Stands between FFmpeg and an RTSP camera, for what FFmpeg lacks: pins and SHA-2 digests."""

import asyncio
import itertools
import re
import secrets
import socket
import ssl
import threading

from dualnet.runtime.ports import LOOPBACK
from dualnet_camera.address import Address
from dualnet_camera.feeds.login import Challenge, Login, challenges_in, hash_of
from dualnet_camera.feeds.stream import OPEN_SECONDS

MOST_HEADERS = 100
MEDIA = b"$"
"""A packet of video starts with this, and a request or a reply with a letter."""


class Relay:
    """It serves one player, which must give `agent` as its name, and ends when that hangs up."""

    def __init__(self, camera: Address, context: ssl.SSLContext | None) -> None:
        self._camera, self._context = camera, context
        self._login = None if camera.user is None else Login(camera.user, camera.password)
        self.agent = f"dualnet/{secrets.token_hex(16)}"
        self.error: OSError | None = None
        """Why the camera could not be reached."""
        self._listener = socket.create_server((LOOPBACK, 0))
        self._own = f"rtsp://{LOOPBACK}:{self._listener.getsockname()[1]}"
        self.url = self._own + camera.rest
        self._unanswered: bytes | None = None
        self._listener.setblocking(False)
        threading.Thread(target=asyncio.run, args=[self._serve()], daemon=True).start()

    async def _serve(self) -> None:
        writers = []
        try:
            async with asyncio.timeout(OPEN_SECONDS):
                with self._listener:
                    player, _ = await asyncio.get_running_loop().sock_accept(self._listener)
                from_player, to_player = await asyncio.open_connection(sock=player)
                writers.append(to_player)
                if self.agent.encode() not in (first := await _message(from_player)):
                    return
                from_camera, to_camera = await asyncio.open_connection(
                    *self._camera.endpoint, ssl=self._context
                )
                writers.append(to_camera)
            async with asyncio.TaskGroup() as both:
                both.create_task(self._ask(first, from_player, to_camera))
                both.create_task(self._answer(from_camera, to_player, to_camera))
        except OSError as error:
            self.error = error
        except (ExceptionGroup, EOFError, asyncio.LimitOverrunError):
            pass  # One side has hung up, or speaks no RTSP. The player tells of it.
        finally:
            for each in writers:
                each.close()

    async def _ask(
        self, message: bytes, player: asyncio.StreamReader, camera: asyncio.StreamWriter
    ) -> None:
        while True:
            if not message.startswith((MEDIA, b"RTSP/")):
                self._unanswered = message.replace(
                    self._own.encode(), f"{self._camera}".encode(), 1
                )
                message = self._signed(self._unanswered)
            camera.write(message)
            message = await _message(player)

    async def _answer(
        self, camera: asyncio.StreamReader, player: asyncio.StreamWriter, back: asyncio.StreamWriter
    ) -> None:
        while True:
            message = await _message(camera)
            if not message.startswith(b"RTSP/1.0 401"):
                player.write(message)
            elif self._unanswered and self._take(message):
                back.write(self._signed(self._unanswered))
                self._unanswered = None
            else:  # Given a challenge, the player would try the wrong password again.
                player.write(re.sub(rb"(?im)^WWW-Authenticate:.*\n", b"", message))
            await player.drain()

    def _take(self, refusal: bytes) -> bool:
        return self._login is not None and self._login.take(_offers_in(refusal))

    def _signed(self, request: bytes) -> bytes:
        method, uri, _ = request.decode(errors="replace").split(" ", 2)
        if not (header := self._login and self._login.header(method, uri)):
            return request
        return request.replace(b"\r\n\r\n", f"\r\nAuthorization: {header}\r\n\r\n".encode(), 1)


def is_needed(camera: Address) -> bool:
    """It asks with no password, as cameras count failed logins."""
    if camera.is_secure or camera.user is None:
        return camera.is_secure
    request = (
        f"DESCRIBE {camera}{camera.rest} RTSP/1.0\r\nCSeq: 1\r\nAccept: application/sdp\r\n\r\n"
    )
    with socket.create_connection(camera.endpoint, OPEN_SECONDS) as connection:
        connection.sendall(request.encode())
        with connection.makefile("rb") as reply:
            lines = itertools.islice(reply, MOST_HEADERS)
            head = b"".join(itertools.takewhile(lambda line: line not in (b"\r\n", b"\n"), lines))
    return any(hash_of(each) not in (None, "md5") for each in _offers_in(head))


def _offers_in(reply: bytes) -> list[Challenge]:
    return challenges_in(re.findall(r"(?im)^WWW-Authenticate:(.*)", reply.decode(errors="replace")))


async def _message(reader: asyncio.StreamReader) -> bytes:
    head = await reader.readexactly(4)
    if head.startswith(MEDIA):
        return head + await reader.readexactly(int.from_bytes(head[2:]))
    head += await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"(?im)^Content-Length:\s*(\d+)", head)
    return head + await reader.readexactly(int(length[1]) if length else 0)
