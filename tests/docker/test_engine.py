"""The manual's Docker commands, on the engine that DOCKER_HOST names. `make test-compose` runs it.

COMPOSE is the command for Compose, by default `docker compose`. COMPOSE_FILE may add overrides.
TORCH_WHEELS may name a folder of wheels, which then stands in for PyTorch's index.
"""

import contextlib
import json
import os
import re
import secrets
import shlex
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from dualnet import Client
from dualnet.runtime.ports import free_port
from tests.docker.torch_index import torch_index
from tests.peers.test_label_studio import PASSWORD, USER, Annotator, is_up
from tests.service.support import names
from tests.support import eventually, picture

ROOT = Path(__file__).parents[2]
GIGABYTES = 2.5
OWNER = 4321


class Project:
    """It has a name, ports and volumes of its own, and the user works in `folder`."""

    def __init__(self, folder):
        self.folder, self.port, self.dashboard_port = folder, free_port(), free_port()
        self.variables = {"COMPOSE_FILE": str(ROOT / "docker-compose.yml")} | dict(os.environ)
        self.variables |= {"COMPOSE_PROJECT_NAME": f"dualnet-test-{secrets.token_hex(4)}"}
        self.variables |= {"PWD": str(folder), "DUALNET_PORT": str(self.port)}
        self.variables |= {"DUALNET_DASHBOARD_PORT": str(self.dashboard_port)}
        self.variables.pop("TZ", None)

    def give(self, **settings):
        """As a .env file would."""
        variables = {f"DUALNET_{name.upper()}": str(value) for name, value in settings.items()}
        self.override("dualnet", environment=variables)

    def override(self, service, **changes):
        file = self.folder.with_suffix(f".{service}.json")
        file.write_text(json.dumps({"services": {service: changes}}))
        if str(file) not in self.variables["COMPOSE_FILE"]:
            self.variables["COMPOSE_FILE"] += f"{os.pathsep}{file}"

    def __call__(self, command, status=0):
        done = subprocess.run(
            shlex.split(f"{os.environ.get('COMPOSE', 'docker compose')} {command}"),
            env=self.variables,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=3600,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stderr if status else done.stdout


@pytest.fixture
def compose(tmp_path):
    (folder := tmp_path / "my work").mkdir()
    for colour in ("red", "blue"):
        (folder / "photos" / colour).mkdir(parents=True)
        for seed in range(10):
            (folder / "photos" / colour / f"{seed}.png").write_bytes(picture(colour, seed))
    if os.geteuid() == 0:
        os.chown(folder, OWNER, OWNER)
    project = Project(folder)
    with contextlib.ExitStack() as stack:
        if wheels := os.environ.get("TORCH_WHEELS"):
            index = {"TORCH_INDEX": stack.enter_context(torch_index(wheels))}
            project.override("image", build={"args": index, "network": "host"})
        stack.callback(project, "--profile=* down --volumes")
        yield project
        print(project("--profile=* logs --tail=30"))


def assert_knows_the_photos(url):
    with Client(url) as client:
        client.wait()
        assert client.status().classes == {"blue": 10, "red": 10}
        assert names(client, "red", "blue") == ("red", "blue")


def test_the_image_holds_the_locked_releases(compose):
    compose("--profile=* build")
    listed = compose("run --rm --no-deps --entrypoint pip cli freeze --all").splitlines()
    installed = {canonical(each) for each in listed if not each.startswith("dualnet ")}
    locked = {canonical(each) for each in (ROOT / "requirements.lock").read_text().splitlines()}
    assert {each.partition("==")[0] for each in installed} > {"pip", "ray", "torch"}
    assert installed - locked == set()


def canonical(requirement):
    """Without a marker, or a build's name such as +cpu."""
    name, _, version = re.split("[ +]", requirement)[0].partition("==")
    return f"{re.sub('[._]', '-', name.lower())}=={version}"


def test_containers_keep_the_hosts_time_zone_or_the_one_given(compose):
    def zone():
        return compose("run --rm --entrypoint date cli +%z").strip()

    assert zone() == subprocess.check_output(["date", "+%z"], env={}, text=True).strip()
    compose.variables["TZ"] = "Asia/Kolkata"
    assert zone() == "+0530"


def test_the_camera_and_label_studio_profiles(compose):
    (incoming := compose.folder / "incoming").mkdir()
    (cameras := compose.folder / "cameras.toml").write_text('[cameras.belt]\nsource = "incoming"')
    cameras.chmod(0o600)  # It may hold passwords.
    os.chown(cameras, compose.folder.stat().st_uid, -1)
    compose.override("camera", volumes=[f"{compose.folder}:/here:ro"])
    account = {"LABEL_STUDIO_USERNAME": USER, "LABEL_STUDIO_PASSWORD": PASSWORD}
    compose.override("label-studio", environment=account)
    compose.variables["LABEL_STUDIO_PORT"] = str(port := free_port())
    compose.variables["DUALNET_API_KEY"] = key = "the service's key"
    compose.give(teacher="")
    up, studio = "--profile camera --profile label-studio up --detach", f"http://127.0.0.1:{port}"
    compose(up)

    compose("run --rm cli send photos --wait")
    (incoming / "1.png").write_bytes(picture("blue", 0))
    eventually(lambda: "belt: blue" in compose("logs camera"), pause=1)

    eventually(lambda: is_up(studio), 400, pause=1)
    with (
        httpx.Client(base_url=studio, timeout=120, trust_env=False) as http,
        Client(f"http://127.0.0.1:{compose.port}", key) as client,
    ):
        person = Annotator(http)
        compose.variables["LABEL_STUDIO_API_KEY"] = person.call("POST", "token/")["token"]
        compose(up)
        eventually(lambda: "backend is ready" in compose("logs label-studio-backend"), pause=1)
        backend = {"project": person.project, "url": "http://label-studio-backend.internal:9090"}
        backend |= {"auth_method": "BASIC_AUTH", "basic_auth_user": "any", "basic_auth_pass": key}
        assert person.call("POST", "ml/", json=backend | {"title": "dualnet"})["state"] == "CO"
        person.annotate(person.upload("red", 99), "red")
        eventually(lambda: client.classes() == {"blue": 10, "red": 11})


def test_from_up_through_a_backup_to_its_restore(compose):
    url = f"http://127.0.0.1:{compose.port}"
    compose.give(predictors=2, teacher="", max_labeled=21)
    compose("up --wait")
    [image] = json.loads(compose("images dualnet --format=json"))
    print(f"The image takes {image['Size'] / 1e9:.2f} GB")
    assert image["Size"] < GIGABYTES * 1e9

    log, dashboard = compose("logs dualnet"), f"http://127.0.0.1:{compose.dashboard_port}"
    assert f"Console, API   {url}\n" in log
    assert f"Ray dashboard  {dashboard}\n" in log
    token = compose(re.search("Its token +docker compose (.*)", log)[1]).strip()
    key = {"Authorization": f"Bearer {token}"}
    assert httpx.get(f"{dashboard}/logical/actors", headers=key).is_success

    compose("run --rm cli send photos --wait")
    assert_knows_the_photos(url)
    with Client(url) as client:
        eventually(lambda: sum(each.images for each in client.status().predictors) == 2)
        assert len(client.status().predictors) == 2
    compose("run --rm cli backup backup.zip")
    assert (compose.folder / "backup.zip").stat().st_uid == compose.folder.stat().st_uid
    (compose.folder / "backup.zip").chmod(0o600)

    with httpx.stream("POST", f"{url}/backup", timeout=120):  # Its reader has stopped.
        compose("stop dualnet")
    assert "Traceback" not in compose("logs dualnet")
    compose("down")
    compose("up --wait")
    assert_knows_the_photos(url)
    compose("down")
    assert "down --volumes" in compose("run --rm restore backup.zip", status=1)

    compose("down --volumes")
    compose.give()
    assert "Start with: docker compose up" in compose("run --rm restore backup.zip")
    compose("up --wait")
    assert_knows_the_photos(url)
    with Client(url) as client:
        assert "rejects new ones at 21" in client.status().warnings[0]


def test_a_backup_of_format_3_is_restored_and_upgraded(compose):
    shutil.copy(ROOT / "tests" / "stored" / "format-3" / "backup.zip", compose.folder)
    compose.give(teacher="")
    compose("run --rm restore backup.zip")
    compose("up --wait")
    with Client(f"http://127.0.0.1:{compose.port}") as client:
        assert client.classes() == {"green": 16, "red": 15}
        assert all(client.original(each.id) for each in client.samples())
