"""The Compose files, as far as they can be run with no Docker engine.

Each service gets a network namespace on a bridge, and a folder for its volume. Its program
is this machine's instead of its image's. Grafana is not run: its panels' queries are put to
Prometheus.
"""

import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml

from dualnet import Client
from dualnet.errors import SetupError
from dualnet_cli.launch import conda_forge
from dualnet_cli.launch.processes import child
from dualnet_label_studio.guard import settings_allowing
from tests.service.hosts import make_hosts
from tests.service.support import WITH_DASHBOARD, names, needs
from tests.support import eventually, picture, pictures

ROOT = Path(__file__).parents[2]
KEY = "open sesame"
PROMETHEUS = "http://prometheus:9090/api/v1"
NOTHING_TO_SHOW = re.compile("[GNT]PU|Kills|Failures|Placement Groups")


@pytest.mark.parametrize("gpu", [False, True])
def test_files_are_valid_and_publish_only_on_loopback(gpu):
    try:
        compose = conda_forge.install("docker-compose") / "docker-compose"
    except SetupError as error:
        pytest.skip(str(error))
    files = ["-f", "docker-compose.yml", *["-f", "deploy/docker-compose.gpu.yml"] * gpu]
    command = [compose, "--env-file", os.devnull, *files, "--profile=*", "config", "--format=json"]
    services = json.loads(subprocess.check_output(command, cwd=ROOT))["services"]
    published = {
        (name, port["host_ip"], port["target"])
        for name, service in services.items()
        for port in service.get("ports", [])
    }
    ports = [("dualnet", 8000), ("dualnet", 8265), ("prometheus", 9090), ("grafana", 3000)]
    ports += [("label-studio", 8080)]
    assert published == {(name, "127.0.0.1", port) for name, port in ports}
    for service in services.values():
        assert service["user"] != "root" or "exec setpriv --reuid" in service["entrypoint"][2]
    backend = services["label-studio-backend"]["networks"]["label-studio"]["ipv4_address"]
    assert settings_allowing([backend]).items() <= services["label-studio"]["environment"].items()
    assert ("deploy" in services["dualnet"]) == gpu
    [builder] = [name for name, service in services.items() if "build" in service]
    ours = {name: it for name, it in services.items() if it["image"].startswith("dualnet")}
    assert {it["image"] for it in ours.values()} == {"dualnet-cuda" if gpu else "dualnet-cpu"}
    for name in ours.keys() - {builder}:
        assert {builder, "dualnet"} & ours[name]["depends_on"].keys()
        assert "TZ" in ours[name]["environment"]


class Container:
    def __init__(self, name, service, folder):
        self.name, self.folder = name, folder / name
        self.folder.mkdir()
        text = json.dumps(service)
        for volume in service.get("volumes", []):
            source, target, *_ = volume.split(":")
            if target != service["working_dir"]:
                home = ROOT if source.startswith(".") else folder
                text = text.replace(target, str(home / source))
        self.service = service = json.loads(text)
        path = [
            Path(sys.executable).parent,
            conda_forge.install("valkey-server"),
            os.environ["PATH"],
        ]
        environment = {"PATH": os.pathsep.join(map(str, path)), "HOME": str(self.folder)}
        # With no way to the hub, the model is the tests' small one.
        environment |= service["environment"] | WITH_DASHBOARD
        self.options = {"env": environment, "cwd": self.folder}

    def inside(self, command):
        return ["ip", "netns", "exec", self.name, *command]

    def run(self, command):
        return subprocess.run(self.inside(command), capture_output=True, text=True, **self.options)

    @contextlib.contextmanager
    def started(self):
        kind, *check = self.service["healthcheck"]["test"]
        check = ["sh", "-c", *check] if kind == "CMD-SHELL" else check
        assert self.run(check).returncode != 0
        command = self.service.get("entrypoint", []) + self.service["command"]
        with child(self.inside(command), **self.options) as process:
            eventually(lambda: process.poll() is not None or self.run(check).returncode == 0)
            assert process.poll() is None
            yield
        assert process.returncode == 0


