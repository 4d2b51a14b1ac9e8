"""A client of the HTTP API."""

import base64
import time
from collections.abc import Sequence
from typing import Any, Self

import httpx

from dualnet.errors import InputError, ServiceError, UnavailableError
from dualnet.schemas import Prediction, Predictions, Receipt, Sample, Status

DEFAULT_URL = "http://127.0.0.1:8000"
NEVER_BY_PROXY = dict.fromkeys(["all://127.0.0.1", "all://localhost", "all://[::1]"])


class Client:
    """When the service is busy or restarting a learner, calls retry for `patience` seconds."""

    def __init__(
        self, url: str = DEFAULT_URL, api_key: str | None = None, patience: float = 120
    ) -> None:
        self.url = url if "://" in url else f"http://{url}"
        self._patience = patience
        headers = {b"Authorization": f"Bearer {api_key}".encode()} if api_key else {}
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

    def _request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                reply = self._http.request(method, path, **arguments)
            except httpx.TransportError as error:
                raise UnavailableError(
                    f"No answer from {self.url} ({error}). Start the service with `dualnet up`, "
                    "or name another with --url."
                ) from error
            pause = reply.headers.get("Retry-After", "")
            if not pause.isdigit() or time.monotonic() > deadline:
                return reply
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
