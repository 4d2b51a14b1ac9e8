"""The client's calls about the service's projects."""

from typing import Any

from dualnet.client.http import Connection
from dualnet.schemas import Projects, ProjectSummary


class ProjectCalls:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def list(self) -> list[ProjectSummary]:
        url = f"{self._connection.root.rstrip('/')}/projects"
        return Projects.model_validate(self._connection.call("GET", url)).projects

    def create(self, name: str, /, **settings: Any) -> ProjectSummary:
        """Repeating this is harmless."""
        url = self._connection.project_url(name)
        return ProjectSummary.model_validate(
            self._connection.call("PUT", url, {"settings": settings})
        )

    def delete(self, name: str) -> int:
        """With its samples, which it counts, and its model."""
        return self._connection.remove("DELETE", self._connection.project_url(name))
