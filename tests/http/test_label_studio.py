"""The Label Studio backend, beside a mock of Label Studio. tests/peers has the real one."""

import base64
import json

import httpx
import pytest
from fastapi.testclient import TestClient

from dualnet import Client
from dualnet.errors import InputError, SetupError, UnavailableError
from dualnet_label_studio import suggestions
from dualnet_label_studio.backend import create_app
from dualnet_label_studio.mirror import Mirror
from dualnet_label_studio.studio import Studio
from tests.service.support import empty
from tests.support import picture, pictures

ROOT = "http://127.0.0.1:8080"
CHOICES = {"type": "Choices", "to_name": ["photo"], "labels": ["red", "blue"]}
CHOICES["inputs"] = [{"type": "Image", "value": "image"}]


class Mock:
    def __init__(self):
        self.tasks, self.asked, self.is_down, self.edits = {}, [], False, 0
        self.interface, self.made = {"colour": CHOICES}, "1970-01-01T00:00:07.1Z"
        self.mode, self.predictions = "single", []

    def annotate(self, id, *choices, image=None, **more):
        self.edits += 1
        result = [{"from_name": "colour", "value": {"choices": list(choices)}}]
        made = {"id": self.edits, "updated_at": f"{self.edits:04}", "result": result}
        made |= {"was_cancelled": False, "ground_truth": False} | more
        task = self.tasks.setdefault(id, {"id": id, "project": 1, "annotations": []})
        task["data"] = {"image": image or f"/data/red/{id}"}
        task["annotations"].append(made)

    def __call__(self, request):
        self.asked.append(request.url)
        if self.is_down:
            return httpx.Response(502)
        if request.url.host == "storage.test":
            assert "authorization" not in request.headers
            return httpx.Response(200, content=picture(request.url.path.strip("/"), 500))
        if request.headers.get("authorization") != "Token legacy":
            return httpx.Response(401)
        match request.url.path.strip("/").split("/"):
            case ["api", "projects", "1"]:
                project = {"parsed_label_config": self.interface, "created_at": self.made}
                config = f'<View><Choices name="colour" choice="{self.mode}"/></View>'
                return httpx.Response(200, json=project | {"label_config": config})
            case ["api", "projects", "1", "import", "predictions"]:
                if any(each["task"] not in self.tasks for each in json.loads(request.content)):
                    return httpx.Response(400)
                self.predictions += json.loads(request.content)
                return httpx.Response(201)
            case ["tasks", _, "resolve"]:
                uri = base64.urlsafe_b64decode(request.url.params["fileuri"]).decode()
                return httpx.Response(303, headers={"location": f"https://storage.test/{uri[5:]}"})
            case ["data", "local-files"] | ["data", "upload", _, _]:
                return httpx.Response(200, content=picture("red", 500))
            case ["api", "tasks"]:
                last = json.loads(request.url.params["query"])["filters"]["items"][1]["value"]
                later = [it for id, it in sorted(self.tasks.items()) if id > last]
                return httpx.Response(200, json={"tasks": later[:2]})
            case ["api", "tasks", id] if int(id) in self.tasks:
                return httpx.Response(200, json=self.tasks[int(id)])
            case ["data", "moved"]:
                return httpx.Response(302, headers={"location": "http://127.0.0.1:1/"})
            case ["data", "broken"]:
                return httpx.Response(500)
            case ["data", "text"]:
                return httpx.Response(200, text="no image")
            case ["data", colour, seed]:
                return httpx.Response(200, content=picture(colour, 500 + int(seed)))
        return httpx.Response(404)


@pytest.fixture
def mock():
    return Mock()


@pytest.fixture
def studio(mock):
    return Studio(f"{ROOT}/projects/1", "legacy", httpx.MockTransport(mock))


