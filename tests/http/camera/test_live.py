"""Watching a real RTSP server, and telling a real MQTT broker."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import av
import pytest
from PIL import Image

from dualnet import Client
from dualnet.runtime.ports import free_port
from dualnet_bench.camera.peers import PASSWORD, Listener, filming
from dualnet_cli.launch.processes import child
from tests.cameras import save_coco
from tests.films import LEFT, RATE, scene
from tests.http.camera.support import Watcher, watch_once
from tests.http.support import commands_in
from tests.support import eventually, picture

STATE, AVAILABILITY = "dualnet/gate/state", "dualnet/gate/availability"


class Subject:
    colour = "red"

    def __call__(self):
        return scene(self.colour).resize((256, 128), 0)


def is_streaming(rtsp):
    url = rtsp.url("rtsp", "/gate", quote(PASSWORD))
    try:
        return av.open(url, options={"rtsp_transport": "tcp"}).close() is None
    except av.FFmpegError:
        return False


@pytest.fixture
def client(service):
    """With one label a class, the model calls nothing unknown for a codec's sake."""
    with Client(service.url, project="plain") as plain:
        plain.projects.create("plain")
        plain.learn([picture("red"), picture("blue")], ["red", "blue"])
        plain.wait()
        yield plain


@pytest.fixture
def subject(rtsp):
    with filming(rtsp, "/gate", shown := Subject(), RATE):
        eventually(lambda: is_streaming(rtsp))
        yield shown


def test_the_guide_leads_from_an_address_to_a_state_on_mqtt(
    service, rtsp, subject, broker, tmp_path
):
    """Its commands run as they stand, and the test is the person at the gate."""
    _, record_open, record_shut, teach, watch, listen = commands_in("using/cameras.md")[:6]
    variables = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "DUALNET_URL": service.url,
        "CAMERA": rtsp.url("rtsp", "/gate"),
        "BROKER": broker.url("mqtt"),
    }
    options = {"cwd": tmp_path, "env": variables, "text": True, "stdout": subprocess.PIPE}

    def run(script):
        return subprocess.run(["sh", "-ec", script], check=True, timeout=120, **options).stdout

    run(record_open)
    subject.colour = "blue"
    run(record_shut)
    run(teach)
    with child(["sh", "-ec", f"exec {watch}"], cwd=tmp_path, env=variables):
        eventually(lambda: run(listen) == "shut\n")
        subject.colour = "red"
        eventually(lambda: run(listen) == "open\n")


def test_it_recovers_when_the_camera_or_the_broker_is_killed_or_frozen(
    service, client, rtsp, subject, broker, tmp_path
):
    def turn():
        subject.colour = {"red": "blue", "blue": "red"}[subject.colour]

    def is_right():
        return (listener.last(STATE), listener.last(AVAILABILITY)) == (subject.colour, "online")

    flags = "--project=plain", "--name=gate", f"--region={LEFT}", "--hold=0.5", "--every=0.2"
    source, mqtt = rtsp.url("rtsp", "/gate"), f"--mqtt={broker.url('mqtt')}"
    with Listener(broker) as listener, Watcher(tmp_path, service.url, source, mqtt, *flags) as it:
        eventually(is_right)
        for stop, resume in faults_of(rtsp):
            stop()
            eventually(lambda: listener.last(STATE) == listener.last(AVAILABILITY) == "offline")
            eventually(lambda: "The camera at" in str(camera_of(client).regions[0].trouble))
            assert PASSWORD not in camera_of(client).model_dump_json()
            turn()
            resume()
            eventually(is_right)
        for number, (stop, resume) in enumerate(faults_of(broker), 1):
            stop()
            turn()
            it.says("gate", subject.colour)
            eventually(lambda number=number: it.log.count("is offline") >= number)
            resume()
            eventually(is_right)
        assert it.labels("gate") == ["red", "offline", "blue", "offline", "red", "blue", "red"]
        it.process.kill()
        eventually(lambda: listener.last(AVAILABILITY) == "offline")
    told = it.changes, it.log, listener.messages, list(client.samples(unlabeled=True))
    assert "s3cret" not in repr(told)


def faults_of(peer):
    def send(number):
        return lambda: peer.process.send_signal(number)

    return [(peer.kill, peer.start), (send(signal.SIGSTOP), send(signal.SIGCONT))]


def camera_of(client):
    return next(each for each in client.cameras.list() if each.name == "gate")


def test_a_wrong_address_or_password_gives_one_line(service, rtsp, subject, broker):
    good, nowhere = rtsp.url("rtsp", "/gate"), f"me:s3cret@127.0.0.1:{free_port()}"
    wrong = {
        (rtsp.url("rtsp", "/gate", "s3cret2"),): "camera .* refuses the user name or the password",
        (rtsp.url("rtsp", "/other"),): "no stream at that path",
        (f"rtsp://{nowhere}",): "Connection refused",
        (good, "--mqtt", broker.url("mqtt", password="s3cret2")): "broker .* refuses the user",
        (good, "--mqtt", f"mqtt://{nowhere}"): "Cannot reach the MQTT broker",
        (good, "--project", "absent"): "absent",
    }
    for arguments, cause in wrong.items():
        run = watch_once(service.url, *arguments)
        assert (run.returncode, run.stdout, "s3cret" in run.stderr) == (1, "", False)
        assert re.fullmatch(f"Error: .*{cause}.*\n", run.stderr)


