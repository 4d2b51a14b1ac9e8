"""A client of the HTTP API."""

import base64
import contextlib
import time
from collections.abc import Sequence
from typing import IO, Any, Self

import httpx

from dualnet.errors import InputError, ServiceError, UnavailableError
from dualnet.schemas import Prediction, Predictions, Receipt, Sample, Status

DEFAULT_URL = "http://127.0.0.1:8000"
RECONNECT_SECONDS = 1
NEVER_BY_PROXY = dict.fromkeys(["all://127.0.0.1", "all://localhost", "all://[::1]"])


class Client:
    """Calls retry for `patience` seconds when the service is busy, or has answered and is gone."""

    def __init__(
        self, url: str = DEFAULT_URL, api_key: str | None = None, patience: float = 120
    ) -> None:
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._http.close()

    def learn(self, samples: Sequence[Sample]) -> Receipt:
        """Stream samples. Those that the service rejects are reported, not raised."""
        body = [sample._asdict() | {"image": _encode(sample.image)} for sample in samples]
        reply = self._request("POST", "/stream", json={"samples": body})
        return Receipt.model_validate(_content(reply, also_if="results"))

    def predict(self, image: bytes, top_k: int = 5, task: str | None = None) -> Prediction:
        return self.predict_all([image], top_k, task)[0]

    def predict_all(
        self, images: Sequence[bytes], top_k: int = 5, task: str | None = None
    ) -> list[Prediction]:
        body = {"images": [_encode(image) for image in images]}
        query = {"top_k": top_k} | ({} if task is None else {"task": task})
        reply = self._request("POST", "/predict", json=body, params=query)
        return Predictions.model_validate(_content(reply)).predictions

    def status(self) -> Status:
        return Status.model_validate(_content(self._request("GET", "/status")))

    def backup(self, file: IO[bytes]) -> None:
        """Write the zip that `dualnet restore` reads."""
        with contextlib.closing(self._request("POST", "/backup", stream=True)) as reply:
            try:
                if not reply.is_success:
                    reply.read()
                    _content(reply)
                file.writelines(reply.iter_bytes())
            except httpx.TransportError as error:
                raise UnavailableError(f"The backup broke off ({error}). Try again.") from error

    def _request(
        self, method: str, path: str, stream: bool = False, **arguments: Any
    ) -> httpx.Response:
        """Every request is safe to repeat."""
        request = self._http.build_request(method, path, **arguments)
        deadline = time.monotonic() + self._patience
        while True:
            try:
                reply = self._http.send(request, stream=stream)
            except httpx.TransportError as error:
                if not self._has_answered or time.monotonic() > deadline:
                    raise UnavailableError(
                        f"No answer from {self.url} ({error}). Start the service with "
                        "`dualnet up`, or name another with --url."
                    ) from error
                time.sleep(RECONNECT_SECONDS)
                continue
            self._has_answered = True
            if not stream:
                # httpx's own stream refers back to the reply, and that cycle holds each upload.
                reply.stream = httpx.ByteStream(reply.content)
            pause = reply.headers.get("Retry-After", "")
            if not pause.isdigit() or time.monotonic() > deadline:
                return reply
            reply.close()
            time.sleep(int(pause))


def _encode(image: bytes) -> str:
    return base64.b64encode(image).decode()


def _content(reply: httpx.Response, also_if: str = "") -> Any:
    """The JSON of a success, or of a refusal that has the field `also_if`."""
    try:
        content = reply.json()
    except ValueError as error:
        detail = f"{reply.url} answered {reply.status_code}, and not as dualnet does."
        raise ServiceError(detail, reply.status_code) from error
    if reply.is_success or also_if in content:
        return content
    raise ServiceError(str(content.get("detail", content)), reply.status_code)
