"""What the processes share through Redis: samples and events durably, snapshots in passing."""

from pydantic import SecretStr
from redis import Redis


def connect(url: SecretStr | None) -> Redis:
    """Unlike `Redis(...)`, this client does not retry, so it never sends a write twice."""
    assert url is not None, "The launcher fills in the private servers' URLs."
    return Redis.from_url(url.get_secret_value(), socket_connect_timeout=5, socket_timeout=10)
