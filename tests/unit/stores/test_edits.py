"""Corrections in the durable store, and what a classifier makes of them."""

import math
import time
from collections import Counter

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dualnet.schemas.messages import Query
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.edits import Edits, Intent
from dualnet.stores.layout import Bounds
from dualnet.stores.samples import SampleStore
from dualnet_fast.index.candidate import Candidate
from tests.support import load_pictures, picture
from tests.unit.stores.support import Store, any_change, incoming
from tests.unit.support import make, settle


@pytest.fixture
def edits(redis):
    return Edits(redis, Bounds(labeled=999, unlabeled=99, classes=4))


@pytest.fixture
def catalogue(redis):
    return Catalogue(redis)


def add(edits, **labels):
    return edits.add([incoming(id, label) for id, label in labels.items()]).outcomes


def labels(catalogue):
    return {each.id: each.label for each in catalogue.page(99).samples}


def hear_all(classifier, redis):
    store = SampleStore(redis)
    while classifier.event < store.last_event():
        classifier.apply(*store.follow(classifier.event, 3))


def test_a_label_can_go_back_to_an_earlier_one_but_not_by_a_retry(edits, catalogue):
    add(edits, a=None)
    assert [edits.label("a", each) for each in ("cat", "dog", "cat")] == ["founded"] * 3
    assert add(edits, a="dog") == ["outdated"]
    [sample] = catalogue.describe(["a"])
    assert [each.label for each in sample.history] == ["cat", "dog", "cat"]
    assert (sample.confirmed, edits.label("nobody", "cat")) == (False, "absent")


def test_the_same_label_again_confirms_it_until_the_next(edits, catalogue):
    add(edits, a="cat")
    edits.label("a", "cat")
    assert catalogue.describe(["a"])[0].confirmed
    edits.label("a", "dog")
    assert not catalogue.describe(["a"])[0].confirmed


def test_a_late_label_meets_the_bounds(edits, catalogue):
    add(edits, a="1", b="2", c="3", d="4", e=None)
    assert edits.label("e", "5") == "too many classes"
    assert labels(catalogue)["e"] is None


@pytest.mark.parametrize(("restore", "corrected"), [(False, None), (True, "cat")])
def test_only_the_labels_of_the_span_are_taken_back(edits, catalogue, restore, corrected):
    add(edits, early="cat", corrected="cat", fixed_since="cat")
    since = time.time()
    add(edits, new="dog", corrected="dog", fixed_since="dog")
    until = time.time()
    add(edits, late="dog", fixed_since="fox")
    assert catalogue.count_labels(since, until)[0] == 2
    assert [edits.take_back(since, until, restore) for _ in range(2)] == [2, 0]
    kept = {"early": "cat", "late": "dog", "fixed_since": "fox"}
    assert labels(catalogue) == kept | {"new": None, "corrected": corrected}


def test_a_take_back_ends_a_confirmation_and_an_undo_brings_it_back(edits, catalogue):
    add(edits, before="cat", within="cat", deleted="cat")
    edits.label("before", "cat")
    since = time.time()
    add(edits, new="cat")
    edits.label_all(["within", "deleted", "new"], "cat", Intent(by="Night shift"))
    edits.delete("deleted")

    def confirmed():
        return {each.id for each in catalogue.page(9).samples if each.confirmed}

    count, last = catalogue.count_labels(since, math.inf)
    assert (count, catalogue.givers(since, last)) == (2, {"": 1, "Night shift": 1})
    for change in "xy":
        assert edits.take_back(since, last, False, Intent(change=change)) == 2
        assert labels(catalogue) == {"before": "cat", "within": "cat", "new": None}
        assert confirmed() == {"before"}
        edits.undo(change)
        assert confirmed() == {"before", "within", "new"}


def test_a_restored_label_is_in_the_history_at_the_time_of_the_take_back(edits, catalogue):
    add(edits, a="cat")
    since = time.time()
    edits.label("a", "dog")
    edits.take_back(since, math.inf, restore=True)
    [sample] = catalogue.describe(["a"])
    first, wrong, restored = sample.history
    assert first.time < wrong.time < restored.time
    assert restored.given_at == sample.labeled_at == first.time
    assert catalogue.count_labels(since, math.inf) == (0, None)


def test_a_renamed_label_keeps_its_time_and_outlasts_a_retry(edits, catalogue):
    add(edits, a="kat", b="cat")
    since = time.time()
    assert edits.rename("kat", "cat") == 1
    assert edits.take_back(since, math.inf, restore=False) == 0
    assert add(edits, a="kat") == ["outdated"]
    assert catalogue.classes() == {"cat": 2}


def test_a_restored_label_has_the_name_that_its_class_has_now(edits, catalogue):
    def swap():
        for old, new in ("at", "ba", "tb"):
            edits.rename(old, new)

    add(edits, early="a", late="a", stays="a", other="b")
    since = time.time()
    edits.label("early", "wrong")
    swap()
    edits.label("late", "wrong")
    edits.rename("b", "c")
    edits.take_back(since, math.inf, restore=True)
    assert labels(catalogue) == {"early": "c", "late": "c", "stays": "c", "other": "a"}


