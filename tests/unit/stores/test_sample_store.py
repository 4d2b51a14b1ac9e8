from unittest.mock import ANY

import pytest

from dualnet.errors import SetupError
from dualnet.files.formats import FORMAT
from dualnet.schemas import Served
from dualnet.schemas.messages import Changes, Labeled
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.edits import Edits, Incoming
from dualnet.stores.layout import Bounds
from dualnet.stores.samples import SampleStore
from tests.unit.stores.support import Store, incoming


@pytest.fixture
def store(redis):
    return SampleStore(redis)


def add(redis, *samples, max_labeled=9, max_unlabeled=9, max_classes=9):
    edits = Edits(redis, Bounds(max_labeled, max_unlabeled, max_classes))
    return edits.add([incoming(id, label) for id, label in samples]).outcomes


def test_sending_again_never_undoes_a_correction(store, redis):
    outcomes = add(redis, ("a", None), ("a", "cat"), ("a", "dog"), ("a", "cat"), ("a", None))
    assert outcomes == ["accepted", "founded", "founded", "outdated", "duplicate"]
    assert store.follow(0, 9) == (
        Changes([Labeled("a", "dog", None, True, ANY, True)], [], [], ANY),
        2,
    )
    assert store.status().stream.model_dump() == {"labeled": 1, "unlabeled": 0, "pending": 2}


def test_an_id_keeps_its_image(redis, tmp_path):
    store = Store(redis, tmp_path)
    assert [store.add("a", file, "cat") for file in (b"first", b"other")] == ["founded", "conflict"]
    assert (store.images.files(["a"]), store.on_disk()) == ([b"first"], {b"first"})


def test_an_original_is_no_stranger_to_its_exported_copy(redis):
    exported, original = Incoming("a", "shrunk", "shrunk", "cat"), incoming("a", "dog")
    assert Edits(redis, Bounds()).add([exported, original]).outcomes == ["founded", "founded"]


def test_unlabelled_images_push_out_only_older_unlabelled_ones(store, redis):
    add(redis, ("kept", "cat"), ("late", None), ("late", "dog"))
    add(redis, *[(f"u{number}", None) for number in range(5)], max_unlabeled=2)
    drawn = store.draw(9)
    assert (sorted(drawn.ids), drawn.labels.count(None)) == (["kept", "late", "u3", "u4"], 2)


def test_a_draw_starts_with_the_newest_and_repeats_nothing(store, redis):
    add(redis, *[(f"u{number}", None) for number in range(6)], ("last", "cat"))
    for _ in range(20):
        ids, labels = store.draw(5, newest=2)
        assert (ids[:2], labels[:2], len(set(ids))) == (["u5", "last"], [None, "cat"], 5)


def test_a_full_store_refuses_new_labels_but_takes_corrections(store, redis):
    outcomes = add(redis, ("a", "cat"), ("b", "cat"), ("a", "dog"), ("c", None), max_labeled=1)
    assert outcomes == ["founded", "full", "founded", "accepted"]


def test_classes_are_bounded_and_one_that_empties_makes_room(store, redis):
    labels = [("a", "cat"), ("b", "dgo"), ("c", "dog"), ("b", "cat"), ("c", "dog")]
    outcomes = add(redis, *labels, max_classes=2)
    assert outcomes == ["founded", "founded", "too many classes", "accepted", "founded"]
    assert Catalogue(redis).classes().keys() == {"cat", "dog"}


def test_with_a_head_for_each_task_a_label_counts_in_each(store, redis):
    samples = [incoming(task, "cat", task=task) for task in "abc"]
    outcomes = Edits(redis, Bounds(9, 9, classes=2, task_aware=True)).add(samples).outcomes
    assert (outcomes, Catalogue(redis).classes().keys()) == (
        ["founded", "founded", "too many classes"],
        {"cat"},
    )


def test_names_are_no_patterns_and_meet_no_other_key(store, redis):
    ids = ["*", "?", "[a-z]", "a", "../meta", "dualnet:meta", "s"]
    add(redis, *[(id, id) for id in ids])
    assert [each.label for each in Catalogue(redis).describe(ids)] == ids
    assert Catalogue(redis).classes().keys() == set(ids)


def test_a_newer_store_is_refused(store, redis):
    redis.hset(redis.layout.meta, "format", FORMAT + 1)
    with pytest.raises(SetupError, match="newer dualnet"):
        store.identify()


def test_a_fresh_model_hears_of_labels_whose_events_are_gone(store, redis):
    add(redis, ("b", "cat"), ("u", None), ("a", "fox"), ("a", "dog"))
    for through in (2, 3):
        store.trim_events(through)
        assert store.has_trimmed_after(through - 2)
        assert not store.has_trimmed_after(through)
    assert [each.id for each in store.follow(0, 9)[0].samples] == ["a"]
    news, event = store.follow(store.announce_labels(), 9)
    assert [each[:2] for each in news.samples] == [("b", "cat"), ("a", "dog")]
    store.report(served=Served(event=event))
    assert store.status().stream.pending == 0
