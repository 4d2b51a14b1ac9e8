"""The client against a server that follows a script."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dualnet import Client
from dualnet.client import http
from dualnet.errors import ServiceError, SetupError, UnavailableError
from dualnet.runtime.ports import LOOPBACK

LOST = None
"""The request arrives, and its answer does not."""


@pytest.fixture
def script():
    """The statuses that the server has yet to answer with."""
    return []


@pytest.fixture
def client(script, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_DELETE(self):
            if (status := script.pop(0)) is LOST:
                return
            self.send_response(status)
            if status in (429, 503):
                self.send_header("Retry-After", "0")
            self.end_headers()
            if status in (413, 502):
                self.wfile.write(b"<html>A proxy's page</html>")
                return
            self.wfile.write(json.dumps({"changed": 3, "detail": f"It is {status}"}).encode())

    monkeypatch.setattr(http, "RECONNECT_SECONDS", 0)
    with HTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        with Client(f"{LOOPBACK}:{server.server_port}") as connected:
            yield connected
        server.shutdown()


def test_busy_and_lost_answers_are_waited_out(client, script):
    script += [429, 503, LOST, 200]
    assert (client.delete_class("a"), script) == (3, [])


def test_a_removal_whose_answer_was_lost_is_no_error(client, script):
    script += [200, LOST, 404]
    assert [client.delete_class("a"), client.delete_class("b")] == [3, 0]


def test_what_was_never_there_is_an_error(client, script):
    script += [404]
    with pytest.raises(ServiceError, match="It is 404"):
        client.delete_class("a")


def test_an_address_that_has_never_answered_is_not_waited_for(client, script):
    script += [LOST]
    with pytest.raises(UnavailableError, match="dualnet up"):
        client.delete_class("a")


@pytest.mark.parametrize(
    ("status", "cause"), [(502, "cannot reach the service"), (413, "its limit")]
)
def test_a_proxys_refusal_is_explained(client, script, status, cause):
    script += [status]
    with pytest.raises(ServiceError, match=f"{status}.*A proxy.*{cause}"):
        client.delete_class("a")


def test_a_restart_behind_a_proxy_is_waited_out(client, script):
    script += [200, 502, 200]
    assert [client.delete_class("a"), client.delete_class("b")] == [3, 3]


def test_a_proxy_that_cannot_be_used_does_not_matter_on_loopback(client, script, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("all_proxy", f"socks4://{LOOPBACK}:9")
    script += [200]
    assert Client(client.url).delete_class("a") == 3
    with pytest.raises(SetupError, match="ALL_PROXY"):
        Client("http://elsewhere.example")