def test_a_restored_label_does_not_bring_back_a_deleted_class(edits, catalogue):
    add(edits, a="junk", b="junk")
    since = time.time()
    edits.label("a", "cat")
    edits.delete_class("junk", keep_images=False)
    edits.take_back(since, math.inf, restore=True)
    assert labels(catalogue) == {"a": None}


def test_a_large_edit_goes_in_parts(edits, catalogue, monkeypatch):
    monkeypatch.setattr("dualnet.stores.edits.PART", 2)
    add(edits, **dict.fromkeys("abcd", "kat"), **dict.fromkeys("efg", "dog"))
    assert (edits.rename("kat", "cat"), edits.rename("cat", "cat")) == (4, 4)
    assert edits.delete_class("dog", keep_images=False) == 3
    assert edits.take_back(0, math.inf, restore=True) == 4
    assert labels(catalogue) == dict.fromkeys("abcd")


def test_a_sample_that_was_gone_for_a_moment_is_not_remembered_as_grey(redis, edits, tmp_path):
    def load(ids):
        return torch.from_numpy(store.images.pixels(ids, 32))

    store, classifier = Store(redis, tmp_path), make(load)
    store.add("a", picture("red"), "red")
    hear_all(classifier, redis)
    served, entries = classifier.model.encoder, classifier.model.labels.entries
    candidate = Candidate(served, classifier.index.embedder)
    edits.delete("a")
    classifier.index.embedder.cache.of(served).clear()
    candidate.catch_up(entries)
    store.add("a", picture("red"), "red")
    hear_all(classifier, redis)
    candidate.catch_up(classifier.model.labels.entries)
    torch.testing.assert_close(candidate.table.rows["a"].feature, served.embed(load("a"))[0])


def test_renames_cost_no_accuracy_however_they_are_heard(redis, edits):
    classifier = make()
    add(edits, **{f"{c}-{seed}": c for seed in range(5) for c in ("red", "blue")})
    hear_all(classifier, redis)
    add(edits, **{"red-8": "red", "red-9": "red"})
    edits.rename("red", "warm")
    hear_all(classifier, redis)
    quality = classifier.quality()
    assert quality.confusion == {"blue": {"warm": 1, "blue": 4}, "warm": {"warm": 6}}
    assert quality.history[-1].accuracy == quality.accuracy


def test_pages_skip_nothing_when_samples_go_meanwhile(edits, catalogue):
    add(edits, **dict.fromkeys("abcde", "cat"), f="dog", g=None)
    first = catalogue.page(2, label="cat")
    edits.delete("e")
    edits.delete("d")
    rest = catalogue.page(3, first.next, label="cat")
    assert [each.id for each in first.samples + rest.samples] == list("edcba")
    assert (first.total, rest.total, rest.next) == (5, 3, None)
    assert [each.id for each in catalogue.page(9, unlabeled=True).samples] == ["g"]


CHANGES = any_change([f"{it}-{seed}" for it in ("red", "blue") for seed in range(3)], "abc")


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(CHANGES, min_size=1, max_size=8), min_size=2, max_size=5))
def test_after_any_changes_the_classifier_agrees_with_the_store(redis, edits, catalogue, bursts):
    redis.flushall()
    classifier = make()
    for changes in bursts:
        for method, *arguments in changes:
            getattr(edits, method)(*arguments)
        hear_all(classifier, redis)
        stored = {id: label for id, label in labels(catalogue).items() if label}
        rows = classifier.model.read_out.table.rows
        assert {id: row.label for id, row in rows.items()} == stored
        assert classifier.index.published.classes == catalogue.classes() == Counter(stored.values())
        assert classifier.quality().per_class.keys() <= set(stored.values())


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_predictions_follow_a_rename_a_merge_and_a_deletion(redis, edits, preset):
    def ranking(colour):
        hear_all(classifier, redis)
        settle(classifier)
        [prediction] = classifier.predict(load_pictures([f"{colour}-999"]), [Query()])
        return [each.label for each in prediction.top]

    classifier = make(preset=preset)
    add(edits, **{f"{c}-{seed}": c for seed in range(80) for c in ("red", "green", "blue")})
    assert ranking("red")[0] == "red"
    edits.rename("red", "warm")
    first, *others = ranking("red")
    assert (first, sorted(others)) == ("warm", ["blue", "green"])
    edits.rename("green", "blue")
    assert ranking("green") == ["blue", "warm"]
    edits.delete_class("warm", keep_images=False)
    assert ranking("red") == ["blue"]
    assert {each.label for each in classifier.learner.network.head.classes} == {"blue"}
    edits.delete_class("blue", keep_images=True)
    assert ranking("red") == []
