"""Browsing and correcting over HTTP, in Python and on the command line."""

import itertools
import json
import re
from datetime import datetime

import pytest

from dualnet import Sample
from dualnet.errors import InputError, ServiceError
from dualnet.sources import open_source
from tests.service.support import dualnet
from tests.support import picture, pictures

SEEDS = itertools.count(20_000, 100)
ODD_NAMES = ["a/image", "a/label", "..", ".", "50%2F", "?x=1#y", "<b>猫</b> & co", "a\\b", "*"]


def fresh(count=1):
    """Of a colour that other tests seldom teach."""
    return [each.image for each in pictures("green", count, next(SEEDS))]


def ranking(client, image):
    return [each.label for each in client.predict(image, top_k=1000).top]


def test_the_next_prediction_reflects_each_change(client):
    [image] = fresh()
    id = client.learn(image).results[0].id
    client.wait()
    assert client.label(id, "lime").label == "lime"
    assert "lime" in ranking(client, image)
    client.label(id, "mint")
    assert {"lime", "mint"}.intersection(ranking(client, image)) == {"mint"}
    client.rename_class("mint", "moss")
    assert {"mint", "moss"}.intersection(ranking(client, image)) == {"moss"}
    [nearest, *_] = client.predict(image, explain=True).similar
    assert (nearest.id, nearest.label) == (id, "moss")
    client.delete(id)
    assert "moss" not in ranking(client, image)


def test_labels_of_a_span_are_taken_back_and_their_images_come_up_for_review(client):
    earlier, *later = fresh(4)
    kept = client.learn(earlier, "fern").results[0].id
    since = datetime.now()
    ids = {each.id for each in client.learn(later, "night").results}
    client.label(kept, "night")
    assert client.take_back(since, dry_run=True) == client.classes()["night"] == 4
    assert client.take_back(since, restore=True) == 4
    client.wait()
    assert "night" not in client.status().classes
    assert client.sample(kept).label == "fern"
    assert ids <= {each.id for each in client.review(limit=1000, wait=30).samples}


def test_a_confirmed_label_is_no_longer_a_suspect(client):
    client.learn(pictures("red", 20) + pictures("blue", 20))
    id = client.learn(picture("red", next(SEEDS)), "blue").results[0].id
    client.wait()
    suspects = {each.id: each for each in client.suspects(1000)}
    assert (suspects[id].suggested, suspects[id].suspicion > 0) == ("red", True)
    client.label(id, "blue")
    assert id not in {each.id for each in client.suspects(1000)}
    client.delete(id)


@pytest.mark.parametrize("name", ODD_NAMES)
def test_any_text_can_be_an_id_or_a_class(client, name):
    client.learn(fresh()[0], "plain", id=name)
    assert client.label(name, name).id == client.sample(name).label == name
    assert client.image(name).startswith(b"\x89PNG")
    assert [each.id for each in client.samples(name)] == [name]
    assert client.rename_class(name, f"{name}2") == client.rename_class(f"{name}2", name) == 1
    assert client.delete_class(name, keep_images=True) == 1
    assert client.sample(name).label is None
    client.delete(name)


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "/samples/nobody", None),
        ("GET", "/samples/nobody/image", None),
        ("PUT", "/samples/nobody/label", {"label": "a"}),
        ("DELETE", "/samples/nobody", None),
        ("GET", "/samples?label=nobody", None),
        ("PATCH", "/classes/nobody", {"name": "a"}),
        ("DELETE", "/classes/nobody", None),
        ("POST", "/versions/nobody/pin", None),
        ("POST", "/versions/nobody/rollback", None),
    ],
)
def test_an_unknown_id_class_or_version_is_named(http, method, path, body):
    reply = http.request(method, path, json=body)
    assert (reply.status_code, "'nobody'" in reply.json()["detail"]) == (404, True)


@pytest.mark.parametrize(
    "query", ["", "since=", "since=2026-03-01T22:00", "since=yesterday", "since=20&until=10"]
)
def test_a_doubtful_span_takes_nothing_back(http, client, query):
    client.learn(pictures("red", 1))
    before = client.classes()
    assert http.delete(f"/labels?{query}").status_code == 422
    assert client.classes() == before


def test_the_client_batches_within_the_services_limits(client):
    images = fresh(70)
    images[40], images[50] = b"no image", bytes(1_000_000)
    receipt = client.learn(iter(images), (7 if at % 2 else None for at in range(70)))
    assert receipt.accepted == 68
    assert [at for at, each in enumerate(receipt.results) if each.error] == [40, 50]
    assert len(list(client.samples(7))) == client.classes()["7"] >= 35
    large = [images[0] + bytes(300_000)] * 5  # Two fit in a request.
    assert len(client.predict(large)) == 5
    with pytest.raises(ServiceError, match="not an image"):
        client.learn(b"no image")
    with pytest.raises(InputError, match="5 images and 2 labels"):
        client.learn(large, ["a", "b"])


def test_exported_samples_come_back_as_they_were(service, client, tmp_path):
    def stored():
        samples = client.samples(images=True)
        return {
            each.id: (each.label, each.task, each.image, each.name, each.metadata)
            for each in samples
        }

    first, second, third = fresh(3)
    client.learn(
        [
            Sample(first, "007", "=1+1", "nan"),
            Sample(second, "no_label", "007", None, "a/b.png", {"n": 1.5, "gap": None, "name": ""}),
            Sample(third, "nan"),
        ]
    )
    before, file = stored(), tmp_path / "all.parquet"
    assert dualnet("export", "data", file, DUALNET_URL=service.url).returncode == 0
    assert len(open_source(file)) == len(before)
    for id in ("=1+1", "007"):
        client.delete(id)
    sent = dualnet("send", file, DUALNET_URL=service.url)
    assert sent.stdout == f"2 accepted, {len(before) - 2} duplicate, 0 skipped\n"
    assert stored() == before


def test_commands_for_classes_and_samples(service, client):
    def run(*arguments):
        done = dualnet(*arguments, DUALNET_URL=service.url)
        return done.stdout + done.stderr

    client.learn([Sample(image, "[red]sage", f"sage-{at}") for at, image in enumerate(fresh(3))])
    assert run("rename-class", "[red]sage", "[b]sage") == "Moved 3 samples to [b]sage\n"
    client.learn(fresh(), "thyme")
    assert "Merge thyme into [b]sage?" in run("rename-class", "thyme", "[b]sage")
    change = re.search(r"undo (\w+)", run("rename-class", "thyme", "[b]sage", "--yes"))[1]
    run("undo", change)
    assert (client.classes()["thyme"], client.classes()["[b]sage"]) == (1, 3)
    asked = run("take-back", "--since=2020-01-01T00:00:00Z")
    assert re.search(r"From 20\S+ \S+ \S+ to 20.* by people who gave no name", asked)
    assert run("delete", "sage-1") == "Deleted sage-1\n"
    listed = json.loads(run("samples", "[b]sage", "--json"))
    assert [each["id"] for each in listed] == ["sage-2", "sage-0"]
    assert run("delete-class", "[b]sage", "--yes") == "Deleted 2 samples\n"
    assert run("label", "sage-0", "a") == "Error: No stored sample has the id 'sage-0'.\n"
    assert "'last night' is no time" in run("take-back", "--since=last night")


def test_a_label_that_the_client_sends_again_confirms_nothing(client, monkeypatch):
    [result] = client.learn(picture("grey", 4321)).results
    change = client._change
    monkeypatch.setattr(client, "_change", lambda *request: change(*request) and change(*request))
    sample = client.label(result.id, "grey")
    assert (sample.label, sample.confirmed) == ("grey", False)