@pytest.fixture
def mirror(studio, client, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    empty(client)
    return Mirror(studio, client)


def labels(client):
    return {each.metadata["label_studio_task"]: each.label for each in client.samples()}


def test_the_annotation_that_counts_is_learned_once(mock, mirror, client):
    mock.annotate(1, "blue")
    mock.annotate(1, "red")
    mock.annotate(2, "red", ground_truth=True)
    mock.annotate(2, "blue")
    mock.annotate(3, "red", was_cancelled=True)
    mock.annotate(4, "red", "blue")
    mirror.step()
    assert labels(client) == {1: "red", 2: "red"}

    client.label("label-studio-1.7-1", "corrected here")
    mock.annotate(2, "blue", image="/data/blue/2", ground_truth=True)
    mirror.notice(None)
    mirror.step()
    assert labels(client) == {1: "corrected here", 2: "blue"}
    assert client.original("label-studio-1.7-2") == picture("blue", 502)


def test_a_sample_that_is_deleted_here_stays_away_until_its_annotation_changes(
    mock, studio, mirror, client
):
    mock.annotate(1, "red")
    mirror.step()
    client.delete("label-studio-1.7-1")
    Mirror(studio, client).step()
    assert labels(client) == {}
    client.projects.create("fresh")
    with Client(client.url, project="fresh") as fresh:
        Mirror(studio, fresh).step()
        assert labels(fresh) == {1: "red"}
    client.projects.delete("fresh")
    mock.annotate(1, "blue")
    Mirror(studio, client).step()
    assert labels(client) == {1: "blue"}


def test_images_are_found_in_storage_and_under_label_studios_public_name(mock, mirror, client):
    local = "https://label.example.org/studio/data/local-files/?d=cats/1.png"
    for id, image in enumerate(["s3://red", "gs://red", "upload/1/a.png", local], 1):
        mock.annotate(id, "red", image=image)
    mirror.step()
    assert labels(client) == dict.fromkeys([1, 2, 3, 4], "red")
    assert {url.host for url in mock.asked} == {"127.0.0.1", "storage.test"}


def test_tasks_that_would_be_late_get_their_predictions_afterwards(
    mock, studio, mirror, client, monkeypatch
):
    monkeypatch.setattr(suggestions, "ANSWER_SECONDS", 0)
    client.learn([picture("red"), picture("blue")], ["red", "blue"])
    tasks = [{"id": id, "data": {"image": f"/data/red/{id}"}} for id in range(25)]
    mock.tasks = {each["id"]: each for each in tasks[1:]}
    backend = TestClient(create_app(studio, client, mirror))
    reply = backend.post("/predict", json={"project": "1.0", "tasks": tasks})
    assert reply.json() == {"results": [[]] * 25}
    stored = [(it["task"], it["result"][0]["value"]["choices"]) for it in mock.predictions]
    assert stored == [(id, ["red"]) for id in range(1, 25)]


def test_multiple_choices_are_tags_both_ways(mock, studio, mirror, client):
    mock.mode, tags = "multiple", {"red": ["blue", "red"], "green": ["red"], "grey": []}
    for id, colour in enumerate(list(tags) * 15, 1):
        mock.annotate(id, *tags[colour], image=f"/data/{colour}/{id}")
    client.projects.create("tagged", multi_label=True)
    with Client(client.url, project="tagged") as tagged:
        Mirror(studio, tagged).step()
        tagged.wait()
        assert [tagged.sample(f"label-studio-1.7-{id}").labels for id in (1, 2, 3)] == [
            *tags.values()
        ]
        asked = {"project": "1.0", "tasks": [mock.tasks[1]]}
        [[both]] = (
            TestClient(create_app(studio, tagged, mirror))
            .post("/predict", json=asked)
            .json()["results"]
        )
    client.projects.delete("tagged")
    assert sorted(both["result"][0]["value"]["choices"]) == ["blue", "red"]


def test_an_odd_task_holds_up_no_other(mock, mirror, client):
    odd = [{"from_name": "colour"}], [{"from_name": "colour", "value": {"choices": None}}], {"a": 1}
    for id, result in enumerate(odd, 1):
        mock.annotate(id, result=result)
    mock.annotate(4, "red", image="/data/broken")
    mock.annotate(5, "red")
    mirror.step()
    assert labels(client) == {5: "red"}


def test_another_label_studios_project_of_the_same_number_deletes_nothing(mock, mirror, client):
    mock.annotate(1, "red")
    mirror.step()
    mock.tasks, mock.made = {}, "2026-01-01T00:00:00Z"
    mirror.notice(None)
    mirror.step()
    assert labels(client) == {1: "red"}


def test_an_outage_deletes_nothing_and_loses_nothing(mock, mirror, client):
    mock.annotate(1, "red")
    mirror.step()
    mock.annotate(2, "red")
    mirror.notice(2)
    mock.is_down = True
    with pytest.raises(UnavailableError):
        mirror.step()
    assert labels(client) == {1: "red"}
    mock.is_down = False
    mirror.step()
    assert labels(client) == {1: "red", 2: "red"}


def test_each_task_gets_a_prediction_or_none_and_no_other_host_is_asked(
    mock, studio, mirror, client
):
    client.learn(pictures("red", 20) + pictures("blue", 20))
    client.wait()
    elsewhere = ["http://127.0.0.1:1/a", "//127.0.0.1:1/a", f"{ROOT}@127.0.0.1:1/", "file:///a"]
    images = ["/data/red/1", f"{ROOT}/data/blue/1", "/data/green/1", "/data/moved", "/data/text"]
    tasks = [
        {"id": 1, "data": {"image": each}}
        for each in [*images, *elsewhere, "/data/broken", "/none", None, 7]
    ]
    backend = TestClient(create_app(studio, client, mirror))
    red, blue, *others = backend.post("/predict", json={"project": "1.0", "tasks": tasks}).json()[
        "results"
    ]
    assert [it[0]["result"][0]["value"]["choices"] for it in (red, blue)] == [["red"], ["blue"]]
    assert others == [[]] * (len(tasks) - 2)
    assert {url.netloc for url in mock.asked} == {b"127.0.0.1:8080"}
    assert backend.post("/setup", json={"project": "12.0"}).status_code == 409


def test_a_wrong_address_token_or_interface_is_named(mock, studio):
    with pytest.raises(InputError, match="address of a Label Studio project"):
        Studio(ROOT, "legacy")
    with pytest.raises(SetupError, match="Check LABEL_STUDIO_API_KEY"):
        Studio(f"{ROOT}/projects/1", "wrong", httpx.MockTransport(mock)).question()
    mock.interface["size"] = CHOICES
    with pytest.raises(SetupError, match="one <Choices> about an <Image>, and has 2"):
        studio.question()


def test_with_a_key_only_a_caller_who_has_it_gets_answers(studio, mirror, client):
    backend = TestClient(create_app(studio, client, mirror, key="the service's key"))
    for path in ("/setup", "/predict"):
        logins = None, ("any", "wrong"), ("any", "the service's key")
        replies = [
            backend.post(path, json={"project": "1.0", "tasks": []}, auth=it) for it in logins
        ]
        assert [each.status_code for each in replies] == [401, 401, 200]
