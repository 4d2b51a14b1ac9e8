"""`dualnet label-studio` beside the real Label Studio, with no route out. Run `make test-peers`."""

import contextlib
import functools
import os
import re
import subprocess
import sys

import httpx
import pytest

from dualnet import Client
from dualnet_cli.launch import conda_forge
from dualnet_cli.launch.processes import child
from dualnet_label_studio.guard import settings_allowing
from tests.http.support import service_here
from tests.support import eventually, picture

STUDIO, BACKEND = "http://127.0.0.1:8080", "http://127.0.0.2:9090"
STORAGE = "http://127.0.0.3:8333"
MANY = 300
USER, PASSWORD = "annotator@example.org", "a password for this test"
VARIABLES = settings_allowing(["127.0.0.2", "127.0.0.3"]) | {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
}
INTERFACE = """<View><Image name="photo" value="$image"/>
<Choices name="colour" toName="photo"><Choice value="red"/><Choice value="blue"/>
</Choices></View>"""


def is_up(url):
    with contextlib.suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False).is_success


@contextlib.contextmanager
def running(command, url, **variables):
    with child(command, env=os.environ | variables) as process:
        eventually(lambda: process.poll() is not None or is_up(url), 400, pause=0.5)
        assert process.poll() is None
        yield process


class Annotator:
    """Signed in as in a browser."""

    def __init__(self, http, interface=INTERFACE):
        self._http = http
        page = http.get("/user/login/").text
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page)[1]
        form = {"email": USER, "password": PASSWORD, "csrfmiddlewaretoken": token}
        assert http.post("/user/login/", data=form).is_redirect
        self.project = self.call(
            "POST", "projects/", json={"title": "Colours", "label_config": interface}
        )["id"]

    def call(self, method, path, **options):
        reply = self._http.request(method, f"/api/{path}", **options)
        assert reply.is_success, reply.text
        return reply.content and reply.json()

    @functools.cached_property
    def token(self):
        return self.call("POST", "token/")["token"]

    def connect(self, url=BACKEND):
        backend = {"project": self.project, "url": url, "title": "dualnet"}
        assert self.call("POST", "ml/", json=backend)["state"] == "CO"

    def retrieve(self, chosen):
        action = f"dm/actions?id=retrieve_tasks_predictions&project={self.project}"
        self.call("POST", action, json={"selectedItems": chosen})

    def add(self, **options):
        path = f"projects/{self.project}/import?return_task_ids=true"
        return self.call("POST", path, **options)["task_ids"][0]

    def upload(self, colour, seed):
        return self.add(files={"file": (f"{seed}.png", picture(colour, seed))})

    def annotate(self, task, *labels):
        return self.call("POST", f"tasks/{task}/annotations/", json=choice(*labels))["id"]


def choice(*labels):
    tags = {"from_name": "colour", "to_name": "photo", "type": "choices"}
    return {"result": [tags | {"value": {"choices": labels}}] if labels else []}


@contextlib.contextmanager
def label_studio(folder, interface=INTERFACE, **variables):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    start = [os.environ["LABEL_STUDIO"], "start", "--no-browser", "--internal-host", "127.0.0.1"]
    start += ["--data-dir", str(folder / "studio"), "--username", USER, "--password", PASSWORD]
    with (
        running(start, STUDIO, HOME=str(folder), PYTHONPATH="", **VARIABLES, **variables),
        httpx.Client(base_url=STUDIO, timeout=300, trust_env=False) as http,
    ):
        yield Annotator(http, interface)


def backend_for(person, service):
    command = [sys.executable, "-m", "dualnet_cli", "label-studio", "--url", service.url]
    command += ["--host=127.0.0.2", f"{STUDIO}/projects/{person.project}/data?tab=1"]
    return running(command, BACKEND, LABEL_STUDIO_API_KEY=person.token)


@pytest.fixture
def weed():
    return conda_forge.install("seaweedfs") / "weed"


@contextlib.contextmanager
def bucket(weed, folder, files):
    """SeaweedFS, as S3."""
    (folder / "weed").mkdir()
    command = [weed, "server", "-s3", "-ip=127.0.0.3", "-master.telemetry=false"]
    keys = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret"}
    command += [f"-dir={folder / 'weed'}", "-ip.bind=127.0.0.3", "-volume.port=8081"]
    with child(list(map(str, command)), env=os.environ | keys, cwd=folder):

        def is_stored(name):
            with contextlib.suppress(httpx.TransportError):
                url = f"http://127.0.0.3:8888/buckets/photos/{name}"
                return httpx.put(url, content=files[name], trust_env=False).is_success

        for name in files:
            eventually(lambda name=name: is_stored(name), pause=0.5)
        yield {"bucket": "photos", "s3_endpoint": STORAGE} | {k.lower(): v for k, v in keys.items()}


