"""What the processes share through Redis: samples and events durably, snapshots in passing."""

from typing import Any, cast

import redis
from pydantic import SecretStr

from dualnet.stores.layout import ProjectRedis


def connect(url: SecretStr | None, seconds: float = 10) -> ProjectRedis:
    """Unlike `Redis(...)`, this client does not retry, so it never sends a write twice."""
    assert url is not None, "The launcher fills in the private servers' URLs."
    waits = {"socket_connect_timeout": seconds / 2, "socket_timeout": seconds}
    client = cast(ProjectRedis, ProjectRedis.from_url(url.get_secret_value(), **waits))
    pool: Any = client.connection_pool

    class Connection(pool.connection_class):  # type: ignore[misc]
        def read_response(self, *arguments: Any, **options: Any) -> Any:
            """After a failover, only a new connection to the same address reaches the primary."""
            try:
                return super().read_response(*arguments, **options)
            except redis.ReadOnlyError as error:
                self.disconnect()
                pool.disconnect(inuse_connections=False)
                raise redis.ConnectionError(f"That Redis has become a replica. {error}") from error

    pool.connection_class = Connection
    return client
