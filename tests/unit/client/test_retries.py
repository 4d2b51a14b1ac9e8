"""The client against a server that follows a script."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dualnet import Client
from dualnet.client import http
from dualnet.errors import ServiceError, UnavailableError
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
