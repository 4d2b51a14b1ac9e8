"""`dualnet frigate`, with a real broker and a stand-in that follows Frigate's source."""

import io
import json
import subprocess
import sys
from urllib.parse import parse_qsl

import pytest
from PIL import Image, ImageDraw
from pydantic import BaseModel, Field

from dualnet import Client, Sample
from dualnet.images import encode
from dualnet_bench.camera.peers import Listener
from dualnet_camera.address import Address
from dualnet_camera.frigate.adapter import Adapter, _attempt
from dualnet_camera.frigate.api import Frigate
from dualnet_camera.frigate.events import Events
from dualnet_camera.tls import Trust
from dualnet_cli.launch.processes import child
from tests.cameras import certificate, web_server
from tests.support import eventually, picture


def frame_of(colour, seed):
    frame = Image.new("RGB", (320, 160), "grey")
    frame.paste(Image.open(io.BytesIO(picture(colour, seed))).resize((64, 64)), (208, 48))
    return frame


@pytest.fixture(scope="module")
def client(service):
    box = 0.65, 0.3, 0.85, 0.7
    with Client(service.url, project="birds") as birds:
        birds.projects.create("birds")
        for colour in ("red", "blue"):
            birds.learn([Sample(encode(frame_of(colour, at)), colour, box=box) for at in range(20)])
        birds.wait()
        yield birds


class SubLabel(BaseModel):
    subLabel: str = Field(max_length=100)
    subLabelScore: float | None = Field(None, gt=0, le=1)


class StandIn:
    """Its cameras are set to crop, shrink and draw on their snapshots."""

    def __init__(self, version=(0, 18)):
        self.version, self.objects, self.sub_labels, self.is_down = version, {}, [], False
        self.session = 0

    def track(self, id, colour, at, type="update", **fields):
        """Gives the message. The object's present box is not that of its best frame."""
        self.objects[id] = frame_of(colour, 0), at, type == "end"
        after = {"id": id, "camera": "feeder", "label": "bird", "sub_label": None}
        after |= {"false_positive": False, "box": [0, 0, 64, 64], "frame_time": at + 1}
        after |= {"snapshot": {"frame_time": at, "box": [208, 48, 272, 112]}} | fields
        return json.dumps({"type": type, "before": after, "after": after}).encode()

    def __call__(self, it):
        path, _, query = it.path.partition("?")
        if self.is_down:
            return it.reply(502)
        if path == "/api/login":
            if json.loads(it.body) != {"user": "admin", "password": "s3/cret"}:
                return it.reply(401)
            return it.reply(200, Set_Cookie=f"frigate_token={self.session}; HttpOnly; Path=/")
        if it.headers["Cookie"] != f"frigate_token={self.session}":
            return it.reply(401)
        match it.command, *path.split("/")[2:]:
            case "GET", "version":
                return it.reply(200, b"%d.%d.0" % self.version)
            case "GET", "events", id, "snapshot.jpg" if id in self.objects:
                return self.snapshot(it, *self.objects[id], dict(parse_qsl(query)))
            case "POST", "events", id, "sub_label" if id in self.objects:
                self.sub_labels.append((id, SubLabel.model_validate_json(it.body).subLabel))
                return it.reply(200, b'{"success": true}')
        return it.reply(404)

    def snapshot(self, it, frame, at, has_ended, query):
        is_new, frame = self.version >= (0, 18), frame.copy()
        asked = {key: int(value) for key, value in query.items() if is_new or not has_ended}
        if asked.get("bbox", 1) or asked.get("timestamp", 1):
            ImageDraw.Draw(frame).rectangle((208, 48, 272, 112), "blue")
        if asked.get("crop", 1):
            frame = frame.crop((160, 0, 320, 160))
        if height := asked.get("height", 80):
            frame = frame.resize((height * frame.width // frame.height, height))
        frame.save(file := io.BytesIO(), "JPEG", quality=asked.get("quality", 70))
        headers = {"Cache_Control": "private, max-age=31536000" if has_ended else "no-store"}
        it.reply(200, file.getvalue(), **headers, **({"X_Frame_Time": str(at)} if is_new else {}))


@pytest.mark.parametrize(("version", "ended"), [((0, 18), [("ended", "red")]), ((0, 16), [])])
def test_which_frames_give_a_sub_label(client, version, ended):
    frigate, events = StandIn(version), Events(["bird"], ["feeder"])
    with web_server(frigate) as server:
        api = Frigate(Address.parse(f"http://admin:s3%2Fcret@{server.place}", ["http"]), Trust())
        adapter = Adapter(api, client, budget=0)

        def told(*messages):
            frigate.sub_labels.clear()
            for each in messages:
                events.hear(each)
            _attempt(adapter, events, events.take())
            return frigate.sub_labels

        others = {"label": "person"}, {"camera": "door"}, {"false_positive": True}
        noise = [frigate.track("other", "blue", 1.0, **each) for each in others]
        assert told(*noise, b"[]", frigate.track("a", "red", 1.5, "new")) == [("a", "red")]
        assert told(frigate.track("a", "red", 2.5, sub_label=["red", 0.9])) == []
        frigate.session += 1
        assert told(frigate.track("a", "blue", 3.5, sub_label=["red", 0.9])) == [("a", "blue")]
        assert told(frigate.track("named", "red", 1.5, sub_label=["Robin", None])) == []
        assert told(frigate.track("odd", "green", 1.5)) == []
        frigate.is_down = True
        assert told(frigate.track("late", "red", 1.5)) == []
        frigate.is_down = False
        assert told() == [("late", "red")]
        assert told(frigate.track("ended", "red", 1.5, "end")) == ended


def test_it_follows_a_broker_and_stores_the_crops(service, client, broker, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with web_server(frigate := StandIn(), certificate(tmp_path / "own.pem")) as server:
        command = [sys.executable, "-m", "dualnet_cli", "frigate", f"--url={service.url}"]
        command += [f"https://admin:{{FRIGATE_PASSWORD}}@{server.place}", "--object=bird"]
        command += [f"--mqtt={broker.url('mqtt')}", "--project=birds"]
        monkeypatch.setenv("FRIGATE_PASSWORD", "hunter2")
        run = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert (run.returncode, "an admin" in run.stderr, "hunter2" in run.stderr) == (
            1,
            True,
            False,
        )

        monkeypatch.setenv("FRIGATE_PASSWORD", "s3/cret")
        with child(command), Listener(broker) as listener:

            def is_named(id, colour):
                listener.client.publish("frigate/events", frigate.track(id, colour, 1.5, "new"))
                return (id, colour) in frigate.sub_labels

            eventually(lambda: is_named("1607123955.475377-mxklsc", "red"), 60, 0.3)
            broker.kill()
            broker.start()
            eventually(lambda: is_named("second", "blue"), pause=0.3)
            kept = eventually(lambda: list(client.history.list(label="blue", source="feeder")))
    assert len(frigate.sub_labels) == 2
    assert Image.open(io.BytesIO(client.original(kept[0].id))).size == (64, 64)
