"""Copying the store while samples go on arriving."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dualnet.errors import SetupError, UnavailableError
from dualnet.schemas.messages import Changes
from dualnet.stores import moment, transfer
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.edits import Edits
from dualnet.stores.layout import Bounds, unlink_all
from dualnet.stores.samples import SampleStore
from tests.unit.stores.support import any_change, copy_of, incoming

BOUNDS = Bounds(1000, 1000, 10)


def add(redis, id, label=None):
    outcomes = Edits(redis, BOUNDS).add([incoming(id, label)]).outcomes
    return outcomes, SampleStore(redis).last_event()


def test_labels_that_the_model_has_yet_to_learn_are_announced(redis):
    store = SampleStore(redis)
    name = store.identify()
    for number in range(moment.PAGE + 1):
        _, learned = add(redis, f"s{number}", "cat" if number % 2 else None)
    add(redis, "unlearned", "dog")
    meta, pages = copy_of(redis)

    redis.flushall()
    transfer.begin(redis)
    assert transfer.finish(redis, meta, pages, learned) == moment.PAGE + 2
    (samples, *_), event = store.follow(learned, 9)
    assert [each[:2] for each in samples] == [("unlearned", "dog")]
    assert (event, store.identify()) == (learned + 1, name)
    assert Catalogue(redis).classes().keys() == {"cat", "dog"}
    assert add(redis, "s1", "cat") == (["duplicate"], event)
    assert add(redis, "s0", "bird") == (["founded"], event + 1)


CHANGES = any_change("abcdefg", ["cat", "dog"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(CHANGES, max_size=4), min_size=3, max_size=3))
def test_a_copy_is_of_one_moment_whatever_changes_between_its_pages(redis, monkeypatch, bursts):
    def records(pages):
        return [record for page in pages for record in page.records]

    monkeypatch.setattr(moment, "PAGE", 2)
    redis.flushall()
    for id, label in zip("abcdef", ["cat", "dog", None] * 2, strict=True):
        add(redis, id, label)
    _, undisturbed = copy_of(redis)
    reading, pages = moment.Moment(redis).pages(), []
    for changes in bursts:
        for method, *arguments in changes:
            getattr(Edits(redis, BOUNDS), method)(*arguments)
        pages.append(next(reading))
    assert records([*pages, *reading]) == records(undisturbed)
    assert not redis.exists(redis.layout.moment, redis.layout.preserved)


def test_a_copy_fails_if_its_project_is_deleted_meanwhile(redis):
    add(redis, "a", "cat")
    reading = moment.Moment(redis).pages()
    unlink_all(redis, redis.layout.prefix)
    with pytest.raises(UnavailableError, match="was deleted"):
        list(reading)


def test_only_an_empty_or_a_half_restored_store_is_overwritten(redis):
    store = SampleStore(redis)
    transfer.begin(redis)
    add(redis, "half", "cat")
    with pytest.raises(SetupError, match="interrupted"):
        store.identify()
    transfer.begin(redis)
    assert transfer.finish(redis, {}, [], learned=0) == 0
    add(redis, "kept", "cat")
    with pytest.raises(SetupError, match="already holds"):
        transfer.begin(redis)
    assert store.draw(9).ids == ["kept"]


def test_what_the_model_knows_and_the_copy_lacks_is_announced_as_removed(redis):
    store, edits = SampleStore(redis), Edits(redis, BOUNDS)
    store.identify()
    known = ["kept", "deleted", "taken back"]
    for id in known:
        _, learned = add(redis, id, "cat")
    edits.delete("deleted")
    edits.label("taken back", None)
    (meta, pages), before = copy_of(redis), Catalogue(redis).page(9)

    redis.flushall()
    transfer.finish(redis, meta, pages, learned, known)
    assert store.follow(learned, 9)[0] == Changes([], ["deleted", "taken back"], [])
    assert Catalogue(redis).page(9) == before
    assert edits.take_back(0, 2**40, restore=False) == 1
