import os
import shutil
import subprocess
import sys

import httpx
import hypothesis
import pytest
import torch

from dualnet import Client
from dualnet.stores import connect
from dualnet_cli.launch.redis_servers import VOLATILE, private_server, server_program

INSIDE = "TESTS_IN_OWN_NETWORK"
UNSHARE = ["unshare", "--map-root-user", "--net", "--mount"]

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


def pytest_configure():
    torch.set_num_threads(1)  # Tiny models gain nothing from more, and a service may be running.
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")
    os.environ["PATH"] += f"{os.pathsep}/usr/sbin"
    for name in [name for name in os.environ if name.startswith("DUALNET_")]:
        del os.environ[name]


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Run a test marked `own_network` in a second pytest, inside namespaces of its own."""
    marker = pyfuncitem.get_closest_marker("own_network")
    if not marker or INSIDE in os.environ:
        return None
    if (
        not all(map(shutil.which, ["unshare", "ip"]))
        or subprocess.run([*UNSHARE, "true"]).returncode
    ):
        pytest.skip("This machine does not allow network namespaces.")
    server_program()  # Nothing can be downloaded inside.
    command = [*UNSHARE, sys.executable, "-m", "pytest", "-qs", "-m", "", pyfuncitem.nodeid]
    command += [f"--basetemp={pyfuncitem.funcargs['tmp_path']}/inside", "-p", "no:cacheprovider"]
    inner = subprocess.run(
        command,
        cwd=pyfuncitem.config.rootpath,
        env=os.environ | {INSIDE: "1"},
        timeout=marker.kwargs.get("seconds", 600),
    )
    assert inner.returncode == 0, "It failed inside. The captured output says why."
    return True


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session", autouse=True)
def _own_pins(tmp_path_factory):
    """Cameras' certificates are pinned there."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with private_server(tmp_path_factory.mktemp("redis"), VOLATILE) as url:
        yield url


@pytest.fixture
def redis(redis_url):
    with connect(redis_url) as client:
        client.flushall()
        yield client


@pytest.fixture
def client(service):
    """tests/http and tests/service each have a `service` of their own."""
    with Client(service.url) as connected:
        yield connected


@pytest.fixture
def http(service):
    with httpx.Client(base_url=service.url, timeout=60) as connected:
        yield connected
