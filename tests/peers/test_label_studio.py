"""`dualnet label-studio` beside the real Label Studio, with no route out. Run `make test-peers`."""

import contextlib
import os
import re
import subprocess
import sys

import httpx
import pytest

from dualnet import Client
from dualnet_cli.launch.processes import child
from tests.http.support import service_here
from tests.support import eventually, picture

STUDIO, BACKEND = "http://127.0.0.1:8080", "http://127.0.0.1:9090"
USER, PASSWORD = "annotator@example.org", "a password for this test"
VARIABLES = {
    "ML_BLOCK_LOCAL_IP": "false",
    "SSRF_PROTECTION_ENABLED": "false",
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

    def __init__(self, http):
        self._http = http
        page = http.get("/user/login/").text
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page)[1]
        form = {"email": USER, "password": PASSWORD, "csrfmiddlewaretoken": token}
        assert http.post("/user/login/", data=form).is_redirect
        self.project = self.call(
            "POST", "projects/", json={"title": "Colours", "label_config": INTERFACE}
        )["id"]

    def call(self, method, path, **options):
        reply = self._http.request(method, f"/api/{path}", **options)
        assert reply.is_success, reply.text
        return reply.content and reply.json()

    def add(self, **options):
        path = f"projects/{self.project}/import?return_task_ids=true"
        return self.call("POST", path, **options)["task_ids"][0]

    def upload(self, colour, seed):
        return self.add(files={"file": (f"{seed}.png", picture(colour, seed))})

    def annotate(self, task, label):
        return self.call("POST", f"tasks/{task}/annotations/", json=choice(label))["id"]


def choice(label):
    tags = {"from_name": "colour", "to_name": "photo", "type": "choices"}
    return {"result": [tags | {"value": {"choices": [label]}}]}


@pytest.mark.own_network(seconds=1200)
def test_it_predicts_learns_and_catches_up(tmp_path):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    start = [os.environ["LABEL_STUDIO"], "start", "--no-browser", "--internal-host", "127.0.0.1"]
    start += ["--data-dir", str(tmp_path / "studio"), "--username", USER, "--password", PASSWORD]
    with (
        running(start, STUDIO, HOME=str(tmp_path), PYTHONPATH="", **VARIABLES),
        service_here(tmp_path / "service") as service,
        Client(service.url) as client,
        httpx.Client(base_url=STUDIO, timeout=120, trust_env=False) as http,
    ):
        person = Annotator(http)
        token = person.call("POST", "token/")["token"]
        command = [sys.executable, "-m", "dualnet_cli", "label-studio", "--url", service.url]
        command += [f"{STUDIO}/projects/{person.project}/data?tab=1"]

        def becomes(**sizes):
            eventually(lambda: client.classes() == sizes)

        reds, blues = ([person.upload(it, seed) for seed in range(9)] for it in ("red", "blue"))
        early = person.annotate(reds[0], "red")
        with running(command, BACKEND, LABEL_STUDIO_API_KEY=token):
            becomes(red=1)
            backend = {"project": person.project, "url": BACKEND, "title": "dualnet"}
            assert person.call("POST", "ml/", json=backend)["state"] == "CO"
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
            action = f"dm/actions?id=retrieve_tasks_predictions&project={person.project}"
            chosen = {"all": False, "included": [reds[8], blues[8]]}
            person.call("POST", action, json={"selectedItems": chosen})
            for task, label in ((reds[8], "red"), (blues[8], "blue")):
                [prediction] = person.call("GET", f"predictions/?task={task}")
                assert prediction["result"][0]["value"] == {"choices": [label]}
                assert 0.5 < prediction["score"] <= 1

        person.annotate(reds[8], "red")
        person.call("PATCH", f"annotations/{made[reds[1]]}/", json=choice("blue"))
        person.call("DELETE", f"annotations/{made[reds[2]]}/")
        person.call("DELETE", f"tasks/{reds[3]}/")
        with running(command, BACKEND, LABEL_STUDIO_API_KEY=token):
            becomes(red=5, blue=9)
