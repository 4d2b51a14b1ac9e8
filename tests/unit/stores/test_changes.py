"""Named changes, their preconditions and their undo, and people's claims."""

import math
import time
from unittest import mock

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dualnet.errors import ConflictError
from dualnet.stores import claims
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.edits import PART, Edits, Intent
from dualnet.stores.fixed_tests import FixedTests
from dualnet.stores.layout import Bounds
from dualnet.stores.samples import SampleStore
from tests.unit.stores.support import incoming

IDS, LABELS = list("abc"), ["cat", "dog", None]


@pytest.fixture
def edits(redis):
    return Edits(redis, Bounds(labeled=9999, unlabeled=9999, classes=3))


@pytest.fixture
def catalogue(redis):
    return Catalogue(redis)


def add(edits, **labels):
    edits.add([incoming(id, label) for id, label in labels.items()])


def labels(catalogue):
    return {each.id: each.label for each in catalogue.page(99).samples}


ACTS = st.one_of(
    st.tuples(st.lists(st.sampled_from(IDS), min_size=1), st.sampled_from(LABELS)),
    st.tuples(st.integers(0, 5), st.booleans()),
)


@given(st.lists(ACTS, max_size=6))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_undoing_in_turn_passes_through_every_earlier_state(redis, edits, catalogue, acts):
    def state():
        sizes = catalogue.classes(), catalogue.page(9, unlabeled=True).total
        return (
            catalogue.describe(IDS),
            sizes,
            redis.zrange(redis.layout.labeled, 0, -1, withscores=True),
        )

    redis.flushall()
    add(edits, a=None, b="cat", c="dog")
    states, times = [], [0]
    for number, (which, how) in enumerate(acts):
        states.append(state())
        times.append(time.time())
        intent = Intent(f"person {number}", str(number))
        if isinstance(which, list):
            edits.label_all(which, how, intent)
        else:
            edits.take_back(times[which % len(times)], math.inf, how, intent)
    for number in reversed(range(len(acts))):
        assert "stale" not in edits.undo(str(number)).values()
        assert state() == states[number]
    news, _ = SampleStore(redis).follow(0, 99)
    assert {each.id: each.label for each in news.samples} == {"b": "cat", "c": "dog"}


def test_a_repeat_does_nothing_even_after_the_undo(edits, catalogue):
    add(edits, a=None)
    intent = Intent(change="x", if_label="")
    assert [edits.label_all(["a"], "cat", intent)["a"] for _ in "12"] == ["founded", "accepted"]
    assert not catalogue.describe(["a"])[0].confirmed
    assert edits.label_all(["a"], "dog", intent) == {"a": "reused"}
    assert edits.undo("x") == edits.undo("x") == {"a": "accepted"}
    edits.label_all(["a"], "cat", intent)
    assert labels(catalogue) == {"a": None}


def test_an_undo_spares_what_others_did_since_and_follows_a_rename(edits, catalogue):
    add(edits, a="cat", b="cat", c="cat", d="cat", e="cat")
    edits.label_all(list("abcd"), "dog", Intent(change="x"))
    edits.label("a", "fox")
    edits.label("b", "dog")
    edits.delete("c")
    edits.rename("cat", "kitten")
    assert edits.undo("x") == {"a": "stale", "b": "stale", "c": "absent", "d": "accepted"}
    assert labels(catalogue) == {"a": "fox", "b": "dog", "d": "kitten", "e": "kitten"}
    assert edits.undo("unknown") == {}


def test_preconditions_refuse_only_what_has_changed(edits, catalogue):
    add(edits, a=None, b="cat")
    assert edits.label_all(["a", "b"], "cat", Intent(if_label="")) == {
        "a": "accepted",
        "b": "stale",
    }
    assert edits.label_all(["a"], "dog", Intent(if_class_exists=True)) == {"a": "class gone"}
    assert [edits.delete_if("a", each) for each in ("", "dog", "cat")] == [
        "stale",
        "stale",
        "accepted",
    ]
    assert labels(catalogue) == {"b": "cat"}


def test_a_change_of_several_parts_is_one_undo(redis, edits, catalogue):
    ids = [str(number) for number in range(PART + 5)]
    add(edits, **dict.fromkeys(ids))
    edits.label_all(ids, "cat", Intent(change="x"))
    assert catalogue.classes() == {"cat": len(ids)}
    assert redis.ttl(redis.layout.journal + "x") > 0
    assert len(edits.undo("x")) == len(ids)
    assert catalogue.classes() == {}


def test_an_old_name_leads_to_the_class_that_had_it_last(edits, catalogue):
    add(edits, a="cat")
    edits.rename("cat", "kitten")
    add(edits, b="cat")
    assert catalogue.name_now("cat") == "cat"
    edits.rename("cat", "lion")
    edits.rename("lion", "tiger")
    assert catalogue.name_now("cat") == "tiger"
    edits.delete_class("tiger", keep_images=True)
    assert catalogue.name_now("cat") is None


def test_claims_never_overlap_and_end_by_themselves(redis):
    claim = claims.Claims(redis).claim
    assert claim("ann", IDS, 2).ids == ["a", "b"]
    assert claim("bob", IDS, 2).model_dump() == {"ids": ["c"], "others": 2}
    assert claim("ann", ["b"], 2).ids == ["b"]
    assert claim("bob", IDS, 3).ids == ["a", "c"]
    with mock.patch.object(claims, "time", mock.Mock(time=lambda: time.time() + 21)):
        assert claim("late", IDS, 3).ids == IDS


def test_holders_of_claims_and_their_ids_are_bounded(redis, monkeypatch):
    monkeypatch.setattr(claims, "MOST_HOLDERS", 2)
    monkeypatch.setattr(claims, "MOST_CLAIMED", 2)
    claim = claims.Claims(redis).claim
    assert [claim("ann", IDS, 1).ids, claim("bob", IDS, 9).ids] == [["a"], ["b"]]
    with pytest.raises(ConflictError, match="2 holders"):
        claim("late", IDS, 1)


def test_the_oldest_journals_give_way_to_new_ones(redis, edits):
    add(edits, a=None)
    for number in range(10_002):
        edits.label_all(["a"], LABELS[number % 2], Intent(change=str(number)))
    assert len(redis.keys(redis.layout.journal + "*")) == 10_000
    assert (edits.undo("0"), edits.undo("10001")) == ({}, {"a": "founded"})


def test_a_merge_is_undone_except_on_samples_that_have_changed_since(redis, edits, catalogue):
    add(edits, a="kat", b="kat", c="kat", d="cat")
    tests = FixedTests(redis)
    tests.add([incoming("test", "kat")])
    before = catalogue.describe(["a"])
    edits.rename("kat", "cat", change="x")
    edits.label("b", "dog")
    edits.delete("c")
    for outcome in ("founded", "accepted"):
        assert edits.undo("x") == {"a": outcome, "b": "stale", "c": "absent"}
    assert labels(catalogue) == {"a": "kat", "b": "dog", "d": "cat"}
    assert (catalogue.describe(["a"]), tests.classes()) == (before, {"kat": 1})
