"""`dualnet watch`, while the whole service is frozen or gone."""

import pytest

from dualnet import Client
from dualnet.runtime.ports import free_port
from dualnet_cli.launch.temporary_service import service_in
from tests.http.camera.support import Watcher
from tests.service.faults import kill
from tests.service.support import VARIABLES, family
from tests.support import eventually, picture


@pytest.mark.long
def test_it_says_offline_and_ends_on_the_right_state(tmp_path):
    def show(colour):
        (frames / "latest.png").write_bytes(picture(colour, 9))

    port, frames, data = free_port(), tmp_path / "gate", tmp_path / "data"
    for folder in (frames, data):
        folder.mkdir()
    show("red")
    with service_in(data, port=port, **VARIABLES) as service, Client(service.url) as client:
        client.learn([picture("red"), picture("blue")], ["red", "blue"])
        client.wait()
        with Watcher(tmp_path, service.url, frames, "--hold=0.5") as watcher:
            watcher.says("gate", "red")
            for each in (processes := family(service.process)):
                each.suspend()
            try:
                show("blue")
                watcher.says("gate", "offline")
            finally:
                for each in processes:
                    each.resume()
            watcher.says("gate", "blue")
            eventually(lambda: [it.reason for it in client.history.list()].count("change") == 2)
            kill(*family(service.process))
            watcher.says("gate", "offline")
            show("red")
            with service_in(data, port=port, **VARIABLES):
                watcher.says("gate", "red")
                assert watcher.labels("gate") == ["red", "offline", "blue", "offline", "red"]
                eventually(lambda: [it.reason for it in client.history.list()].count("change") == 3)
                changes = [it.label for it in client.history.list() if it.reason == "change"]
                assert changes == ["red", "blue", "red"]
