"""Projects are made, changed, trained in turn, saved and deleted while the service runs."""

import io
import logging
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from dualnet import Client
from dualnet.engine import registry
from dualnet.errors import ServiceError
from dualnet.runtime.logs import log_project
from dualnet.stores import connect
from dualnet_fast import turns
from dualnet_fast.actor import FastLearnerActor
from dualnet_fast.feed import Feed
from dualnet_fast.index.recorder import Recorder
from dualnet_fast.project import FastProject
from tests.http.support import Gate, service_here
from tests.service.support import dualnet, names
from tests.support import eventually, picture, pictures, save_timm


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with (
        mock.patch.object(turns, "SHORTEST_SECONDS", 2),
        service_here(
            tmp_path_factory.mktemp("all"), checkpoint_seconds=3, max_classes=50
        ) as running,
    ):
        yield running


@pytest.fixture
def made(service, client):
    """Makes projects, and deletes them after the test."""
    clients = []

    def made(name, **settings):
        client.projects.create(name, **settings)
        clients.append(Client(service.url, project=name))
        return clients[-1]

    yield made
    for each in clients:
        each.close()
    for project in client.projects.list()[1:]:
        client.projects.delete(project.name)


def teach(client, *colours, count=6):
    client.learn([sample for colour in colours for sample in pictures(colour, count)])
    client.wait()


def test_making_a_project_again_is_harmless_unless_it_differs(http, made):
    with ThreadPoolExecutor() as pool:
        replies = pool.map(lambda _: http.put("/projects/line").status_code, range(4))
    assert sorted(replies) == [200, 200, 200, 201]
    teach(line := made("line"), "red")
    assert http.put("/projects/line", json={"settings": {"max_classes": 3}}).status_code == 409
    listed = [(each.name, each.labeled) for each in line.projects.list()]
    assert listed == [("default", 0), ("line", 6)]
    assert http.delete("/projects/default").status_code == 409
    assert "dualnet project create" in http.get("/projects/lime/status").json()["detail"]


@pytest.mark.parametrize("name", ["%2E%2E", "a%2Fb", "a*", "a:b", "-a", "a%0A", "é", 65 * "a"])
def test_a_name_that_could_be_misread_is_refused(http, client, name):
    assert http.put(f"/projects/{name}").status_code in (404, 422)
    assert len(client.projects.list()) == 1


@pytest.mark.parametrize("spelling", ["a", "%61", "a%20", "%20a"])
def test_no_spelling_of_its_name_gets_past_a_projects_key(service, http, client, spelling):
    client.projects.create("a", api_key="its own key")
    for method, route in [("GET", ""), ("GET", "/status"), ("DELETE", "")]:
        reply = http.request(method, f"/projects/{spelling}{route}")
        assert reply.status_code in (401, 404)
    with Client(service.url, "its own key") as owner:
        owner.projects.delete("a")


@pytest.mark.parametrize(
    "name", ["backbone", "teacher", "update_predictor", "data_dir", "redis_url", "max_clases"]
)
def test_settings_cannot_name_a_file_on_the_server(http, made, tmp_path, name):
    save_timm(tmp_path, "test_resnet")
    refused = http.put("/projects/line", json={"settings": {name: str(tmp_path)}})
    assert (refused.status_code, name in refused.text) == (422, True)
    before = (line := made("line")).settings()
    for root in ("", "/projects/line"):
        assert http.patch(f"{root}/settings", json={name: str(tmp_path)}).status_code in (409, 422)
    assert line.settings() == before


@pytest.mark.parametrize(
    "slip",
    [{"width": 10**12}, {"updates_per_batch": 10**9}, {"crop_max": 1e-9, "crop_min": 1e-9}],
)
def test_a_size_that_would_stall_the_learners_is_refused(http, slip):
    refused = http.put("/projects/line", json={"settings": slip})
    assert (refused.status_code, next(iter(slip)) in refused.text) == (422, True)


def test_a_failure_of_the_default_project_spares_the_others(client, made, monkeypatch):
    monkeypatch.setattr(registry, "BROKEN_SECONDS", 0)
    teach(line := made("line"), "red", "blue")
    failures, apply_next = [], Feed.apply_next

    def fail_once(feed):
        if not feed._store._redis.layout.project_id and not failures:
            failures.append(feed)
            raise RuntimeError("a fault in one model")
        return apply_next(feed)

    with mock.patch.object(Feed, "apply_next", fail_once):
        eventually(lambda: failures)
    assert names(line, "red") + names(client, "red") == ("red", None)


def test_a_new_gateway_waits_for_labels_that_an_earlier_one_took(service, made, monkeypatch):
    monkeypatch.setattr("dualnet.engine.answering.WAIT_SECONDS", 10**6)
    line = made("line")
    with ThreadPoolExecutor() as pool, Gate(Recorder, "embed") as gate:
        line.learn(picture("red"), "red")
        eventually(lambda: gate.calls)
        line.change_settings(api_key="a new one")  # The gateway then builds its service anew.
        with (
            Client(service.url, "a new one", project="line") as owner,
            Gate(Feed, "reflect") as asked,
        ):
            asked.open()
            answer = pool.submit(names, owner, "red")
            eventually(lambda: asked.calls)
            gate.open()
            assert (asked.calls[0][1], answer.result()) == (1, ("red",))
            owner.change_settings(api_key=None)


