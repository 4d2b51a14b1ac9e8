"""One project of a Label Studio, through its API. No request goes anywhere else."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import httpx

from dualnet.errors import InputError, NotFoundError, SetupError, UnavailableError
from dualnet.runtime.ports import is_loopback

PROJECT_URL = re.compile(r"(?P<root>https?://.+?)/projects/(?P<id>\d+)(?:[/?#].*)?")
PAGE = 100
SECONDS = 60

Task = dict[str, Any]


class Question(NamedTuple):
    """The project's `Choices` tag, and the `Image` tag that it is about."""

    project: str
    """Its number and when it was made, as every Label Studio has a project 1."""
    from_name: str
    to_name: str
    field: str
    """The key of the image's address in a task's data."""
    choices: list[str]


class Studio:
    def __init__(
        self, project_url: str, token: str, transport: httpx.BaseTransport | None = None
    ) -> None:
        if not (parts := PROJECT_URL.fullmatch(project_url.strip())):
            raise InputError(
                "Give the address of a Label Studio project, such as "
                f"http://localhost:8080/projects/1, and not {project_url!r}."
            )
        if not (token := token.strip()) or not (token.isascii() and token.isprintable()):
            raise SetupError(
                "Set LABEL_STUDIO_API_KEY to a token from Label Studio's Account & Settings."
            )
        self.project, self._token = int(parts["id"]), token
        self._root = httpx.URL(parts["root"] + "/")
        if is_loopback(self._root.host):  # A transport keeps the environment's proxies out.
            transport = transport or httpx.HTTPTransport()
        self._http = httpx.Client(base_url=self._root, timeout=SECONDS, transport=transport)
        self._authorization = f"Token {token}"

    def question(self) -> Question:
        project = self._json(f"api/projects/{self.project}/")
        identity = f"{self.project}.{datetime.fromisoformat(project['created_at']).timestamp():.0f}"
        found = [
            Question(identity, name, tag["to_name"][0], tag["inputs"][0]["value"], tag["labels"])
            for name, tag in project["parsed_label_config"].items()
            if tag["type"] == "Choices" and [it["type"] for it in tag["inputs"]] == ["Image"]
        ]
        if len(found) != 1:
            raise SetupError(
                "The project's labelling interface must have one <Choices> about an <Image>, "
                f"and has {len(found)}."
            )
        return found[0]

    def task(self, id: int) -> Task | None:
        try:
            task: Task = self._json(f"api/tasks/{id}/")
        except NotFoundError:
            return None
        return task if task["project"] == self.project else None

    def annotated_tasks(self) -> Iterator[Task]:
        """A page starts after the last id, so changes between pages skip no task."""
        last = 0
        while True:
            items = [_above("total_annotations", 0), _above("id", last)]
            query = {"filters": {"conjunction": "and", "items": items}, "ordering": ["tasks:id"]}
            options = {"project": self.project, "fields": "all", "page_size": PAGE}
            tasks = self._json("api/tasks/", options | {"query": json.dumps(query)})["tasks"]
            if not tasks:
                return
            yield from tasks
            last = tasks[-1]["id"]

    def image(self, address: object) -> bytes:
        try:
            url = self._root.join(address) if isinstance(address, str) else None
        except httpx.InvalidURL:
            url = None
        if url is None or (url.scheme, url.netloc) != (self._root.scheme, self._root.netloc):
            raise InputError(
                f"Its image is at {str(address)[:100]!r}, which is not on {self._root}"
            )
        return self._get(url).content

    def _json(self, path: str, query: dict[str, Any] | None = None) -> Any:
        try:
            return self._get(path, query).json()
        except ValueError as error:
            raise UnavailableError(
                f"{self._root} answered, but not as Label Studio does."
            ) from error

    def _get(self, url: str | httpx.URL, query: dict[str, Any] | None = None) -> httpx.Response:
        def get() -> httpx.Response:
            return self._http.get(url, params=query, headers={"Authorization": self._authorization})

        try:
            reply = get()
            if reply.status_code == httpx.codes.UNAUTHORIZED and self._renew():
                reply = get()
        except httpx.TransportError as error:
            raise UnavailableError(
                f"No answer from Label Studio at {self._root} ({error})."
            ) from error
        if reply.is_success:
            return reply
        answer = f"Label Studio answered {reply.status_code} for {reply.url.path}."
        if reply.status_code == httpx.codes.UNAUTHORIZED:
            raise SetupError(f"{answer} Check LABEL_STUDIO_API_KEY.")
        # A 500 is about one thing, such as a file, and must not hold up the others.
        if reply.status_code > httpx.codes.INTERNAL_SERVER_ERROR:
            raise UnavailableError(answer)
        if reply.is_redirect:
            raise InputError(
                f"{answer} A redirect is not followed, as it may lead to another host."
            )
        raise (NotFoundError if reply.status_code == httpx.codes.NOT_FOUND else InputError)(answer)

    def _renew(self) -> bool:
        """A personal access token, unlike a legacy one, only buys others that last minutes."""
        reply = self._http.post("api/token/refresh/", json={"refresh": self._token})
        if reply.is_success:
            self._authorization = f"Bearer {reply.json()['access']}"
        return reply.is_success


def _above(column: str, value: int) -> dict[str, Any]:
    return {
        "filter": f"filter:tasks:{column}",
        "operator": "greater",
        "type": "Number",
        "value": value,
    }
