"""Moving the images of an earlier format's store into files."""

import contextlib
import itertools

import pytest
from redis import ConnectionError
from redis.connection import AbstractConnection

from dualnet.errors import SetupError
from dualnet.stores import upgrade
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.samples import SampleStore
from dualnet_cli.launch.stores import prepare
from tests.stored.downgrade import to_format_3
from tests.unit.stores.support import Store

SAMPLES = {"a": (b"one", "cat"), "b": (b"one", None), "c": (b"two", "dog"), "d": (b"three", None)}


def filled(redis, folder, **settings):
    redis.flushall()
    SampleStore(redis).identify()
    store = Store(redis, folder, **settings)
    for id, (file, label) in SAMPLES.items():
        store.add(id, file, label)
    store.edits.label("c", None)
    return store


def contents(redis):
    """The list of cleared samples and the counts of files, too."""
    readers = {b"hash": redis.hgetall, b"set": redis.smembers, b"stream": redis.xrange}
    readers[b"zset"] = lambda key: redis.zrange(key, 0, -1, withscores=True)
    return {key: readers[redis.type(key)](key) for key in redis.scan_iter()}


def test_an_upgrade_that_is_cut_off_at_any_command_goes_on_to_the_same_end(
    redis, tmp_path, monkeypatch
):
    monkeypatch.setattr(upgrade, "PAGE", 2)
    send = AbstractConnection.send_packed_command

    for allowed in itertools.count():
        store = filled(redis, tmp_path / str(allowed))
        before, sent, has_ended = contents(redis), itertools.count(), False
        to_format_3(redis, store.images.originals)
        assert not store.on_disk()

        def send_some(*arguments, sent=sent, allowed=allowed, **options):
            if next(sent) >= allowed:
                raise ConnectionError
            return send(*arguments, **options)

        with monkeypatch.context() as patch, contextlib.suppress(ConnectionError):
            patch.setattr(AbstractConnection, "send_packed_command", send_some)
            upgrade.upgrade(redis, store.images.originals)
            has_ended = True
        upgrade.upgrade(redis, store.images.originals)
        assert store.images.files(list(SAMPLES)) == [file for file, _ in SAMPLES.values()]
        assert contents(redis) == before
        if has_ended:
            break
    assert allowed > 10
    assert Catalogue(redis).classes() == {"cat": 1}


def test_a_redis_whose_images_are_in_another_data_folder_is_refused(redis, redis_url, tmp_path):
    store = filled(redis, tmp_path / "first", redis_url=redis_url)
    prepare(store.settings)
    with pytest.raises(SetupError, match="Start with the data folder that they were sent to"):
        prepare(store.settings.model_copy(update={"data_dir": tmp_path / "second"}))
