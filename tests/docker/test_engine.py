"""The manual's Docker commands, on the engine that DOCKER_HOST names. `make test-compose` runs it.

COMPOSE is the command for Compose, by default `docker compose`. COMPOSE_FILE may add overrides.
"""

import json
import os
import re
import secrets
import shlex
import subprocess
from pathlib import Path

import httpx
import pytest

from dualnet import Client
from dualnet.runtime.ports import free_port
from tests.service.support import names
from tests.support import eventually, picture

ROOT = Path(__file__).parents[2]
GIGABYTES = 2.5
OWNER = 4321


class Project:
    """It has a name, ports and volumes of its own, and the user works in `folder`."""

    def __init__(self, folder):
        self.folder, self.port, self.dashboard_port = folder, free_port(), free_port()
        self._variables = {"COMPOSE_FILE": str(ROOT / "docker-compose.yml")} | dict(os.environ)
        self._variables |= {"COMPOSE_PROJECT_NAME": f"dualnet-test-{secrets.token_hex(4)}"}
        self._variables |= {"PWD": str(folder), "DUALNET_PORT": str(self.port)}
        self._variables |= {"DUALNET_DASHBOARD_PORT": str(self.dashboard_port)}

    def give(self, **settings):
        """As a .env file would."""
        variables = {f"DUALNET_{name.upper()}": str(value) for name, value in settings.items()}
        file = self.folder.with_suffix(".json")
        file.write_text(json.dumps({"services": {"dualnet": {"environment": variables}}}))
        if str(file) not in self._variables["COMPOSE_FILE"]:
            self._variables["COMPOSE_FILE"] += f"{os.pathsep}{file}"

    def __call__(self, command, status=0):
        done = subprocess.run(
            shlex.split(f"{os.environ.get('COMPOSE', 'docker compose')} {command}"),
            env=self._variables,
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
    yield project
    project("--profile=* down --volumes")


def assert_knows_the_photos(url):
    with Client(url) as client:
        client.wait()
        assert client.status().classes == {"blue": 10, "red": 10}
        assert names(client, "red", "blue") == ("red", "blue")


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
