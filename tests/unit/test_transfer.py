"""Copying the store while samples go on arriving."""

import pytest

from dualnet.errors import SetupError
from dualnet.stores import transfer
from dualnet.stores.samples import Bounds, Incoming, SampleStore

BOUNDS = Bounds(1000, 1000, 10)


def add(store, id, label=None):
    return store.add([Incoming(id, id, b"\xff" + id.encode(), label)], BOUNDS)


def test_a_label_given_during_the_copy_is_either_left_out_or_announced(redis):
    store = SampleStore(redis)
    name = store.identify()
    for number in range(transfer.PAGE + 1):
        _, learned = add(store, f"s{number}", "cat" if number % 2 else None)
    add(store, "unlearned", "dog")
    meta = transfer.read_meta(redis)
    reading = transfer.read_pages(redis, meta)
    pages = [next(reading)]
    for id in ("s0", f"s{transfer.PAGE}", "too late"):
        add(store, id, "bird")
    pages = [transfer.Page.model_validate_json(p.model_dump_json()) for p in [*pages, *reading]]

    redis.flushall()
    transfer.begin(redis)
    assert transfer.finish(redis, meta, pages, learned) == transfer.PAGE + 2
    samples, event = store.follow(learned, 9, wait=0.01)
    assert [each[:2] for each in samples] == [("unlearned", "dog"), (f"s{transfer.PAGE}", "bird")]
    assert (event, store.identify(), store.images(["s1"])) == (learned + 2, name, [b"\xffs1"])
    assert store.labels() == {"cat", "dog", "bird"}
    assert add(store, "s1", "cat") == (["duplicate"], event)
    assert add(store, "s0", "bird") == (["accepted"], event + 1)


def test_only_an_empty_or_a_half_restored_store_is_overwritten(redis):
    store = SampleStore(redis)
    transfer.begin(redis)
    add(store, "half", "cat")
    with pytest.raises(SetupError, match="interrupted"):
        store.identify()
    transfer.begin(redis)
    assert transfer.finish(redis, {}, [], learned=0) == 0
    add(store, "kept", "cat")
    with pytest.raises(SetupError, match="already holds"):
        transfer.begin(redis)
    assert store.images(["half", "kept"]) == [b"", b"\xffkept"]
