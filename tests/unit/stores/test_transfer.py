"""Copying the store while samples go on arriving."""

import pytest

from dualnet.errors import SetupError
from dualnet.stores import transfer
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.edits import Edits, Incoming
from dualnet.stores.layout import Bounds
from dualnet.stores.samples import SampleStore

BOUNDS = Bounds(1000, 1000, 10)


def add(redis, id, label=None):
    edits = Edits(redis, BOUNDS)
    return edits.add([Incoming(id, id, b"\xff" + id.encode(), label)]), edits.last_event


def test_a_label_given_during_the_copy_is_either_left_out_or_announced(redis):
    store = SampleStore(redis)
    name = store.identify()
    for number in range(transfer.PAGE + 1):
        _, learned = add(redis, f"s{number}", "cat" if number % 2 else None)
    add(redis, "unlearned", "dog")
    meta = transfer.read_meta(redis)
    reading = transfer.read_pages(redis, meta)
    pages = [next(reading)]
    for id in ("s0", f"s{transfer.PAGE}", "too late"):
        add(redis, id, "bird")
    pages = [transfer.Page.model_validate_json(p.model_dump_json()) for p in [*pages, *reading]]

    redis.flushall()
    transfer.begin(redis)
    assert transfer.finish(redis, meta, pages, learned) == transfer.PAGE + 2
    (samples, *_), event = store.follow(learned, 9, wait=0.01)
    assert [each[:2] for each in samples] == [("unlearned", "dog"), (f"s{transfer.PAGE}", "bird")]
    assert (event, store.identify(), store.images(["s1"])) == (learned + 2, name, [b"\xffs1"])
    assert Catalogue(redis).classes().keys() == {"cat", "dog", "bird"}
    assert add(redis, "s1", "cat") == (["duplicate"], event)
    assert add(redis, "s0", "bird") == (["accepted"], event + 1)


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
    assert store.images(["half", "kept"]) == [b"", b"\xffkept"]


def test_what_the_model_knows_and_the_copy_lacks_is_announced_as_removed(redis):
    store, edits = SampleStore(redis), Edits(redis, BOUNDS)
    store.identify()
    known = ["kept", "deleted", "taken back"]
    for id in known:
        _, learned = add(redis, id, "cat")
    edits.delete("deleted")
    edits.label("taken back", None)
    meta = transfer.read_meta(redis)
    pages, before = list(transfer.read_pages(redis, meta)), Catalogue(redis).page(9)

    redis.flushall()
    transfer.finish(redis, meta, pages, learned, known)
    assert store.follow(learned, 9, wait=0.01)[0] == ([], ["deleted", "taken back"], [])
    assert Catalogue(redis).page(9) == before
    assert edits.take_back(0, 2**40, restore=False) == 1
