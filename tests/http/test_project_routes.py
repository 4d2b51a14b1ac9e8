"""Nothing crosses between projects, on any route, and a project's key opens no other."""

import io
import zipfile
from base64 import b64encode

import pytest

from dualnet import Client, Sample
from dualnet.stores import connect
from dualnet_gateway.http.auth import OPEN_PATHS
from dualnet_gateway.http.projects import WHOLE_SERVICE
from tests.http.support import service_here
from tests.support import picture, pictures

KEY, SECRET = "the service's", "confidential"
IMAGE = {"content": picture("red", 500)}
FRAME = b64encode(IMAGE["content"]).decode()
KEPT = {"image": FRAME, "time": 0, "label": "ours", "confidence": 1, "unknown": False}
KEPT |= {"model_version": "v1", "revision": "ours"}
CALLS = [
    ("POST", "/stream", IMAGE | {"params": {"label": "ours", "id": "both"}}),
    ("POST", "/test-set", {"content": picture("red", 501), "params": {"label": "ours"}}),
    ("POST", "/predict", IMAGE | {"params": {"explain": True, "store": True}}),
    ("GET", "/predict", IMAGE),
    ("POST", "/embed", IMAGE),
    ("POST", "/preview", IMAGE),
    *(("GET", path, {}) for path in ["/samples", "/samples/{id}", "/samples/{id}/image"]),
    *(("GET", path, {}) for path in ["/classes", "/test-set", "/review", "/review/suspects"]),
    *(("GET", path, {}) for path in ["/status", "/quality", "/progress", "/metrics"]),
    *(("GET", path, {}) for path in ["/versions", "/settings", "/healthz", "/readyz"]),
    *(("GET", path, {}) for path in ["/groups", "/review/confident", "/samples/{id}/similar"]),
    *(("GET", path, {}) for path in ["/pending", "/samples/{id}/original"]),
    ("POST", "/predictions", {"json": KEPT}),
    ("PUT", "/cameras/{name}", {"json": {"regions": [], "frame": FRAME}}),
    ("PUT", "/cameras/{name}/region", {"json": {"box": [0, 0, 0.5, 1]}}),
    *(("GET", path, {}) for path in ["/predictions", "/cameras", "/cameras/{name}/frame"]),
    ("DELETE", "/cameras/{name}", {}),
    ("PUT", "/review/declined", {"json": {"ids": ["both"]}}),
    ("GET", "/review/audit", {}),
    ("PUT", "/claims/{holder}", {"json": {"ids": ["both"]}}),
    ("PUT", "/labels", {"json": {"ids": ["both"], "label": "ours", "change": "both"}}),
    ("GET", "/labels", {"params": {"since": "2020-01-01T00:00:00Z"}}),
    ("POST", "/changes/{change}/undo", {}),
    ("PUT", "/samples/{id}/label", {"json": {"label": "both"}}),
    ("GET", "/classes/{name}", {}),
    ("PATCH", "/classes/{name}", {"json": {"name": "renamed"}}),
    ("PUT", "/samples/{id}/label", {"json": {"label": "both"}}),
    ("POST", "/slow/pause", {}),
    ("POST", "/slow/resume", {}),
    ("POST", "/versions/{version}/pin", {}),
    ("DELETE", "/versions/pin", {}),
    ("POST", "/versions/{version}/rollback", {}),
    ("PATCH", "/settings", {"json": {"unknown_share": 0.2, "good_classes": ["both"]}}),
    ("GET", "/inspection", {}),
    ("GET", "/model", {}),
    ("POST", "/backup", {}),
    ("POST", "/reset", {}),
    ("DELETE", "/test-set", {}),
    ("DELETE", "/classes/{name}", {"params": {"keep_images": True}}),
    ("DELETE", "/labels", {"params": {"since": "2020-01-01T00:00:00Z"}}),
    ("DELETE", "/samples/{id}", {}),
]
"""In an order in which each succeeds. Every project has a sample and a class named `both`."""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    still = {"slow_learning": False, "promotion_interval": 10**6}
    keys = {"api_key": KEY, "predict_key": "default predicts"}
    with service_here(tmp_path_factory.mktemp("projects"), **still | keys) as running:
        with Client(running.url, KEY) as client:
            for name in ("a", "b"):
                client.projects.create(
                    name, api_key=f"{name} teaches", predict_key=f"{name} predicts"
                )
        yield running


@pytest.fixture
def routes(http):
    paths = http.get("/openapi.json", headers=bearer(KEY)).json()["paths"]
    return {
        (method.upper(), path)
        for path, methods in paths.items()
        for method in methods
        if not path.startswith("/projects/{project}/")
    }


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def filled(path):
    return path.format(
        id="both", name="both", change="both", holder="both", version="v1", exporter="node"
    )


