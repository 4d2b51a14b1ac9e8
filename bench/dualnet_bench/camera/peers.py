"""Other people's programs, on loopback: mediamtx with ffmpeg as a camera, and mosquitto."""

import contextlib
import json
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from PIL import Image

from dualnet.errors import SetupError
from dualnet.runtime.ports import LOOPBACK, free_port

USER, PASSWORD = "viewer", "s3cret#1"
START_SECONDS = 30
FFMPEG = "ffmpeg", "-nostdin", "-loglevel", "fatal", "-y"
TO_RTSP = "-f", "rtsp", "-rtsp_transport", "tcp"


class Peer:
    """A server that can be killed, and started again on its port."""

    def __init__(self, command: Sequence[str], port: int) -> None:
        self.port, self._command = port, command

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()

    def start(self) -> None:
        quiet = subprocess.DEVNULL
        self.process = subprocess.Popen(self._command, stdout=quiet, stderr=quiet)
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline and self.process.poll() is None:
            with contextlib.suppress(OSError), socket.create_connection((LOOPBACK, self.port)):
                return
            time.sleep(0.02)
        self.kill()
        raise SetupError(f"{self._command[0]} does not start.")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def url(self, scheme: str, path: str = "", password: str = PASSWORD) -> str:
        return f"{scheme}://{USER}:{password}@{LOOPBACK}:{self.port}{path}"


def program(name: str) -> str:
    if not (found := shutil.which(name) or shutil.which(name, path="/usr/sbin")):
        raise SetupError(f"This needs {name}. Install it.")
    return found


def rtsp_server(mediamtx: Path, folder: Path, **more: Any) -> Peer:
    """Anyone may publish, and reading needs the password."""
    port = free_port()
    settings = {
        "rtspAddress": f"{LOOPBACK}:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": USER, "pass": PASSWORD, "permissions": [{"action": "read"}]},
        ],
        "paths": {"all_others": {}},
    } | dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
    settings |= more
    (file := folder / "mediamtx.yml").write_text(json.dumps(settings))
    return Peer([str(mediamtx), str(file)], port)


def broker(folder: Path, more: str = "") -> Peer:
    port, passwords, file = free_port(), folder / "passwords", folder / "mosquitto.conf"
    command = [program("mosquitto_passwd"), "-c", "-b", str(passwords), USER, PASSWORD]
    subprocess.run(command, check=True, capture_output=True)
    # Started by root, it would become a user who cannot read the passwords.
    file.write_text(f"listener {port} {LOOPBACK}\npassword_file {passwords}\nuser root\n{more}")
    return Peer([program("mosquitto"), "-c", str(file)], port)


@contextlib.contextmanager
def filming(server: Peer, path: str, scene: Callable[[], Image.Image], rate: int) -> Iterator[None]:
    """Publishes whatever `scene` gives at each moment, and starts again when the server does."""
    width, height = scene().size
    command = [*FFMPEG, "-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}"]
    command += ["-r", str(rate), "-probesize", "32", "-i", "-", "-pix_fmt", "yuv420p"]
    command += ["-c:v", "libx264", "-preset", "ultrafast", "-tune", "zerolatency", "-g", str(rate)]
    command += ["-threads", "1", *TO_RTSP, f"rtsp://{LOOPBACK}:{server.port}{path}"]
    over, running = threading.Event(), list[subprocess.Popen[bytes]]()

    def film() -> None:
        while not over.wait(0.2):
            with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as ffmpeg:
                running[:], due = [ffmpeg], time.monotonic()
                with contextlib.suppress(BrokenPipeError):
                    while ffmpeg.stdin and not over.wait(max(0, due - time.monotonic())):
                        due = max(due, time.monotonic() - 1 / rate) + 1 / rate
                        ffmpeg.stdin.write(scene().tobytes())
                ffmpeg.kill()

    program("ffmpeg")
    (thread := threading.Thread(target=film)).start()
    try:
        yield
    finally:
        over.set()
        for each in running:
            each.kill()
        thread.join()


class Message(NamedTuple):
    at: float
    """By `time.monotonic`."""
    topic: str
    payload: str


class Listener:
    """Hears every topic of a broker, and follows it through restarts."""

    def __init__(self, server: Peer) -> None:
        self.messages: list[Message] = []
        self._port, self._subscribed = server.port, threading.Event()
        client = self.client = Client(CallbackAPIVersion.VERSION2)
        client.username_pw_set(USER, PASSWORD)
        client.reconnect_delay_set(1, 1)
        client.on_connect = lambda *_: client.subscribe("#")  # type: ignore[assignment]
        client.on_subscribe = lambda *_: self._subscribed.set()
        client.on_message = self._hear

    def __enter__(self) -> Self:
        self.client.connect(LOOPBACK, self._port)
        self.client.loop_start()
        self._subscribed.wait(START_SECONDS)
        return self

    def __exit__(self, *exception: object) -> None:
        self.client.disconnect()
        self.client.loop_stop()

    def on(self, topic: str) -> list[Message]:
        return [each for each in self.messages if each.topic == topic]

    def last(self, topic: str) -> str | None:
        return heard[-1].payload if (heard := self.on(topic)) else None

    def _hear(self, client: Client, _: Any, message: MQTTMessage) -> None:
        self.messages.append(Message(time.monotonic(), message.topic, message.payload.decode()))
