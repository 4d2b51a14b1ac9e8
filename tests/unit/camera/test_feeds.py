"""Folders, HTTP cameras, and keeping up with a stream."""

import base64
import contextlib
import os
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from dualnet.errors import UnavailableError
from dualnet_camera.address import Address
from dualnet_camera.feeds.folder import Folder
from dualnet_camera.feeds.stream import MOST_LAG_SECONDS, Pace
from dualnet_camera.feeds.web import WebCamera
from tests.support import COLOURS, encode, eventually


def photo(colour, format="JPEG"):
    noise = np.random.default_rng(0).normal(COLOURS[colour], 20, (96, 128, 3))
    return encode(noise.clip(0, 255).astype(np.uint8), format)


def colour_of(feed):
    """By the last rows, which a half-written file lacks."""
    mean = np.asarray(feed.take(0)[-1].image())[-8:].mean(axis=(0, 1))
    return next(name for name, it in COLOURS.items() if np.abs(mean - it).max() < 10)


def polled(folder):
    folder.poll()
    return colour_of(folder)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP", "TIFF", "WEBP"])
def test_a_file_is_not_read_until_it_is_whole(tmp_path, format):
    (tmp_path / "a.jpg").write_bytes(photo("red"))
    folder, whole = Folder(tmp_path, every=1), photo("blue", format)
    for size in (0, 10, len(whole) // 2):
        (tmp_path / f"b.{format}").write_bytes(whole[:size])
        assert polled(folder) == "red"
    (tmp_path / f"b.{format}").write_bytes(whole)
    assert polled(folder) == "blue"


def test_a_jpeg_whose_size_was_set_first_is_not_whole(tmp_path):
    (tmp_path / "a.jpg").write_bytes(photo("red"))
    whole = photo("blue")
    (tmp_path / "b.jpg").write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    assert polled(Folder(tmp_path, every=1)) == "red"


def test_the_newest_file_is_the_last_to_arrive_wherever_it_lies(tmp_path):
    (first := tmp_path / "z.jpg").write_bytes(photo("red"))
    folder = Folder(tmp_path, every=1)
    assert polled(folder) == "red"
    (tmp_path / "2026-01-01").mkdir()
    (copy := tmp_path / "2026-01-01/a.JPG").write_bytes(photo("blue"))
    eventually(lambda: os.utime(copy, (0, 0)) or copy.stat().st_ctime > first.stat().st_ctime)
    for litter in (".b.jpg", "c.jpg.part"):
        (tmp_path / litter).write_bytes(photo("green"))
    assert polled(folder) == "blue"
    copy.unlink()
    assert polled(folder) == "blue"
    tmp_path.rename(tmp_path.with_name(f"{tmp_path.name}-gone"))
    with pytest.raises(UnavailableError, match="cannot be read"):
        polled(folder)


def test_files_that_never_stop_coming_are_still_read(tmp_path):
    folder = Folder(tmp_path, every=1)
    for colour in ("red", "blue", "green"):
        for number in range(9):
            (tmp_path / f"{time.time_ns()}-{number}.jpg").write_bytes(photo(colour))
        assert polled(folder) == colour


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        login = b"Basic " + base64.b64encode(b"me:p@ss")
        if self.headers.get("Authorization", "").encode() != login:
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            return self.end_headers()
        self.server.requests += 1
        self.send_response(404 if self.path == "/absent" else 200)
        if self.path != "/stream":
            self.end_headers()
            return self.wfile.write(b"<html>" if self.path == "/" else photo(self.server.colour))
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        with contextlib.suppress(OSError):
            while not self.server.over.wait(0.05):
                self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\n\r\n")
                self.wfile.write(photo(self.server.colour) + b"\r\n")
        return None

    def log_message(self, *arguments):
        pass


def self_signed(folder):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=camera"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


@pytest.fixture
def camera(request, tmp_path):
    """Its feeds' threads end with it."""
    scheme = getattr(request, "param", "http")

    class Ending(WebCamera):
        def _read(self):
            if server.over.is_set():
                threading.Event().wait()
            return super()._read()

    def feed(path, password="p@ss"):
        url = f"{scheme}://me:{password}@127.0.0.1:{server.server_port}{path}"
        stream = Ending(Address.parse(url, [scheme]), every=1)
        threading.Thread(target=stream.run, daemon=True).start()
        return stream

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if scheme == "https":
            server.socket = self_signed(tmp_path).wrap_socket(server.socket, server_side=True)
        vars(server).update(colour="red", requests=0, over=threading.Event(), feed=feed)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.over.set()
        server.shutdown()


@pytest.mark.parametrize("camera", ["http", "https"], indirect=True)
@pytest.mark.parametrize("path", ["/snapshot.jpg", "/cgi-bin/snap.cgi?channel=1%20a", "/stream"])
def test_snapshots_and_mjpeg_show_the_newest_picture(camera, path):
    feed = camera.feed(path)
    assert colour_of(feed) == "red"
    camera.colour = "blue"
    eventually(lambda: colour_of(feed) == "blue", seconds=20)


def test_a_snapshot_is_fetched_only_when_it_is_due(camera):
    feed = camera.feed("/snapshot.jpg")
    feed.take(0)
    assert feed.take(due := time.monotonic() + 0.3)[-1].at >= due
    assert camera.requests == 2


@pytest.mark.parametrize(
    ("path", "password", "cause"),
    [("/a", "hunter2", "the password"), ("/absent", "p@ss", "that path"), ("/", "p@ss", "Check")],
)
def test_a_fault_is_named_without_the_password(camera, path, password, cause):
    with pytest.raises(UnavailableError, match=cause) as raised:
        camera.feed(path, password).take(0)
    assert password not in str(raised.value)


@pytest.mark.parametrize(("cost", "key_every"), [(0.01, 50), (0.1, 50), (0.1, 1), (0.3, 250)])
def test_a_slow_decoder_drops_frames_and_does_not_fall_behind(cost, key_every):
    pace, now, lags, last = Pace(), 0, [], -1
    for number in range(2500):
        now = max(now, number / 25)
        if pace.admits(now, number / 25, is_key := number % key_every == 0):
            assert is_key or number == last + 1
            now, last = now + cost, number
            lags.append(now - number / 25)
        pace.done(now)
    assert max(lags) <= MOST_LAG_SECONDS + 2 * cost
    assert len(lags) == 2500 if cost < 1 / 25 else len(lags) >= 2500 / max(key_every, 4)


@pytest.mark.parametrize("arrival", [lambda at: 5 * at, lambda at: 6 if 4 < at < 6 else at])
def test_a_wrong_clock_or_a_stall_of_the_network_costs_no_frame(arrival):
    pace, now = Pace(), 0
    for number in range(250):
        now = max(now, arrival(number / 25))
        assert pace.admits(now, number / 25, is_key=not number)
        pace.done(now := now + 0.01)
