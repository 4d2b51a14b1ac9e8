import pytest

from dualnet.errors import SetupError
from dualnet.schemas import Labeled, Served
from dualnet.stores.samples import META, Bounds, Incoming, SampleStore


@pytest.fixture
def store(redis):
    return SampleStore(redis)


def add(store, *samples, max_labeled=9, max_unlabeled=9, max_classes=9):
    incoming = [Incoming(id, id, id.encode(), label) for id, label in samples]
    return store.add(incoming, Bounds(max_labeled, max_unlabeled, max_classes))[0]


def test_sending_again_never_undoes_a_correction(store):
    outcomes = add(store, ("a", None), ("a", "cat"), ("a", "dog"), ("a", "cat"), ("a", None))
    assert outcomes == ["accepted", "founded", "founded", "outdated", "duplicate"]
    assert store.follow(0, 9, wait=0.01) == ([Labeled("a", "dog", None, relabeled=True)], 2)
    assert store.status().stream.model_dump() == {"labeled": 1, "unlabeled": 0, "pending": 2}


def test_an_id_keeps_its_image(store):
    add(store, ("a", "cat"))
    assert store.add([Incoming("a", "other", b"other", "dog")], Bounds(9, 9, 9)) == (
        ["conflict"],
        1,
    )
    assert store.images(["a"]) == [b"a"]


def test_unlabelled_images_push_out_only_older_unlabelled_ones(store):
    add(store, ("kept", "cat"), ("late", None), ("late", "dog"))
    add(store, *[(f"u{number}", None) for number in range(5)], max_unlabeled=2)
    drawn = store.draw(9)
    assert (sorted(drawn.images), drawn.labels.count(None)) == ([b"kept", b"late", b"u3", b"u4"], 2)
    assert store.images(["u0"]) == [b""]


def test_a_draw_starts_with_the_newest_and_repeats_nothing(store):
    add(store, *[(f"u{number}", None) for number in range(6)], ("last", "cat"))
    for _ in range(20):
        images, labels = store.draw(5, newest=2)
        assert (images[:2], labels[:2], len(set(images))) == ([b"u5", b"last"], [None, "cat"], 5)


def test_a_full_store_refuses_new_labels_but_takes_corrections(store):
    outcomes = add(store, ("a", "cat"), ("b", "cat"), ("a", "dog"), ("c", None), max_labeled=1)
    assert outcomes == ["founded", "full", "founded", "accepted"]


def test_classes_are_bounded_and_one_that_empties_makes_room(store):
    labels = [("a", "cat"), ("b", "dgo"), ("c", "dog"), ("b", "cat"), ("c", "dog")]
    outcomes = add(store, *labels, max_classes=2)
    assert outcomes == ["founded", "founded", "too many classes", "accepted", "founded"]
    assert store.labels() == {"cat", "dog"}


def test_with_a_head_for_each_task_a_label_counts_in_each(store):
    samples = [Incoming(task, task, b"image", "cat", task) for task in "abc"]
    outcomes, _ = store.add(samples, Bounds(9, 9, classes=2, task_aware=True))
    assert (outcomes, store.labels()) == (["founded", "founded", "too many classes"], {"cat"})


def test_names_are_no_patterns_and_meet_no_other_key(store):
    ids = ["*", "?", "[a-z]", "a", "../meta", "dualnet:meta", "s"]
    add(store, *[(id, id) for id in ids])
    assert store.images(ids) == [id.encode() for id in ids]
    assert store.labels() == set(ids)


def test_a_newer_store_is_refused(store, redis):
    redis.hset(META, "format", 2)
    with pytest.raises(SetupError, match="newer dualnet"):
        store.identify()


def test_a_fresh_model_hears_of_labels_whose_events_are_gone(store):
    add(store, ("b", "cat"), ("u", None), ("a", "dog"))
    for through in (1, 2):
        store.trim_events(through)
        assert store.has_trimmed_after(through - 1)
        assert not store.has_trimmed_after(through)
    assert store.follow(0, 9, wait=0.01) == ([], 0)
    samples, event = store.follow(store.announce_labels(), 9, wait=0.01)
    assert samples == [Labeled("b", "cat"), Labeled("a", "dog")]
    store.report(served=Served(event=event))
    assert store.status().stream.pending == 0
