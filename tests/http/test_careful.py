"""Careful answers, audits, accepting and sorting. The teacher is small, with random weights."""

import json

import pytest

from dualnet import Sample
from dualnet.errors import ServiceError
from dualnet.names import digest_of
from dualnet.stores import teacher
from dualnet.training import taught
from dualnet_slow.teacher import Teacher
from tests.http.support import Gate, client_here
from tests.service.support import dualnet as command
from tests.support import eventually, picture, pictures, save_timm


@pytest.fixture
def settings(tmp_path):
    save_timm(tmp_path / "teacher", "test_resnet")
    return {
        "teacher": str(tmp_path / "teacher"),
        "teacher_image_size": 32,
        "promotion_interval": 10**6,
    }


def test_a_careful_answer_follows_the_labels_and_reuses_what_the_teacher_saw(tmp_path, settings):
    with client_here(tmp_path / "data", **settings) as client:
        client.pause()
        client.learn(pictures("red", 10) + pictures("blue", 10))
        client._connection.patience = 0
        with pytest.raises(ServiceError, match="has yet to see 12 labelled") as refusal:
            client.predict(picture("red", 99), careful=True)
        assert refusal.value.status == 503
        client._connection.patience = 60
        assert client.predict(picture("red", 99), careful=True).label == "red"
        assert client.predict(picture("green", 99), careful=True).unknown
        client.learn(picture("green", 0), "green")
        assert client.predict(picture("green", 99), careful=True).label == "green"

        stored = picture("blue", 50)
        client.predict(stored, careful=True, store=True)
        client.predict(stored, careful=True)
        with Gate(Teacher, "embed") as looks:
            assert client.predict(stored, careful=True).label == "blue"
            assert client.predict(picture("red", 98)).label == "red"
        assert looks.calls == []
        assert [each.careful_label for each in client.history.list()] == ["blue"]


def test_the_teacher_goes_beyond_the_images_that_it_guesses_by(tmp_path, settings, monkeypatch):
    monkeypatch.setattr(taught, "MOST_UNLABELED", 4)
    monkeypatch.setattr(teacher, "MOST_UNLABELED", 4)
    with client_here(tmp_path / "data", **settings) as client:
        client.learn(pictures("red", 30, labeled=False))
        assert eventually(lambda: client.status().slow.teacher.seen == 30)


def test_audits_let_answers_be_accepted_and_a_folder_be_sorted(tmp_path):
    names = {"red": "../up", "blue": "_to_check"}
    with client_here(tmp_path / "data", target_error=0.1, slow_learning=False) as client:
        client.learn(Sample(picture(it, seed), names[it]) for it in names for seed in range(10))
        truths = {picture(it, seed): names[it] for it in names for seed in range(10, 60)}
        client.learn(list(truths))
        assert client.predict(picture("red", 99)).accepted is False
        assert client.audit().due == 22
        by_id = {digest_of(image): label for image, label in truths.items()}
        drawn = client.audit(40).samples
        offered = {id for each in client.confident(0).groups for id in each.ids}
        assert offered
        assert offered.isdisjoint(each.id for each in drawn)
        # The estimate counts only the audits of a model that had half of all the labels.
        for some in drawn[:10], drawn[10:]:
            for each in some:
                client.label(each.id, by_id[each.id])
            client.wait()
        assert client.audit().audits == 40
        assert any(client.predict(picture("red", seed)).accepted for seed in range(99, 103))
        assert not client.predict(picture("yellow", 0)).accepted
        assert not client.predict(picture("red", 99), target_error=0.01).accepted
        found = client.quality().estimate
        assert (found.accuracy, found.count, 0.8 < found.low < 0.95) == (1, found.count, True)
        assert "checks of random images" in found.basis

        (photos := tmp_path / "photos").mkdir()
        for name, image in {
            "a": picture("red", 0),
            "b": picture("blue", 0),
            "c": picture("yellow", 0),
        }.items():
            (photos / f"{name}.png").write_bytes(image)
        (into := tmp_path / "sorted" / "_to_check").mkdir(parents=True)
        (into / "c.png").write_bytes(b"mine")
        for _ in range(2):
            done = command("sort", photos, "--into", into.parent, "--json", DUALNET_URL=client.url)
    assert json.loads(done.stdout)["to_check"] == 1
    filed = sorted(it.relative_to(into.parent).as_posix() for it in into.parent.rglob("*.png"))
    assert filed == ["%2E.%2Fup/a.png", "%5Fto_check/b.png", "_to_check/c-2.png", "_to_check/c.png"]
    assert ((into / "c.png").read_bytes(), len(list(photos.iterdir()))) == (b"mine", 3)
