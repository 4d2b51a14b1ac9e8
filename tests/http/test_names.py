"""Samples come back under their owners' names."""

import csv
import json
from datetime import datetime

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from dualnet import Sample
from dualnet.errors import ServiceError
from dualnet.stores import catalogue
from dualnet_cli.main import app
from tests.service.support import b64, empty
from tests.support import encode, picture, pictures
from tests.unit.images.test_depth import THERMAL
from tests.unit.sources.support import lay_out


@pytest.fixture
def client(client):
    empty(client)
    return client


@pytest.fixture
def run(service, client):
    return lambda *words: CliRunner().invoke(
        app, list(map(str, words)), env={"DUALNET_URL": service.url}, catch_exceptions=False
    )


def photos(root, *names, start=0):
    """The first folder gives each its colour."""
    texts = {it: picture(it.split("/")[0].lower(), seed) for seed, it in enumerate(names, start)}
    return lay_out(root, "", texts)


def test_every_way_to_send_keeps_a_name_and_metadata(http, client, tmp_path):
    metadata, images = (
        {"lot": 7, "ok": True, "note": "a\nb"},
        [picture("red", at) for at in range(4)],
    )
    text = json.dumps(metadata)
    http.post("/stream", content=images[0], params={"name": "ü.png", "metadata": text})
    http.post("/stream", files={"image": ("ü.png", images[1])}, data={"metadata": text})
    http.post(
        "/stream",
        json={"samples": [{"image": b64(images[2]), "name": "ü.png", "metadata": metadata}]},
    )
    (tmp_path / "ü.png").write_bytes(images[3])
    client.learn(tmp_path / "ü.png", metadata=metadata)
    assert [(each.name, each.metadata) for each in client.samples()] == [("ü.png", metadata)] * 4
    client.learn(images[0], name="a copy.png", metadata={"lot": 8})
    client.learn(images[1], name="ü.png", metadata={"lot": 9})
    assert [each.metadata["lot"] for each in client.samples(name="ü.png")] == [7, 7, 9, 7]


@pytest.mark.parametrize(("metadata", "cause"), [({"a": [1]}, "flat"), ({"a": "b" * 4096}, "4096")])
def test_metadata_is_small_and_flat(client, metadata, cause):
    with pytest.raises(ServiceError, match=cause):
        client.learn(picture("red"), metadata=metadata)


def test_lists_are_filtered_by_metadata_and_time(http, client, run, monkeypatch):
    monkeypatch.setattr(catalogue, "SCANNED_AT_ONCE", 4)
    samples = [
        it._replace(name=f"a/{at}.png", metadata={"line": at % 3})
        for at, it in enumerate(pictures("red", 12))
    ]
    client.learn(samples[:6])
    between = datetime.now()
    client.learn(samples[6:])

    def numbers(label=None, **wanted):
        return [int(each.name[2:-4]) for each in client.samples(label, **wanted)]

    assert numbers(metadata={"line": 1}) == numbers("red", metadata={"line": "1"}) == [10, 7, 4, 1]
    assert numbers(metadata={"line": 1}, since=between, oldest_first=True) == [7, 10]
    assert numbers(until=between) == [5, 4, 3, 2, 1, 0]
    assert (numbers(name="1.png"), numbers("red", name="none.png")) == ([1], [])
    query = {"metadata": '{"line": 1}', "limit": 3}
    first = http.get("/samples", params=query).json()
    last = http.get("/samples", params=query | {"cursor": first["next"]}).json()
    assert (first["total"], [each["name"] for each in last["samples"]]) == (4, ["a/1.png"])
    assert run("samples", "--where=line=2", "--limit=1").stdout.split()[-1] == "a/11.png"


def test_names_come_with_reviews_suspects_and_explanations(client):
    client.learn(pictures("red", 20) + pictures("blue", 20))
    wrong = Sample(picture("red", 77), "blue", name="wrong.png", metadata={"by": "night shift"})
    client.learn([wrong, Sample(picture("grey"), name="new.png")])
    client.wait()
    for each in (client.suspects()[0], client.predict(wrong.image, explain=True).similar[0]):
        assert (each.name, each.metadata) == (wrong.name, wrong.metadata)
    assert client.review(wait=30).samples[0].name == "new.png"


def test_send_says_what_it_found_and_a_file_in_two_classes_counts_once(client, run, tmp_path):
    photos(tmp_path, "blue/1.png", "blue/2.png", "red/3.png")
    lay_out(tmp_path, "", {"red/1.png": picture("blue"), "loose.tif": encode(THERMAL, "TIFF")})
    found = json.loads(run("send", tmp_path, "--dry-run", "--json", "--url=nowhere:1").stdout)
    [warning] = found.pop("warnings")
    assert found == {"classes": {"blue": 2, "red": 2}, "unlabeled": 1}
    assert warning.startswith("red/1.png (red) is the same image as blue/1.png (blue)")
    assert client.classes() == {}
    sent = json.loads(run("send", tmp_path, "--json").stdout)
    assert (sent["accepted"], sent["duplicates"], client.classes()) == (4, 1, {"blue": 2, "red": 1})
    assert sent["warnings"][0] == warning
    assert "loose.tif: Its values, from 29430" in sent["warnings"][1]


def test_predictions_match_the_table_that_they_came_from(client, run, tmp_path):
    client.learn(pictures("red", 10), None)
    client.learn([each.image for each in pictures("blue", 10)], "=blue")
    client.wait()
    texts = {"parts.csv": "part,file,label\nA7,1.png,?\n+B8,2.png,?\nC9,3.png,?", "3.png": "text"}
    photos(lay_out(tmp_path, "", texts), "red/1.png", "blue/2.png", start=50)
    out = tmp_path / "out.csv", tmp_path / "out.parquet"
    assert (
        run("predict", tmp_path / "parts.csv", "--csv", out[0], "--parquet", out[1]).exit_code == 1
    )
    with out[0].open() as file:
        rows = [
            (it["name"], it["part"], it["label"], it["error"][:11]) for it in csv.DictReader(file)
        ]
    assert rows == [
        ("red/1.png", "A7", "red", ""),
        ("blue/2.png", "'+B8", "'=blue", ""),
        ("3.png", "C9", "", "This is not"),
    ]
    assert pq.read_table(out[1])["label"].to_pylist() == ["red", "=blue", None]


def test_evaluate_names_what_it_got_wrong_and_what_it_does_not_know(client, run, tmp_path):
    client.learn(pictures("red", 10) + pictures("blue", 10))
    client.wait()
    photos(tmp_path, "red/1.png", "red/2.png", "red/3.png", "Blue/4.png", start=50)
    result = json.loads(run("evaluate", tmp_path, "--json").stdout)
    assert result["confusion"] == {"Blue": {"blue": 1}, "red": {"red": 3}}
    assert [(each["name"], each["predicted"]) for each in result["wrong"]] == [
        ("Blue/4.png", "blue")
    ]
    assert "does not know 'Blue' (it knows 'blue')" in result["warnings"][0]
    runs = [run("evaluate", tmp_path, f"--min-accuracy={least}") for least in (0.75, 0.76)]
    assert [each.exit_code for each in runs] == [0, 1]
    assert "Blue/4.png" in runs[0].stdout
