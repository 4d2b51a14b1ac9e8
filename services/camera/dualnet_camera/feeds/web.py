"""An HTTP camera: snapshots, each fetched when it is due, or else a stream for FFmpeg."""

import itertools
import time

import httpx

from dualnet.errors import InputError
from dualnet.images import starts_as_image
from dualnet_camera.address import Address
from dualnet_camera.feeds.still import Still, decoder_of
from dualnet_camera.feeds.stream import READ_SECONDS, SILENT, WRONG_LOGIN, WRONG_PATH, Stream

CHUNK_BYTES, MOST_CHUNKS = 2**12, 2**13
"""An address that sends JPEG after JPEG, with nothing between them, is a stream."""
REFUSALS = {401: WRONG_LOGIN, 403: WRONG_LOGIN, 404: WRONG_PATH}


class WebCamera(Stream):
    def __init__(self, address: Address, every: float) -> None:
        super().__init__(address, every)
        self._address = address
        # Cameras are on the local network, and sign their own certificates.
        self._http = httpx.Client(
            timeout=READ_SECONDS, verify=False, trust_env=False, follow_redirects=True
        )

    def _read(self) -> str:
        try:
            while snapshot := self._fetch():
                self.put(Still(time.monotonic(), decoder_of(snapshot)))
                self.wait_until_wanted()
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            return REFUSALS.get(status, f"answers {status}.")
        except (httpx.HTTPError, httpx.InvalidURL):
            return f"{SILENT} Check the address."
        except InputError as error:
            return f"sends a bad snapshot. {error}"
        return super()._read()

    def _fetch(self) -> bytes | None:
        """None if the address gives no single image."""
        address = self._address
        with self._http.stream("GET", f"{address}{address.rest}") as reply:
            if reply.status_code != 401 or address.user is None or self._http.auth:
                return _image_in(reply.raise_for_status())
            is_digest = "digest" in reply.headers.get("WWW-Authenticate", "").lower()
        kind = httpx.DigestAuth if is_digest else httpx.BasicAuth
        self._http.auth = kind(address.user, address.password)
        return self._fetch()


def _image_in(reply: httpx.Response) -> bytes | None:
    chunks = reply.iter_bytes(CHUNK_BYTES)
    if not starts_as_image(head := next(chunks, b"")):
        return None
    image = head + b"".join(itertools.islice(chunks, MOST_CHUNKS))
    return None if next(chunks, None) else image
