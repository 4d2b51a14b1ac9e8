from dualnet.stores import transfer
from dualnet.stores.teacher import TeacherStore
from dualnet.training import taught
from tests.unit.stores.support import copy_of
from tests.unit.stores.test_transfer import add


def test_labelled_images_come_first_and_both_kinds_are_bounded(redis, monkeypatch):
    monkeypatch.setattr(taught, "MOST_IMAGES", 10)
    monkeypatch.setattr(taught, "MOST_UNLABELED", 4)
    store = TeacherStore(redis)
    for id in ["cat 1", "cat 2", "cat 3", "cat 4", "dog 1"]:
        add(redis, id, id[:3])
    assert len(store.chosen()) == 5
    for number in range(9):
        add(redis, f"any {number}")
    kinds = [each.id[:3] for each in store.chosen()]
    assert (sorted(kinds[:2]), kinds[2:]) == (["cat", "dog"], ["cat"] * 2 + ["any"] * 4)


def test_features_survive_a_backup_but_not_another_teacher(redis):
    add(redis, "a é")
    store = TeacherStore(redis)
    store.claim("first")
    store.put(features := dict.fromkeys(store.chosen(), b"\xff\0"))
    meta, pages = copy_of(redis)
    redis.flushall()
    transfer.finish(redis, meta, pages, learned=0)
    store.claim("first")
    assert store.get(list(store.still_stored(store.seen()))) == features
    store.claim("second")
    assert not store.seen()
