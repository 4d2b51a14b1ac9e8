"""What each part of the client is given."""

from typing import Any

from dualnet.client.http import Connection
from dualnet.client.own_writes import OwnWrites

Label = str | int


class Calls:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._call = connection, connection.call
        self._writes = OwnWrites(connection)

    def _change(self, *request: Any, **query: Any) -> Any:
        with self._writes.changing():
            return self._call(*request, **query)

    def _remove(self, *request: Any, **query: Any) -> int:
        with self._writes.changing():
            return self._connection.remove(*request, **query)