def test_each_project_has_its_own_model_and_limits(made):
    small, usual = made("small", max_classes=1, image_size=48, width=4), made("usual")
    assert small.learn(pictures("red", 1) + pictures("blue", 1)).accepted == 1
    teach(usual, "red", "blue")
    assert small.embed(picture("red")).shape != usual.embed(picture("red")).shape
    assert small.change_settings(max_classes=None)["max_classes"] == 50
    with pytest.raises(ServiceError, match="image_size cannot change"):
        small.change_settings(image_size=32)


def test_a_changed_share_of_unknowns_gives_the_threshold_of_a_project_made_with_it(made):
    def novelty(client):
        return client.predict(picture("red", 100)).novelty

    still = {"slow_learning": False, "promotion_interval": 10**6}
    changed, strict = made("changed", **still), made("strict", unknown_share=0.4, **still)
    for client in (changed, strict):
        teach(client, "red", "blue", count=30)
    assert novelty(changed) < 0.99 * novelty(strict)
    assert changed.change_settings(unknown_share=0.4)["unknown_share"] == 0.4
    changed.wait()
    assert novelty(changed) == pytest.approx(novelty(strict), rel=1e-3)


def test_both_learners_take_the_projects_in_turn(made):
    def steps(client):
        status = client.status()
        return status.slow.steps if status.fast.slow_snapshot and not status.fast.backlog else 0

    first, second = made("first"), made("second")
    teach(first, "red", "blue")
    teach(second, "green", "grey")
    for client in (first, second, first):
        eventually(lambda it=client: it.status().fast.waits_for_turn)
        before = steps(client)
        eventually(lambda it=client, before=before: steps(it) > before)
    assert names(first, "red", "blue") + names(second, "grey") == ("red", "blue", "grey")
    assert first.status().warnings == second.status().warnings == []


def test_an_idle_project_is_unloaded_and_comes_back_as_it_was(made, monkeypatch):
    teach(line := made("line", slow_learning=False, promotion_interval=10**6), "red", "blue")
    before = line.predict(picture("red"))
    with mock.patch.object(
        FastProject, "close", autospec=True, side_effect=FastProject.close
    ) as spy:
        monkeypatch.setattr(registry, "IDLE_SECONDS", 1)
        eventually(lambda: any(call.args[0]._id for call in spy.call_args_list))
    assert (line.status().settled, line.status().warnings) == (True, [])
    monkeypatch.undo()
    after = line.predict(picture("red"))
    assert (after.revision, after.confidence) == (before.revision, pytest.approx(before.confidence))


def test_a_deleted_project_leaves_nothing_and_its_name_starts_afresh(service, client, made):
    teach(line := made("line"), "red", "blue")
    eventually(lambda: line.status().fast.slow_snapshot)
    assert client.projects.delete("line") == 12
    assert list((service.settings.data_dir / "projects").iterdir()) == []
    for url in (service.settings.redis_url, service.settings.volatile_redis_url):
        with connect(url) as redis:
            assert redis.keys("dualnet-project:*") == []
    with pytest.raises(ServiceError, match="No project"):
        line.predict(picture("red"))
    assert names(made("line"), "red") == (None,)


def test_commands_make_save_and_restore_a_project_that_replicas_then_serve(service, made, tmp_path):
    def run(*arguments, **variables):
        done = dualnet(*arguments, DUALNET_URL=service.url, **variables)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    run("project", "create", "line", "--set=max_classes=7")
    teach(made("line"), "red", "blue")
    assert "also save line" in run("backup", tmp_path / "default.zip")
    run("backup", file := tmp_path / "line.zip", DUALNET_PROJECT="line")
    assert "12 samples" in run("project", "delete", "line", "--yes")
    assert "held no service" in run(
        "restore", file, "--project=moved", f"--data-dir={tmp_path}/new"
    )

    with service_here(tmp_path / "new", predictors=1) as there, Client(there.url) as client:
        assert client.change_settings(max_classes=5)["max_classes"] == 5
        with Client(there.url, project="moved") as moved:
            teach(moved, "green")
            eventually(
                lambda: moved.predict(picture("red")) and moved.status().predictors[0].images
            )
            with mock.patch.object(FastLearnerActor, "predict", side_effect=ConnectionError):
                assert names(moved, "red", "green") + names(client, "red") == ("red", "green", None)
    with service_here(tmp_path / "new") as there, Client(there.url, project="moved") as moved:
        moved.wait()
        assert moved.status().classes == {"blue": 6, "green": 6, "red": 6}
        with Client(there.url) as client:
            assert (client.settings()["max_classes"], moved.settings()["max_classes"]) == (5, 7)


def test_every_line_of_the_log_names_its_project(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    caplog.handler.addFilter(lambda record: setattr(record, "project", log_project.get()) or True)
    with service_here(tmp_path) as service, Client(service.url, project="line-2") as line:
        line.projects.create("line-2")
        line.learn([picture("red"), picture("red", 1)], ["Red", "red"])
        line.wait()
        line.pin()
        line.backup(io.BytesIO())
    lines = [
        (it.project, it.getMessage()) for it in caplog.records if it.name.startswith("dualnet")
    ]
    assert {project for project, _ in lines} == {"default", "line-2"}
    for words in ("New class", "differ only by case", "Predictions come from"):
        assert {project for project, text in lines if words in text} == {"line-2"}