@pytest.mark.own_network(seconds=1800)
def test_many_tasks_from_any_storage_get_their_tags(tmp_path, weed):
    """Label Studio's limit is 20 s in place of 100, and it goes by another name."""
    (local := tmp_path / "files/local").mkdir(parents=True)
    (local / "ä 1.png").write_bytes(picture("red", 3))
    variables = {"LABEL_STUDIO_HOST": "http://localhost:8080", "ML_TIMEOUT_PREDICT": "20"}
    variables |= {
        "LOCAL_FILES_SERVING_ENABLED": "true",
        "LOCAL_FILES_DOCUMENT_ROOT": str(local.parent),
    }
    interface = INTERFACE.replace("<Choices", '<Choices choice="multiple"')
    with (
        label_studio(tmp_path, interface, **variables) as person,
        bucket(
            weed, tmp_path, {f"{it}/a b.png": picture("red", 4) for it in ("signed", "served")}
        ) as s3,
        service_here(tmp_path / "service", multi_label=True) as service,
        Client(service.url) as client,
        backend_for(person, service),
    ):
        storages = [
            ("s3", s3 | {"prefix": it, "presign": it == "signed"}) for it in ("signed", "served")
        ]
        for kind, fields in [*storages, ("localfiles", {"path": str(local)})]:
            fields = fields | {"project": person.project, "use_blob_urls": True, "title": kind}
            made = person.call("POST", f"storages/{kind}/", json=fields)
            person.call("POST", f"storages/{kind}/{made['id']}/sync")
        blue, grey = person.upload("blue", 0), person.upload("grey", 0)
        image = person.call("GET", f"tasks/{blue}/")["data"]["image"]
        person.add(json=[{"image": image}] * MANY)
        person.connect()
        for task in (1, 2, 3):
            person.annotate(task, "red", "blue")
        person.annotate(blue, "blue")
        person.annotate(grey)
        eventually(lambda: client.status().stream.labeled == 5)
        assert client.classes() == {"red": 3, "blue": 4}
        client.wait()

        person.retrieve({"all": True, "excluded": [grey]})
        eventually(lambda: person.call("GET", f"predictions/?task={MANY + 5}"), 900, pause=5)
        # A task that was opened earlier also has a prediction from the model of that time.
        stored = sorted(person.call("GET", "predictions/"), key=lambda each: each["id"])
        tags = {it["task"]: set(it["result"][0]["value"]["choices"]) for it in stored}
        tags.pop(grey, None)
        expected = {task: {"blue"} for task in [blue, *range(6, MANY + 6)]}
        assert tags == expected | {task: {"red", "blue"} for task in (1, 2, 3)}


@pytest.mark.own_network(seconds=1200)
def test_it_predicts_learns_and_catches_up(tmp_path):
    with (
        label_studio(tmp_path) as person,
        service_here(tmp_path / "service") as service,
        Client(service.url) as client,
    ):

        def becomes(**sizes):
            eventually(lambda: client.classes() == sizes)

        reds, blues = ([person.upload(it, seed) for seed in range(9)] for it in ("red", "blue"))
        early = person.annotate(reds[0], "red")
        with backend_for(person, service):
            becomes(red=1)
            with pytest.raises(AssertionError, match="reserved network address"):
                person.connect(service.url)
            person.connect()
            person.annotate(person.add(json=[{"image": "http://127.0.0.1:1/a.png"}]), "red")
            made = {task: person.annotate(task, "red") for task in reds[1:8] + blues[:1]}
            made |= {task: person.annotate(task, "blue") for task in blues[1:8]}
            becomes(red=9, blue=7)
            person.call("PATCH", f"annotations/{made[blues[0]]}/", json=choice("blue"))
            becomes(red=8, blue=8)
            history = next(client.samples(metadata={"label_studio_task": blues[0]})).history
            assert [(each.label, each.by) for each in history] == [("red", USER), ("blue", USER)]
            person.call("DELETE", f"annotations/{early}/")
            becomes(red=7, blue=8)

            client.wait()
            person.retrieve({"all": False, "included": [reds[8], blues[8]]})
            for task, label in ((reds[8], "red"), (blues[8], "blue")):
                [prediction] = person.call("GET", f"predictions/?task={task}")
                assert prediction["result"][0]["value"] == {"choices": [label]}
                assert 0.5 < prediction["score"] <= 1

        client.delete(next(client.samples(metadata={"label_studio_task": blues[1]})).id)
        person.annotate(reds[8], "red")
        person.call("PATCH", f"annotations/{made[reds[1]]}/", json=choice("blue"))
        person.call("DELETE", f"annotations/{made[reds[2]]}/")
        person.call("DELETE", f"tasks/{reds[3]}/")
        with backend_for(person, service):
            becomes(red=5, blue=8)