def test_labels_and_drawings_reach_a_still_picture_and_names_stay_text(service, broker, tmp_path):
    name, label = "a+b #1 {{x}}", "{{ 7 * 7 }} +/#"
    topic = "dualnet/a%2Bb %231 %7B%7Bx%7D%7D"
    (folder := tmp_path / "incoming").mkdir()
    scene("red", "blue").save(folder / "1.png")
    flags = "--project=names", f"--name={name}", f"--region={LEFT}", "--hold=0", "--every=0.1"
    with Client(service.url, project="names") as client, Listener(broker) as listener:
        client.projects.create("names")
        with Watcher(tmp_path, service.url, folder, f"--mqtt={broker.url('mqtt')}", *flags) as it:
            eventually(lambda: listener.last(f"{topic}/state") == "unknown")
            client.learn(picture("red"), label)
            eventually(lambda: listener.last(f"{topic}/state") == label)
            client.learn(picture("blue"), "None")
            client.cameras.draw(name, (0.5, 0, 1, 1), "right")
            eventually(lambda: listener.last(f"{topic}/right/state") == "None (class)")
            assert json.loads(listener.last(f"{topic}/right/change"))["label"] == "None"

            found = [each for each in listener.messages if each.topic.endswith("/config")]
            assert all(
                re.fullmatch(r"homeassistant/sensor/\w+/\w+/config", it.topic) for it in found
            )
            sensors = [json.loads(each.payload) for each in found]
            assert [it["state_topic"] for it in sensors] == [
                f"{topic}/state",
                f"{topic}/right/state",
            ]
            listener.client.publish("homeassistant/status", "online")
            eventually(lambda: len(listener.on(found[0].topic)) == 2)
            client.cameras.draw(name, None, "right")
            eventually(lambda: listener.last(found[1].topic) == "")
            it.process.terminate()
            assert it.process.wait() == 0
    with Listener(broker) as late:
        eventually(
            lambda: late.last(f"{topic}/availability") == "offline" and late.last(f"{topic}/state")
        )
        assert (late.last(f"{topic}/state"), late.last(f"{topic}/right/state")) == (label, None)


def sensors_on(broker):
    """By name, each with its state, as a Home Assistant that starts now would find them."""
    with Listener(broker) as late:
        late.client.publish("over", "1")
        eventually(lambda: late.last("over"))
    held = {it.topic: it.payload for it in late.messages if late.last(it.topic)}
    found = [json.loads(it) for topic, it in held.items() if topic.endswith("/config")]
    states = {it["name"]: held.get(it["state_topic"]) for it in found}
    # A state whose sensor is gone shows under its topic.
    named = {it["state_topic"] for it in found}
    states |= {it: held[it] for it in held.keys() - named if it.endswith("/state")}
    return states


def test_a_renamed_region_leaves_no_sensor_and_no_state_behind(service, client, broker, tmp_path):
    scene("red", "blue").save(tmp_path / "now.png")

    def run(camera, *regions, expected):
        lines = [f'[cameras.{camera}]\nsource = "now.png"\nhold = 0']
        lines += [
            f"regions.{name} = {{ box = [0, 0, 0.5, 1], hold = {hold} }}" for name, hold in regions
        ]
        (file := tmp_path / "cameras.toml").write_text("\n".join(lines))
        with Watcher(
            tmp_path, service.url, file, "--project=plain", f"--mqtt={broker.url('mqtt')}"
        ):
            eventually(lambda: sensors_on(broker) == expected)

    run("hall", ("door", 0), expected={"door": "red"})
    run("yard", ("old", 0), ("slow", 0), expected=dict.fromkeys(["door", "old", "slow"], "red"))
    run("yard", ("new", 0), ("slow", 999), expected={"door": "red", "new": "red", "slow": None})


def test_boxes_are_counted_by_their_best_class(service, broker, tmp_path):
    def show(*colours):
        frame = Image.new("RGB", (32 * len(colours), 32))
        for at, colour in enumerate(colours):
            frame.paste(scene(colour).crop((0, 0, 32, 32)), (32 * at, 0))
        frame.save(tmp_path / "lot.png")

    def counts():
        found = sensors_on(broker)
        return [found.get(f"{name} count") for name in ("red", "blue", "unknown")]

    show(*["red"] * 12)
    boxes = save_coco(tmp_path / "lot.json", (384, 32), [(32 * at, 0, 32, 32) for at in range(12)])
    flags = f"--boxes={boxes}", f"--mqtt={broker.url('mqtt')}", "--hold=0.5", "--budget=0"
    with Watcher(tmp_path, service.url, tmp_path / "lot.png", *flags) as it:
        eventually(lambda: counts() == ["12", "0", "0"])
        show("green", *["blue"] * 4, *["red"] * 7)
        eventually(lambda: counts() in (["8", "4", "1"], ["7", "5", "1"]))
        assert "unknown" not in {each["kind"] for each in it.changes}
        assert sum(it.changes[-1]["counts"].values()) == 12
        (tmp_path / "lot.png").unlink()
        eventually(lambda: counts() == ["None"] * 3)
