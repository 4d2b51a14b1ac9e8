"""A sample's file is there for as long as the sample is, and no longer."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dualnet.errors import UnavailableError
from dualnet.files.originals import Room
from dualnet.images import to_pixels
from dualnet.names import digest_of
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.samples import SampleStore
from dualnet.stores.sweep import GRACE_SECONDS, sweep
from tests.support import encode
from tests.unit.stores.support import Store

FILES = [b"first", b"second", b"third"]
IDS = st.sampled_from(["a", "b", *map(digest_of, FILES[:2])])
NOISE = encode(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))


@pytest.fixture
def store(redis, tmp_path):
    SampleStore(redis).identify()
    return Store(redis, tmp_path)


def orphan(store, file, age=0):
    with store.images.originals.adding():
        store.images.originals.put({digest_of(file): file})
    os.utime(store.images.originals.path(digest_of(file)), (time.time() - age,) * 2)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(IDS, st.sampled_from(FILES) | st.none()), max_size=10))
def test_the_folder_holds_just_the_files_of_the_samples(redis, tmp_path_factory, changes):
    redis.flushall()
    store, expected = Store(redis, tmp_path_factory.mktemp("data")), {}
    for id, file in changes:
        if file is None:
            store.edits.delete(id)
            store.images.collect()
            expected.pop(id, None)
        elif id in "ab" or id == digest_of(file):
            store.add(id, file, "cat")
            expected.setdefault(id, file)
        assert store.images.files(list(expected)) == list(expected.values())
        assert store.on_disk() == set(expected.values())


def test_a_file_is_not_removed_between_its_write_and_its_record(store):
    store.add("old", b"first")
    store.edits.delete("old")
    with ThreadPoolExecutor() as pool, store.images.originals.adding():
        removal = pool.submit(store.images.collect)
        store.edits.add([store.incoming("new", b"first")])
    removal.result()
    assert store.images.files(["new"]) == [b"first"]


def test_a_backup_puts_off_removals_until_it_has_ended(store):
    store.add("a", b"first")
    with store.images.originals.keeping():
        store.edits.delete("a")
        store.images.collect()
        assert store.on_disk() == {b"first"}
    store.images.collect()
    assert store.on_disk() == set()


def test_a_sweep_takes_only_old_files_that_have_no_sample(redis, store):
    store.add("a", b"first")
    for file, age in [(b"first", GRACE_SECONDS + 9), (b"second", GRACE_SECONDS + 9), (b"third", 9)]:
        orphan(store, file, age)
    list(sweep(redis, store.settings))
    assert store.on_disk() == {b"first", b"third"}


def test_a_sweep_with_an_emptied_redis_takes_nothing(redis, store):
    store.add("a", b"first")
    orphan(store, b"first", GRACE_SECONDS + 9)
    list(sweep(redis, store.settings))
    redis.flushall()
    SampleStore(redis).identify()
    list(sweep(redis, store.settings))
    assert store.on_disk() == {b"first"}


def test_a_nearly_full_disk_refuses_new_images_but_takes_labels(redis, store, monkeypatch):
    store.add("a", b"first")
    monkeypatch.setattr(Room, "at", lambda folder: Room(free=10**6, reserve=10**6))
    with pytest.raises(UnavailableError, match="Make room there"):
        store.add("b", b"second")
    store.add("a", b"first", "cat")
    assert (Catalogue(redis).classes(), store.on_disk()) == ({"cat": 1}, {b"first"})


def test_cached_pixels_are_those_of_the_file_even_if_the_cache_is_damaged(store):
    store.add("a", NOISE)
    for _ in range(2):
        assert np.array_equal(store.images.pixels(["a"], 8), to_pixels([NOISE], 8))
    [cached] = store.settings.cache_dir.glob("*/??/*")
    cached.write_bytes(bytes(cached.stat().st_size))
    assert np.array_equal(store.images.pixels(["a"], 8), to_pixels([NOISE], 8))
    store.edits.delete("a")
    store.images.collect()
    assert not cached.exists()
