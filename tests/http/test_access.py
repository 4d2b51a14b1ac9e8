"""Strangers, other sites' pages, and requests that are too large or make no sense."""

import contextlib
import gzip
import json
import os
import re
import select
import socket
import subprocess
import sys
import zlib
from ipaddress import IPv4Network

import httpx
import jsonschema
import pytest
from fastapi import Response
from fastapi.testclient import TestClient

from dualnet.project import DEFAULT
from dualnet.runtime.ports import LOOPBACK
from dualnet.settings import Settings
from dualnet_gateway.http import docker_host
from dualnet_gateway.http.auth import Access
from dualnet_gateway.http.projects import Target
from tests.support import eventually, picture

IMAGE = picture("grey", 998)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://elsewhere.example"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"host": "rebound.example:80", "origin": "http://rebound.example:80"}, 403),
        ({"host": "127.0.0.1.rebound.example"}, 403),
        ({"host": "localhost:80", "origin": "http://localhost:80"}, 202),
        ({"host": "[::1]:80", "origin": "http://[::1]:80"}, 202),
        ({"host": "line-3.local"}, 202),
        ({"host": "Allowed.example"}, 202),
        ({"origin": "https://allowed.example"}, 202),
    ],
    ids=str,
)
def test_without_a_key_only_its_own_pages_may_post(http, headers, status):
    assert http.post("/stream", content=IMAGE, headers=headers).status_code == status


@contextlib.contextmanager
def unfinished_upload(service, header, sent=b""):
    with socket.create_connection((LOOPBACK, httpx.URL(service.url).port), 60) as connection:
        connection.sendall(
            b"POST /stream HTTP/1.1\r\nHost: localhost\r\n%b\r\n\r\n" % header + sent
        )
        yield connection


@pytest.mark.parametrize(
    ("header", "sent"),
    [
        (b"Content-Length: 1000000000000", b""),
        (b"Transfer-Encoding: chunked", b"ffffffff\r\n" + bytes(1_000_001)),
    ],
    ids=["announced", "chunked"],
)
def test_too_large_a_body_is_refused_before_it_has_come(service, header, sent):
    with unfinished_upload(service, header, sent) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


IN_A_PROJECT = "^/projects/.project./"
"""These are the bare routes again."""


def test_uploads_at_once_are_bounded_together(service, http):
    with contextlib.ExitStack() as stack:
        upload = service, b"Content-Length: 1000000", bytes(900_000)
        uploads = [stack.enter_context(unfinished_upload(*upload)) for _ in range(5)]
        answered, _, _ = select.select(uploads, [], [], 60)
        assert {each.recv(12) for each in answered} == {b"HTTP/1.1 503"}
    eventually(lambda: http.post("/predict", content=IMAGE).is_success)


def test_schemathesis_finds_no_server_error(service, tmp_path):
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"]
    command += ["--seed=1", "--max-examples=25", "--phases=examples,coverage,fuzzing"]
    command += ["--checks=not_a_server_error,status_code_conformance,response_schema_conformance"]
    # These would wipe or freeze the service that other tests share. Other tests call them.
    command += [
        f"--exclude-path-regex={IN_A_PROJECT}|^/(reset|slow/pause|versions/.+/(pin|rollback))$"
    ]
    environment = os.environ | {"no_proxy": LOOPBACK}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert int(re.search(r"(\d+) generated", run.stdout)[1]) > 100


def test_head_is_get_with_no_body(http):
    for path in ("/healthz", "/readyz", "/", "/status"):
        reply = http.head(path)
        assert (reply.status_code, reply.content) == (200, b"")
    assert http.head("/stream").status_code == 405


def test_a_compressed_body_is_unpacked_within_the_limit(http):
    def post(body, encoding="gzip"):
        return http.post("/stream", content=body, headers={"content-encoding": encoding})

    [plain] = post(IMAGE, "identity").json()["results"]
    halves = gzip.compress(IMAGE[:999]) + gzip.compress(IMAGE[999:])
    for reply in (post(gzip.compress(IMAGE)), post(halves), post(zlib.compress(IMAGE), "deflate")):
        assert reply.json()["results"][0]["id"] == plain["id"]
    refusals = [
        post(gzip.compress(bytes(10**8))),
        post(halves[:-9]),
        post(IMAGE),
        post(IMAGE, "br"),
    ]
    assert [each.status_code for each in refusals] == [413, 422, 422, 415]
    assert "gzip data" in post(halves, "").json()["detail"]


@pytest.mark.parametrize("path", ["/predict", "/stream"])
def test_a_body_of_many_small_values_is_refused_unparsed(http, path):
    field = {"/predict": "images", "/stream": "samples"}[path]
    body = json.dumps({field: ["metadata"] * 1000 + [1] * 50_000}).encode()
    reply = http.post(path, content=gzip.compress(body), headers={"content-encoding": "gzip"})
    assert (reply.status_code, len(reply.content) < 1000) == (413, True)


def test_a_cameras_report_is_bounded(http):
    regions = [
        {"name": str(at), "box": [0, 0, 1, 1], "trouble": "\u20ac" * 1000} for at in range(99)
    ]
    reply = http.put("/cameras/wordy", json={"regions": regions})
    assert (reply.status_code, "bytes at most" in reply.text) == (422, True)


@pytest.mark.parametrize(
    ("address", "status"), [("172.18.0.1", 200), ("192.168.65.1", 200), ("192.168.1.7", 403)]
)
def test_under_compose_with_no_key_only_dockers_host_is_let_in(monkeypatch, address, status):
    async def let_in(scope, receive, send):
        scope["target"] = Target(DEFAULT, "/samples", None)
        await Access(Response(), Settings(compose_url="http://127.0.0.1:8000"))(
            scope, receive, send
        )

    monkeypatch.setattr(docker_host, "_networks", lambda: [IPv4Network("172.18.0.0/16")])
    caller = TestClient(let_in, "http://127.0.0.1", client=(address, 1))
    assert caller.get("/samples").status_code == status


def test_the_docs_work_under_any_path(http):
    assert "url: 'openapi.json'" in http.get("/docs").text.replace('"', "'")
    assert http.get("/openapi.json").json()["servers"] == [{"url": "."}]


def test_the_docs_have_each_projects_routes_and_examples_that_fit(http):
    api = http.get("/openapi.json").json()
    assert "/projects/{project}/samples/{id}/label" in api["paths"]
    assert "/projects/{project}/projects" not in api["paths"]
    operations = [each for methods in api["paths"].values() for each in methods.values()]
    assert len({each["operationId"] for each in operations}) == len(operations)
    parts = [
        it
        for each in operations
        for it in [each.get("requestBody", {}), *each["responses"].values()]
    ]
    bodies = [each.get("content", {}).get("application/json", {}) for each in parts]
    shown = [each for each in bodies if "example" in each]
    assert len(shown) > 10
    for each in shown:
        jsonschema.validate(each["example"], each["schema"] | {"components": api["components"]})


def test_text_that_is_not_utf8_or_comes_twice_makes_no_class(http, client):
    before = client.classes()
    for reply in (
        http.post("/stream?label=%ff", content=IMAGE),
        http.post("/stream?label=a&label=b", content=IMAGE),
        http.post("/stream", files={"image": IMAGE, "label": (None, b"\xff")}),
        http.delete("/classes/%ff"),
    ):
        assert reply.status_code == 422
    assert client.classes() == before
