"""RTSP over TLS and UDP and with SHA-2 digests, and a private authority for the outputs."""

import contextlib
import json
import re
import socket
import socketserver
import threading

import pytest
from PIL import Image

from dualnet.errors import UnavailableError
from dualnet.runtime.ports import LOOPBACK, free_port
from dualnet_bench.camera import peers
from dualnet_bench.camera.peers import PASSWORD, USER
from dualnet_camera.address import Address
from dualnet_camera.feeds.relay import Relay
from dualnet_cli.launch import conda_forge
from tests.cameras import certificate, challenge, colour_of, is_signed, read_once, web_server
from tests.films import needs_ffmpeg, save_film
from tests.http.camera.support import watch_once
from tests.support import COLOURS, eventually

RED = Image.new("RGB", (128, 64), COLOURS["red"])
ANYONE = [{"user": "any", "permissions": [{"action": "publish"}, {"action": "read"}]}]


@contextlib.contextmanager
def streaming(folder, **settings):
    mediamtx = conda_forge.install("mediamtx") / "mediamtx"
    with (
        peers.rtsp_server(mediamtx, folder, **settings) as server,
        peers.filming(server, "/gate", lambda: RED, 10),
    ):
        yield server


def outcome_of(*source):
    try:
        return colour_of(read_once(*source))
    except UnavailableError as error:
        return str(error)


@contextlib.contextmanager
def in_front_of(server, refusal):
    """Passes each request on, unless `refusal` gives a status and headers to answer it with."""

    class Front(socketserver.StreamRequestHandler):
        def handle(self):
            with socket.create_connection((LOOPBACK, server.port)) as back:
                threading.Thread(target=self.pass_back, args=[back], daemon=True).start()
                while request := b"".join(iter(self.line, b"")).decode():
                    if answer := refusal(request):
                        number = re.search(r"CSeq: \d+", request)[0]
                        self.wfile.write(f"RTSP/1.0 {answer}\r\n{number}\r\n\r\n".encode())
                    else:
                        back.sendall(f"{request}\r\n".encode())

        def line(self):
            return self.rfile.readline().removeprefix(b"\r\n")

        def pass_back(self, back):
            with contextlib.suppress(OSError):
                while data := back.recv(2**16):
                    self.wfile.write(data)

    with socketserver.ThreadingTCPServer((LOOPBACK, 0), Front) as front:
        front.daemon_threads = True
        threading.Thread(target=front.serve_forever, args=[0.01]).start()
        try:
            yield f"{LOOPBACK}:{front.server_address[1]}"
        finally:
            front.shutdown()


@needs_ffmpeg
@pytest.mark.parametrize("offers", [["SHA-256"], ["MD5", "SHA-256"], ["SHA-512-256"]])
def test_an_rtsp_camera_with_a_sha_digest_takes_the_password(tmp_path, offers):
    logins = []

    def refusal(request):
        header = (re.findall(r"Authorization: (.*)\r", request) or [None])[0]
        logins.extend([header] * bool(header))
        if not is_signed(header, *request.split()[:2], offers[-1], USER, PASSWORD):
            headers = [f"WWW-Authenticate: {challenge(each)}" for each in offers]
            return "\r\n".join(["401 Unauthorized", *headers])
        return None

    with (
        streaming(tmp_path, authInternalUsers=ANYONE) as server,
        in_front_of(server, refusal) as at,
    ):
        assert "refuses the user name" in outcome_of(f"rtsp://{USER}:wrong@{at}/gate")
        assert len(logins) == 1
        eventually(lambda: outcome_of(f"rtsp://{USER}:{PASSWORD}@{at}/gate") == "red", 30, 0.5)


@needs_ffmpeg
def test_an_rtsp_camera_that_offers_only_udp_is_read(tmp_path):
    def refusal(request):
        return "RTP/AVP/TCP" in request and "461 Unsupported Transport"

    port = free_port() & ~1
    udp = {"rtpAddress": f"{LOOPBACK}:{port}", "rtcpAddress": f"{LOOPBACK}:{port + 1}"}
    with (
        streaming(tmp_path, rtspTransports=["tcp", "udp"], **udp) as server,
        in_front_of(server, refusal) as at,
    ):
        eventually(lambda: outcome_of(f"rtsp://{USER}:{PASSWORD}@{at}/gate") == "red", 30, 0.5)


@needs_ffmpeg
def test_rtsps_is_pinned_or_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    own, port = str(certificate(tmp_path / "own.pem")), free_port()
    tls = {"rtspEncryption": "optional", "rtspServerKey": own, "rtspServerCert": own}
    url = f"rtsps://{USER}:{PASSWORD}@{LOOPBACK}:{port}/gate"
    with streaming(tmp_path, rtspsAddress=f"{LOOPBACK}:{port}", **tls) as server:
        eventually(lambda: outcome_of(url) == "red", 30, 0.5)
        assert "refuses the user name" in outcome_of(url.replace(PASSWORD, "wrong"))
        authority = certificate(tmp_path / "ca.pem")
        assert "not trusted" in outcome_of(url, authority)
        server.kill()
        certificate(tmp_path / "own.pem", authority)
        server.start()
        eventually(lambda: "another certificate" in outcome_of(url), 30, 0.5)
        eventually(lambda: outcome_of(url, authority) == "red", 30, 0.5)


def test_the_relay_logs_in_for_no_other_program():
    with web_server(None) as camera:
        relay = Relay(Address.parse(f"rtsp://me:secret@{camera.place}/", ["rtsp"]), None)
        with socket.create_connection(Address.parse(relay.url, ["rtsp"]).endpoint, 20) as other:
            other.sendall(
                f"DESCRIBE {relay.url} RTSP/1.0\r\nUser-Agent: dualnet/0\r\n\r\n".encode()
            )
            assert other.recv(100) == b""


def test_a_private_authority_serves_the_broker_and_the_webhook(service, tmp_path, broker):
    authority = certificate(tmp_path / "ca.pem")
    signed, film = certificate(tmp_path / "a.pem", authority), save_film(tmp_path / "a.mp4", [RED])
    with (
        peers.broker(tmp_path, f"certfile {signed}\nkeyfile {signed}\n") as secure,
        web_server(lambda it: it.reply(204), signed) as hook,
    ):
        outputs = f"--mqtt={secure.url('mqtts')}", f"--webhook=https://{hook.place}/"
        run = watch_once(service.url, film, *outputs)
        assert (run.returncode, "not trusted" in run.stderr, hook.asked) == (1, True, [])
        run = watch_once(service.url, film, *outputs, "--ca-file", authority)
        assert run.returncode == 0, run.stderr
        assert [json.loads(each.body)["best"] for each in hook.asked] == ["red"]
