"""Certificates and passwords for each request to an HTTP camera, redirected ones included."""

import httpx

from dualnet_camera.address import PORTS, Address
from dualnet_camera.feeds.login import Login, challenges_in
from dualnet_camera.tls import Trust

REFUSALS = 401, 403


class CameraTransport(httpx.BaseTransport):
    """The password goes only to the camera's host, and never from https to http."""

    def __init__(self, camera: Address, trust: Trust) -> None:
        self._camera, self._trust = camera, trust
        self._login = None if camera.user is None else Login(camera.user, camera.password)
        self._origins: dict[tuple[str, str, int], httpx.HTTPTransport] = {}
        self.endpoint = camera.endpoint
        """The host and the port of the last request."""

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        url, camera = request.url, self._camera
        is_own = url.host == camera.bare_host.lower() and url.scheme in ("https", camera.scheme)
        reply = self._send(request, login := self._login if is_own else None)
        if not login or reply.status_code not in REFUSALS:
            return reply
        offers = challenges_in(reply.headers.get_list("WWW-Authenticate"))
        # Some cameras refuse without saying which login they want.
        if not login.take(offers or ([] if login.challenge else [{"scheme": "basic"}])):
            return reply
        reply.close()
        return self._send(request, login)

    def close(self) -> None:
        for each in self._origins.values():
            each.close()

    def _send(self, request: httpx.Request, login: Login | None) -> httpx.Response:
        url = request.url
        self.endpoint = url.host, url.port or PORTS.get(url.scheme, 0)
        if (origin := (url.scheme, *self.endpoint)) not in self._origins:
            verify = self._trust.context(*self.endpoint) if url.scheme == "https" else False
            self._origins[origin] = httpx.HTTPTransport(verify=verify)
        request.headers.pop("Authorization", None)
        if header := login and login.header(request.method, url.raw_path.decode()):
            signed = [*request.headers.raw, (b"Authorization", header.encode())]
            request.headers = httpx.Headers(signed)
        return self._origins[origin].handle_request(request)
