"""Kept predictions, and the room that cameras get."""

import math
import time
from collections import Counter

import pytest

from dualnet.schemas import KeptPrediction
from dualnet.settings import Settings
from dualnet.stores import history, transfer
from dualnet.stores.cameras import CameraStore
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.edits import Edits
from dualnet.stores.history import History, Search
from dualnet.stores.layout import Bounds
from dualnet_gateway.service.service import bounds_of
from tests.unit.stores.support import copy_of, incoming

BOUNDS = Bounds(labeled=9, unlabeled=12, classes=9)


def kept(id, at, source=None, label="cat"):
    fields = {"confidence": 1, "unknown": False, "model_version": "v1", "revision": "r"}
    return KeptPrediction(id=id, time=at, source=source, label=label, **fields)


def ids(store, limit=100, **search):
    found, cursor = [], None
    while True:
        page = store.page(Search(**search), limit, cursor)
        found += [each.id for each in page.predictions]
        if not (cursor := page.next):
            return found


def send(redis, source, count, start=0):
    names = [f"{source}-{number}" for number in range(start, start + count)]
    Edits(redis, BOUNDS).add([incoming(it, source=source) for it in names])


def stored(redis):
    return Counter(each.id.partition("-")[0] for each in Catalogue(redis).page(100).samples)


def test_pages_skip_nothing_even_at_one_time_and_a_repeat_counts_once(redis, monkeypatch):
    monkeypatch.setattr(history, "SCANNED", 3)
    store = History(redis, most=10, days=None)
    store.add([kept(str(number), 100 + number // 4) for number in range(12)])
    store.add([kept("11", 102, label="dog")])
    assert ids(store, limit=2) == ids(store)
    assert len(set(ids(store))) == len(ids(store)) == 10
    assert sorted(ids(store, since=101, until=101)) == ["4", "5", "6", "7"]
    assert ids(store, label="dog") == ["11"]


def test_a_camera_takes_in_its_regions_and_no_other_camera(redis):
    store = History(redis, most=10, days=None)
    store.add(kept(it or "none", 1, it) for it in ["yard", "yard/gate", "yard 2", None])
    assert sorted(ids(store, source="yard")) == ["yard", "yard/gate"]
    assert ids(store, source="yard/gate") == ["yard/gate"]


def test_an_answer_follows_a_rename_and_shows_its_correction(redis):
    store, edits = History(redis, most=10, days=None), Edits(redis, BOUNDS)
    edits.add([incoming("a", "cat"), incoming("b", "dog")])
    store.add([kept("b", 2), kept("gone", 1)])
    edits.rename("cat", "kitten")
    found = store.page(Search(label="kitten"), 9).predictions
    assert [(each.given_label, each.stored) for each in found] == [("dog", True), (None, False)]


def test_a_flood_pushes_out_only_its_own_frames_once_cameras_have_half_the_room(redis):
    send(redis, None, 8)
    send(redis, "quiet", 2)
    Edits(redis, BOUNDS).label("quiet-0", "cat")
    send(redis, "busy", 100)
    assert stored(redis) == {"None": 6, "quiet": 2, "busy": 5}
    send(redis, "quiet", 100, start=2)
    assert (stored(redis)["None"], stored(redis)["busy"]) == (6, 3)


def test_the_age_limit_takes_answers_and_frames_but_no_label_or_upload(redis, monkeypatch):
    store = History(redis, most=10, days=1)
    send(redis, None, 1)
    send(redis, "yard", 2)
    Edits(redis, BOUNDS).label("yard-0", "cat")
    store.add([kept("yard-1", now := time.time())])
    assert (ids(store), stored(redis)) == (["yard-1"], {"None": 1, "yard": 2})
    monkeypatch.setattr(time, "time", lambda: now + history.DAY_SECONDS + 1)
    assert (ids(store), stored(redis)) == ([], {"None": 1, "yard": 1})


def test_a_backup_keeps_answers_drawings_and_whose_frames_they_are(redis):
    send(redis, None, 6)
    send(redis, "yard", 6)
    History(redis, 10, None).add([kept("yard-1", 1, "yard")])
    CameraStore(redis, redis).draw("yard", "gate", (0, 0, 0.5, 1))
    meta, pages = copy_of(redis)
    transfer.begin(other := redis.within("other"))
    transfer.finish(other, meta, pages, learned=0)
    send(other, "yard", 5, start=6)
    assert (ids(History(other, 10, None)), stored(other)) == (["yard-1"], {"None": 6, "yard": 6})
    assert CameraStore(other, other).drawn() == {"yard": {"gate": (0, 0, 0.5, 1)}}


def test_by_default_only_frames_roll_over(redis):
    edits, many = Edits(redis, bounds_of(Settings(max_frames=3))), range(21_000)
    for start in many[::1000]:
        assert not edits.add([incoming(f"None-{at}") for at in many[start : start + 1000]]).dropped
    edits.add([incoming(f"yard-{at}", source="yard") for at in range(5)])
    assert Catalogue(redis).page(1).total == len(many) + 3
    assert [each.id for each in Catalogue(redis).page(4).samples][2:] == ["yard-2", "None-20999"]


@pytest.mark.parametrize("how", ["take back", "delete class", "clear"])
def test_no_bound_drops_an_image_that_has_had_a_label(redis, how):
    edits = Edits(redis, Bounds(unlabeled=1, frames=1))
    edits.add([incoming("None-0", "cat"), incoming("yard-0", source="yard")])
    edits.label("yard-0", "cat")
    {
        "take back": lambda: edits.take_back(0, math.inf, restore=False),
        "delete class": lambda: edits.delete_class("cat", keep_images=True),
        "clear": lambda: edits.label_all(["None-0", "yard-0"], None),
    }[how]()
    edits.add([incoming(f"new-{at}", source=("yard", None)[at % 2]) for at in range(6)])
    assert stored(redis) == {"None": 1, "yard": 1, "new": 1}


def test_a_high_bound_on_unlabelled_images_also_holds_for_frames():
    assert bounds_of(Settings(max_unlabeled=10**5)).frames == 10**5
    assert bounds_of(Settings(max_unlabeled=10**5, max_frames=9)).frames == 9
