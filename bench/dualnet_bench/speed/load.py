"""HTTP clients that leave the cores to the server. httpx would take a millisecond a request."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from urllib.parse import urlsplit

from dualnet.errors import ServiceError

PATIENCE_SECONDS = 120


@contextlib.contextmanager
def poster(url: str) -> Iterator[Callable[[bytes], None]]:
    """Gives a function that posts a body, on one kept connection."""
    address = urlsplit(url)

    def post(body: bytes) -> None:
        connection.request("POST", address.path, body)
        reply = connection.getresponse()
        text = reply.read()
        if reply.status >= 300:
            raise ServiceError(f"{url} answered {reply.status}: {text[:200]!r}", reply.status)

    with contextlib.closing(HTTPConnection(address.netloc, timeout=PATIENCE_SECONDS)) as connection:
        yield post


def requests_a_second(url: str, bodies: Sequence[bytes], clients: int, seconds: float) -> float:
    """Each client posts its next body when it has an answer, round and round until time is up."""
    end = time.monotonic() + seconds
    numbers = itertools.count()
    return _rate(
        url, clients, lambda: bodies[next(numbers) % len(bodies)] if time.monotonic() < end else b""
    )


def bodies_a_second(url: str, bodies: Sequence[bytes], clients: int) -> float:
    """Each body is posted once."""
    left = iter(bodies)
    return _rate(url, clients, lambda: next(left, b""))


def _rate(url: str, clients: int, take: Callable[[], bytes]) -> float:
    def work(_: int) -> int:
        with poster(url) as post:
            return len([post(body) for body in iter(take, b"")])

    start = time.monotonic()
    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(work, range(clients))) / (time.monotonic() - start)
