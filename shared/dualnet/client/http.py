"""The client's HTTP: its key, its retries, and its errors."""

import contextlib
import time
from typing import IO, Any

import httpx

from dualnet.errors import InputError, ServiceError, UnavailableError

RECONNECT_SECONDS = 1
NEVER_BY_PROXY = dict.fromkeys(["all://127.0.0.1", "all://localhost", "all://[::1]"])


class Connection:
    def __init__(self, url: str, api_key: str | None, patience: float) -> None:
        self.url = url if "://" in url else f"http://{url}"
        self._patience = patience
        self._has_answered = False
        key = (api_key or "").strip()
        if not key.isprintable():  # httpx would quote the key in its refusal.
            raise InputError("The API key holds a control character.")
        headers = {b"Authorization": f"Bearer {key}".encode()} if key else {}
        try:
            self._http = httpx.Client(
                base_url=self.url, headers=headers, timeout=patience, mounts=NEVER_BY_PROXY
            )
        except httpx.InvalidURL as error:
            raise InputError(f"{url} is not a URL: {error}") from error

    def close(self) -> None:
        self._http.close()

    def call(
        self, method: str, path: str, body: Any = None, also_if: str = "", **query: Any
    ) -> Any:
        """The JSON of a success, or of a refusal that has the field `also_if`."""
        reply, _ = self._send(method, path, body, query)
        return _content(reply, also_if)

    def remove(self, method: str, path: str, body: Any = None, **query: Any) -> int:
        """For a change after which its path is gone. Returns the samples that it changed.

        When a repeat finds the path gone, the attempt whose answer was lost has done the work.
        """
        reply, is_repeat = self._send(method, path, body, query)
        return 0 if is_repeat and reply.status_code == 404 else int(_content(reply)["changed"])

    def download(self, method: str, path: str, file: IO[bytes]) -> None:
        with contextlib.closing(self._send(method, path, None, {}, stream=True)[0]) as reply:
            try:
                if not reply.is_success:
                    reply.read()
                    _content(reply)
                file.writelines(reply.iter_bytes())
            except httpx.TransportError as error:
                raise UnavailableError(f"The download broke off ({error}). Try again.") from error

    def _send(
        self, method: str, path: str, body: Any, query: dict[str, Any], stream: bool = False
    ) -> tuple[httpx.Response, bool]:
        """The reply, and whether it is to a repeat."""
        given = {name: value for name, value in query.items() if value is not None}
        request = self._http.build_request(method, path, json=body, params=given)
        deadline, is_repeat = time.monotonic() + self._patience, False
        while True:
            try:
                reply = self._http.send(request, stream=stream)
            except httpx.TransportError as error:
                if not self._has_answered or time.monotonic() > deadline:
                    raise UnavailableError(
                        f"No answer from {self.url} ({error}). Start the service with "
                        "`dualnet up`, or name another with --url."
                    ) from error
                pause = RECONNECT_SECONDS
            else:
                self._has_answered = True
                if not stream:
                    # httpx's own stream refers back to the reply, and that cycle holds each upload.
                    reply.stream = httpx.ByteStream(reply.content)
                asked = reply.headers.get("Retry-After", "")
                if not asked.isdigit() or time.monotonic() > deadline:
                    return reply, is_repeat
                reply.close()
                pause = int(asked)
            time.sleep(pause)
            is_repeat = True


def _content(reply: httpx.Response, also_if: str = "") -> Any:
    try:
        content = reply.json()
    except ValueError as error:
        detail = f"{reply.url} answered {reply.status_code}, and not as dualnet does."
        raise ServiceError(detail, reply.status_code) from error
    if reply.is_success or also_if in content:
        return content
    raise ServiceError(str(content.get("detail", content)), reply.status_code)
