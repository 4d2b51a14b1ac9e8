import shutil

import pytest

from dualnet import Client
from dualnet_bench.camera import peers
from dualnet_cli.launch import conda_forge
from tests.http.camera.support import STILL, teach
from tests.http.support import service_here


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    with service_here(tmp_path_factory.mktemp("camera"), **STILL) as running:
        with Client(running.url) as client:
            teach(client)
        yield running


@pytest.fixture
def rtsp(tmp_path):
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed.")
    with peers.rtsp_server(conda_forge.install("mediamtx") / "mediamtx", tmp_path) as server:
        yield server


@pytest.fixture
def broker(tmp_path):
    if not shutil.which("mosquitto"):
        pytest.skip("mosquitto is not installed.")
    with peers.broker(tmp_path) as server:
        yield server
