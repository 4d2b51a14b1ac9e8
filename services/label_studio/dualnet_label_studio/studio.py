"""One project of a Label Studio, through its API. Its token goes nowhere else."""

import base64
import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple
from xml.etree import ElementTree

import httpx

from dualnet.errors import InputError, NotFoundError, SetupError, UnavailableError
from dualnet.runtime.ports import is_loopback

PROJECT_URL = re.compile(r"(?P<root>https?://.+?)/projects/(?P<id>\d+)(?:[/?#].*)?")
OWN_ROUTE = re.compile(
    r"https?://[^/?#]+(?:/[^?#]*)?/(data/local-files/?\?.+|data/upload/\d+/.+|storage-data/uploaded/\?.+)"
)
"""Label Studio writes its LABEL_STUDIO_HOST before these, which the backend may not reach."""
IN_STORAGE = re.compile(r"(s3|gs|azure-blob|azure-spi)://.+", re.DOTALL)
RAW = {"resolve_uri": "false"}
"""Tasks then give their images' addresses as a request for predictions does."""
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
    is_multiple: bool = False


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
        self._storage = httpx.Client(timeout=SECONDS, transport=transport)
        """It has none of Label Studio's cookies."""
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
        tags = ElementTree.fromstring(project["label_config"]).iter("Choices")
        modes = {each.get("name"): each.get("choice") for each in tags}
        return found[0]._replace(is_multiple=modes.get(found[0].from_name) == "multiple")

    def task(self, id: int) -> Task | None:
        try:
            task: Task = self._json(f"api/tasks/{id}/", RAW)
        except NotFoundError:
            return None
        return task if task["project"] == self.project else None

    def annotated_tasks(self) -> Iterator[Task]:
        """A page starts after the last id, so changes between pages skip no task."""
        last = 0
        while True:
            items = [_above("total_annotations", 0), _above("id", last)]
            query = {"filters": {"conjunction": "and", "items": items}, "ordering": ["tasks:id"]}
            options = {"project": self.project, "fields": "all", "page_size": PAGE} | RAW
            tasks = self._json("api/tasks/", options | {"query": json.dumps(query)})["tasks"]
            if not tasks:
                return
            yield from tasks
            last = tasks[-1]["id"]

    def add_predictions(self, predictions: list[dict[str, Any]]) -> None:
        if predictions:
            path = f"api/projects/{self.project}/import/predictions"
            _checked(self._send("POST", path, json=predictions))

    def image(self, task: int, address: object) -> bytes:
        if isinstance(address, str) and IN_STORAGE.fullmatch(address):
            return self._from_storage(task, address)
        try:
            url = self._root.join(_own_path(address)) if isinstance(address, str) else None
        except httpx.InvalidURL:
            url = None
        if url is None or (url.scheme, url.netloc) != (self._root.scheme, self._root.netloc):
            raise InputError(
                f"Its image is at {str(address)[:100]!r}, which is not on {self._root}"
            )
        return _checked(self._send("GET", url)).content

    def _from_storage(self, task: int, address: str) -> bytes:
        """Label Studio serves the file, or signs a link to a storage that the project has."""
        query = {"fileuri": base64.urlsafe_b64encode(address.encode()).decode()}
        reply = self._send("GET", f"tasks/{task}/resolve/", params=query)
        if reply.status_code != httpx.codes.SEE_OTHER or not reply.next_request:
            return _checked(reply).content
        link = reply.next_request.url
        try:
            reply = self._storage.get(link)
        except httpx.TransportError as error:
            raise InputError(f"No answer from its storage at {link.host} ({error}).") from error
        if not reply.is_success:
            raise InputError(f"Its storage at {link.host} answered {reply.status_code}.")
        return reply.content

    def _json(self, path: str, query: dict[str, Any] | None = None) -> Any:
        try:
            return _checked(self._send("GET", path, params=query)).json()
        except ValueError as error:
            raise UnavailableError(
                f"{self._root} answered, but not as Label Studio does."
            ) from error

    def _send(self, method: str, url: str | httpx.URL, **options: Any) -> httpx.Response:
        def send() -> httpx.Response:
            headers = {"Authorization": self._authorization}
            return self._http.request(method, url, headers=headers, **options)

        try:
            reply = send()
            return (
                send() if reply.status_code == httpx.codes.UNAUTHORIZED and self._renew() else reply
            )
        except httpx.TransportError as error:
            raise UnavailableError(
                f"No answer from Label Studio at {self._root} ({error})."
            ) from error

    def _renew(self) -> bool:
        """A personal access token, unlike a legacy one, only buys others that last minutes."""
        reply = self._http.post("api/token/refresh/", json={"refresh": self._token})
        if reply.is_success:
            self._authorization = f"Bearer {reply.json()['access']}"
        return reply.is_success


def _own_path(address: str) -> str:
    """An upload has no `data/` before it if Label Studio keeps its files in a cloud."""
    if found := OWN_ROUTE.fullmatch(address):
        return found[1]
    return f"data/{address}" if address.startswith("upload/") else address


def _checked(reply: httpx.Response) -> httpx.Response:
    if reply.is_success:
        return reply
    answer = f"Label Studio answered {reply.status_code} for {reply.url.path}."
    if reply.status_code == httpx.codes.UNAUTHORIZED:
        raise SetupError(f"{answer} Check LABEL_STUDIO_API_KEY.")
    # A 500 is about one thing, such as a file, and must not hold up the others.
    if reply.status_code > httpx.codes.INTERNAL_SERVER_ERROR:
        raise UnavailableError(answer)
    if reply.is_redirect:
        raise InputError(f"{answer} A redirect is not followed, as it may lead to another host.")
    raise (NotFoundError if reply.status_code == httpx.codes.NOT_FOUND else InputError)(answer)


def _above(column: str, value: int) -> dict[str, Any]:
    return {
        "filter": f"filter:tasks:{column}",
        "operator": "greater",
        "type": "Number",
        "value": value,
    }