@pytest.fixture(scope="module")
def services():
    conda_forge.install("valkey-server")
    text = (ROOT / "docker-compose.yml").read_text().replace("${DUALNET_API_KEY:-}", KEY)
    text = re.sub(r"(?<!\$)\$\{\w+:-([^}]*)}", r"\1", text)
    found = yaml.safe_load(text.replace("$$", "$"))["services"]
    del found["image"], found["dualnet"]["depends_on"]["image"]
    return {name: it for name, it in found.items() if it.get("profiles") in (None, ["monitoring"])}


def panels(file):
    """Each panel's queries by its title, with Grafana's variables set to match everything."""
    dashboard = json.loads(file.read_text())
    for panel in (each for row in dashboard["panels"] for each in [row, *row.get("panels", [])]):
        queries = [re.sub(r"\$__\w+", "1m", each["expr"]) for each in panel.get("targets", [])]
        if queries:
            yield panel["title"], [re.sub(r"\$\w+", ".*", query) for query in queries]


def blank_panels(file):
    def has_data(query):
        reply = httpx.get(f"{PROMETHEUS}/query", params={"query": query})
        return reply.raise_for_status().json()["data"]["result"]

    return {title for title, queries in panels(file) if not any(map(has_data, queries))}


@needs("prometheus")
@pytest.mark.own_network
def test_services_run_as_the_file_says(tmp_path, services):
    make_hosts(services, tmp_path)
    order = [*services["dualnet"]["depends_on"], "dualnet"]
    containers = [Container(name, services[name], tmp_path) for name in order]
    api, dashboard = (
        f"http://dualnet:{port.split(':')[-1]}" for port in services["dualnet"]["ports"]
    )

    with contextlib.ExitStack() as stack, Client(api, KEY) as client:
        for container in [*containers, Container("prometheus", services["prometheus"], tmp_path)]:
            stack.enter_context(container.started())
        client.learn(pictures("red", 5) + pictures("blue", 5))
        client.wait()
        client.learn(pictures("red", 10) + pictures("blue", 10))
        eventually(lambda: client.status().fast.slow_snapshot)
        for redis in order[:-1]:
            assert "NOAUTH" in containers[-1].run(["valkey-cli", "-h", redis, "ping"]).stdout

        token = containers[-1].run(["cat", "dualnet-data/ray/.ray/auth_token"]).stdout.strip()
        assert httpx.get(dashboard).status_code == 200
        assert httpx.get(f"{dashboard}/logical/actors").status_code == 401
        reply = httpx.get(
            f"{dashboard}/logical/actors", headers={"Authorization": f"Bearer {token}"}
        )
        actors = {each["name"]: each["state"] for each in reply.json()["data"]["actors"].values()}
        assert actors == dict.fromkeys(["fast-learner", "slow-learner", "gateway"], "ALIVE")
        titles = {each["reprName"] for each in reply.json()["data"]["actors"].values()}
        assert titles == {"Fast learner", "Slow learner", "Gateway on port 8000"}

        def our_blank_panels():
            client.predict(picture("red"))  # The share of unknowns starts anew with each version.
            return blank_panels(ROOT / "deploy/grafana/dashboards/dualnet.json")

        eventually(lambda: not our_blank_panels(), pause=1)
        rays = tmp_path / "ray-dashboards/default_grafana_dashboard.json"
        eventually(lambda: all(map(NOTHING_TO_SHOW.search, blank_panels(rays))), pause=1)
        client.projects.create("line-2")
        up = {"query": 'dualnet_up{project="line-2", part="fast"} == 1'}
        eventually(
            lambda: httpx.get(f"{PROMETHEUS}/query", params=up).json()["data"]["result"], pause=1
        )
        alerts = httpx.get(f"{PROMETHEUS}/rules").json()["data"]["groups"][0]["rules"]
        assert {rule["health"] for rule in alerts} == {"ok"}

    with contextlib.ExitStack() as stack, Client(api, KEY) as client:
        for container in containers:
            stack.enter_context(container.started())
        client.wait()
        assert client.status().classes == {"blue": 10, "red": 10}
        assert names(client, "red", "blue") == ("red", "blue")