def text_of(reply):
    if reply.headers["content-type"] != "application/zip":
        return reply.content
    with zipfile.ZipFile(io.BytesIO(reply.content)) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def teach_secrets(client):
    client.learn([Sample(each.image, SECRET, name=SECRET) for each in pictures("red", 8)])
    client.learn([Sample(picture("blue"), "both", id="both"), *pictures("blue", 8, start=1)])
    client.learn(Sample(picture("grey"), id=SECRET))
    client.add_tests(picture("red", 99), SECRET)
    client.wait()
    client.predict(picture("grey"), store=True, source=SECRET)
    client.cameras.report("both", [], picture("grey"))
    client.cameras.draw("both", (0, 0, 1, 0.5), SECRET)
    client.pin()
    client.pause()


def all_of(client):
    status = client.status()
    return (
        (status.stream, status.classes, status.revision, status.pinned, status.slow.paused),
        (list(client.samples()), client.image("both"), client.test_classes(), client.settings()),
        (list(client.history.list()), [each.drawn for each in client.cameras.list()]),
        (client.quality().count, [each.name for each in client.versions().versions]),
    )


def test_every_route_is_tried(routes):
    of_a_project = {each for each in routes if not WHOLE_SERVICE.fullmatch(each[1])}
    assert {(method, path) for method, path, _ in CALLS} == of_a_project


@pytest.mark.parametrize("used", ["default", "a"])
def test_no_route_shows_or_changes_another_project(service, http, used):
    with Client(service.url, KEY) as client:
        client.projects.create(f"beside-{used}")
    names = [f"beside-{used}", *["default"] * (used != "default")]
    others = [Client(service.url, KEY, project=name) for name in names]
    for other in others:
        teach_secrets(other)
    before = list(map(all_of, others))
    root = "" if used == "default" else f"/projects/{used}"
    for method, path, options in CALLS:
        reply = http.request(method, root + filled(path), headers=bearer(KEY), **options)
        assert reply.is_success, (method, path, reply.text)
        assert SECRET.encode() not in text_of(reply), (method, path)
        assert list(map(all_of, others)) == before, (method, path)
    for other in others:
        other.close()


@pytest.mark.parametrize("key", ["a teaches", "a predicts", "default predicts", ""])
def test_a_key_opens_no_route_of_another_project(http, routes, key):
    roots = ["/projects/b", "/projects/none", *["", "/projects/default"] * key.startswith("a")]
    closed = [(method, path) for method, path in routes if not OPEN_PATHS.fullmatch(path)]
    asked = [(method, root + filled(path)) for root in roots for method, path in closed]
    asked += [("GET", "/projects"), *((it, "/projects/a") for it in ("GET", "PUT", "DELETE"))]
    for method, path in asked:
        reply = http.request(method, path, headers=bearer(key) if key else {})
        assert reply.status_code in (401, 403), (method, path)


def test_a_projects_keys_open_it_and_cannot_take_from_the_others(http):
    def status(method, route, key, **options):
        return http.request(
            method, f"/projects/b{route}", headers=bearer(key), **options
        ).status_code

    assert (
        status("GET", "/status", "b teaches")
        == status("POST", "/predict", "b predicts", **IMAGE)
        == 200
    )
    assert status("GET", "/status", "b predicts") == 403
    assert status("POST", "/predict?store=true", "b predicts", **IMAGE) == 403
    assert status("PATCH", "/settings", "b teaches", json={"max_labeled": 10**9}) == 403
    assert status("GET", "/predict?id=both", "b predicts") == 403
    assert status("GET", "/samples/both/original", "b predicts") == 403
    assert status("PATCH", "/settings", "b teaches", json={"predict_key": "n"}) == 422
    assert status("PATCH", "/settings", "b teaches", json={"predict_key": "a new one"}) == 200
    assert status("POST", "/predict", "b predicts", **IMAGE) == 401
    assert "key" not in http.get("/projects/b/settings", headers=bearer("b teaches")).text


@pytest.mark.parametrize(
    "path", ["/projects/b/status", "/projects", "/metrics/projects", "/%2E%2E/b/status", "//status"]
)
def test_no_path_leads_out_of_a_project(http, path):
    reply = http.get(f"/projects/a{path}", headers=bearer("a teaches"))
    assert reply.status_code in (403, 404)
    assert http.get(f"/projects/a{path}", headers=bearer(KEY)).status_code == 404


def test_a_redirect_stays_in_the_project(service, http):
    reply = http.get("/projects/a/status/", headers=bearer("a teaches"))
    assert reply.headers["location"] == f"{service.url}/projects/a/status"


def test_no_name_is_in_a_key_or_a_path_and_no_key_is_stored(service):
    with Client(service.url, KEY, project="telltale") as client:
        client.projects.create("telltale", api_key="kept as a digest")
        client.learn(pictures("red", 2))
        client.wait()
    with connect(service.settings.redis_url) as redis:
        assert not redis.keys("*telltale*")
        assert b"kept as" not in redis.hget("dualnet-projects:list", "telltale")
    assert not list(service.settings.data_dir.rglob("*telltale*"))
