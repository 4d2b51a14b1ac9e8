"""The calls to Frigate's HTTP API."""

from typing import Any

import httpx

from dualnet.client.http import segment
from dualnet.errors import NotFoundError, SetupError, UnavailableError
from dualnet_camera.address import Address
from dualnet_camera.tls import Trust, refusal_in

SECONDS = 10
SUB_LABEL_LENGTH = 100
WHOLE_AND_CLEAN = {"bbox": 0, "timestamp": 0, "crop": 0, "height": 0, "quality": 95}
"""Each takes the place of a camera's own setting. A height of 0 leaves the frame's size."""


class Frigate:
    def __init__(self, address: Address, trust: Trust) -> None:
        self._address, self._trust = address, trust
        try:
            verify = trust.context(*address.endpoint) if address.is_secure else False
        except OSError as error:
            raise UnavailableError(f"Frigate at {address} does not answer.") from error
        root = f"{address}{address.rest.rstrip('/').removesuffix('/api')}/api/"
        self._http = httpx.Client(base_url=root, timeout=SECONDS, verify=verify, trust_env=False)

    def check(self) -> None:
        self._call("GET", "version")

    def snapshot(self, event: str, frame_time: float) -> bytes:
        """Raises NotFoundError unless it is that frame, in which the event's box is valid."""
        reply = self._call("GET", f"events/{segment(event)}/snapshot.jpg", params=WHOLE_AND_CLEAN)
        if "X-Frame-Time" in reply.headers:
            is_that_frame = reply.headers["X-Frame-Time"] == str(frame_time)
        else:  # Before 0.18, an event that has ended gives a stored file, which may be cropped.
            is_that_frame = reply.headers.get("Cache-Control") == "no-store"
        if not is_that_frame:
            raise NotFoundError("Frigate no longer has that snapshot.")
        return reply.content

    def set_sub_label(self, event: str, label: str, score: float) -> None:
        body = {"subLabel": label, "subLabelScore": score or None}
        self._call("POST", f"events/{segment(event)}/sub_label", json=body)

    def _call(self, method: str, path: str, **options: Any) -> httpx.Response:
        address = self._address
        try:
            reply = self._http.request(method, path, **options)
            if reply.status_code == httpx.codes.UNAUTHORIZED and address.user is not None:
                login = {"user": address.user, "password": address.password}
                if (reply := self._http.post("login", json=login)).is_success:  # It sets a cookie.
                    reply = self._http.request(method, path, **options)
        except httpx.TransportError as error:
            if refusal := refusal_in(error):
                cause = self._trust.explain(refusal, *address.endpoint)
                raise SetupError(f"Frigate at {address} {cause}") from None
            raise UnavailableError(f"Frigate at {address} does not answer.") from None
        if reply.is_success:
            return reply
        answer = f"Frigate at {address} answers {reply.status_code} for {path}."
        if reply.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            raise SetupError(f"{answer} Put the name and the password of an admin in its address.")
        raise (UnavailableError if reply.is_server_error else NotFoundError)(answer)
