"""The client's HTTP: its key, its retries, and its errors."""

import contextlib
import io
import time
from datetime import datetime
from typing import IO, Any
from urllib.parse import quote

import httpx

from dualnet.errors import InputError, ServiceError, SetupError, UnavailableError
from dualnet.names import checked_project_name
from dualnet.runtime.ports import is_loopback
from dualnet.times import widest, with_zone

RECONNECT_SECONDS = 1
NO_SERVICE = 502, 503, 504
"""What a proxy answers while the service behind it is away."""


class Connection:
    def __init__(
        self, url: str, api_key: str | None, patience: float, project: str | None = None
    ) -> None:
        self.root = self.url = url if "://" in url else f"http://{url}"
        """The whole service's address, and the project's."""
        if project is not None:
            self.url = self.project_url(project)
        self.patience = patience
        self._has_answered = False
        key = (api_key or "").strip()
        if not key.isprintable():  # httpx would quote the key in its refusal.
            raise InputError("The API key holds a control character.")
        headers = {b"Authorization": f"Bearer {key}".encode()} if key else {}
        try:
            # With a transport given, httpx leaves the environment's proxies alone.
            direct = httpx.HTTPTransport() if is_loopback(httpx.URL(self.url).host) else None
            self._http = httpx.Client(
                base_url=self.url, headers=headers, timeout=patience, transport=direct
            )
        except httpx.InvalidURL as error:
            raise InputError(f"{url} is not a URL: {error}") from error
        except (ImportError, ValueError) as error:
            raise SetupError(
                f"Cannot use the proxy that ALL_PROXY, HTTP_PROXY or HTTPS_PROXY names. {error}"
            ) from error

    def project_url(self, name: str) -> str:
        return f"{self.root.rstrip('/')}/projects/{checked_project_name(name)}"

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

    def read(self, path: str) -> bytes:
        self.download("GET", path, file := io.BytesIO())
        return file.getvalue()

    def download(self, method: str, path: str, file: IO[bytes], **query: Any) -> None:
        with contextlib.closing(self._send(method, path, None, query, stream=True)[0]) as reply:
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
        deadline, is_repeat = time.monotonic() + self.patience, False
        while True:
            try:
                reply = self._http.send(request, stream=stream)
            except httpx.TransportError as error:
                if not self._has_answered or time.monotonic() > deadline:
                    raise UnavailableError(
                        f"No answer from {httpx.URL(self.url).copy_with(userinfo=b'')} ({error}). "
                        "Start the service with `dualnet up`, or name another with --url."
                    ) from error
                pause = RECONNECT_SECONDS
            else:
                asked = reply.headers.get("Retry-After", "")
                if reply.status_code not in NO_SERVICE or asked:
                    self._has_answered = True
                elif self._has_answered:
                    asked = str(RECONNECT_SECONDS)
                if not stream:
                    # httpx's own stream refers back to the reply, and that cycle holds each upload.
                    reply.stream = httpx.ByteStream(reply.content)
                if not asked.isdigit() or time.monotonic() > deadline:
                    return reply, is_repeat
                reply.close()
                pause = int(asked)
            time.sleep(pause)
            is_repeat = True


def span(since: datetime | None, until: datetime | None) -> dict[str, Any]:
    ends = {"since": since, "until": until}
    return {name: end and widest(end, name == "until").isoformat() for name, end in ends.items()}


def exact_span(since: datetime | None, until: datetime | None) -> dict[str, Any]:
    """For a change, which must not take an hour too much."""
    return span(since and with_zone(since), until and with_zone(until))


def segment(name: str | int) -> str:
    """URLs drop a segment of one or two dots, and the service drops outer spaces."""
    return quote(f"{name} " if name in (".", "..") else str(name), safe="")


def _content(reply: httpx.Response, also_if: str = "") -> Any:
    try:
        content = reply.json()
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise ServiceError(_about_stranger(reply), reply.status_code)
    if reply.is_success or also_if in content:
        return content
    raise ServiceError(str(content.get("detail") or _about_stranger(reply)), reply.status_code)


def _about_stranger(reply: httpx.Response) -> str:
    cause = "Check the address, and any proxy on the way."
    if reply.status_code in NO_SERVICE:
        cause = "A proxy on the way cannot reach the service. Check that it is running."
    elif reply.status_code == httpx.codes.REQUEST_ENTITY_TOO_LARGE:
        cause = "A proxy on the way finds the request too large. Raise its limit on bodies."
    elif reply.has_redirect_location:
        cause = f"Use the address that it leads to: {reply.headers['location']}"
    status = f"{reply.status_code} {reply.reason_phrase}".strip()
    return (
        f"{reply.url.copy_with(userinfo=b'')} answered {status}, and not as dualnet does. {cause}"
    )
