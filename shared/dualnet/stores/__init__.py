"""What the processes share through Redis: samples and events durably, snapshots in passing."""

from typing import cast

from pydantic import SecretStr

from dualnet.stores.layout import ProjectRedis


def connect(url: SecretStr | None) -> ProjectRedis:
    """Unlike `Redis(...)`, this client does not retry, so it never sends a write twice."""
    assert url is not None, "The launcher fills in the private servers' URLs."
    waits = {"socket_connect_timeout": 5, "socket_timeout": 10}
    return cast(ProjectRedis, ProjectRedis.from_url(url.get_secret_value(), **waits))
