"""Brings a store of format 1, 2 or 3, which held its images, up to today's format.

Each step is on disk before the next begins, so an upgrade that is killed goes on at the next start.
"""

import contextlib
import logging
import time
from typing import Any

from redis import ResponseError

from dualnet.files.formats import FORMAT, refuse_newer
from dualnet.files.originals import Originals
from dualnet.names import digest_of
from dualnet.stores.layout import Bounds, ProjectRedis, arrivals, read_fields, run_script

PAGE = 200
UNDER_WAY = "upgrading"
REWRITING = "aof_rewrite_in_progress", "aof_rewrite_scheduled"
POLL_SECONDS = 0.05

log = logging.getLogger(__name__)


def upgrade(store: ProjectRedis, originals: Originals) -> None:
    """Call this only while no service uses the store."""
    redis: Any = store
    keys = store.layout
    stored_format = int(redis.hget(keys.meta, "format") or FORMAT)
    refuse_newer(stored_format, "The sample store")
    # Until a project was first used, it had no format.
    is_old = stored_format < FORMAT or _holds_images(redis)
    if is_old and not redis.hexists(keys.meta, UNDER_WAY):
        # The format comes first, so that an earlier release refuses a store that is half done.
        writes = redis.pipeline().hset(keys.meta, mapping={"format": FORMAT, UNDER_WAY: 1})
        writes.unlink(keys.digests).execute()
    if redis.hexists(keys.meta, UNDER_WAY):
        log.info("Moving the images of %d samples to %s", redis.zcard(keys.all), originals.folder)
        with originals.adding():
            _move_samples(redis, originals)
            _move_tests(redis, originals)
        _rewrite_log(redis)
        redis.hdel(keys.meta, UNDER_WAY)


def _holds_images(redis: Any) -> bool:
    has_any = any(
        redis.hexists(redis.layout.sample + id, "image") for id, _ in arrivals(redis, 0, 1)
    )
    return has_any or bool(redis.exists(_test_images(redis)))


def _move_samples(redis: Any, originals: Originals) -> None:
    """A sample that has no image in it is done."""
    after = 0
    while page := arrivals(redis, after, PAGE):
        ids, after = [id for id, _ in page], page[-1][1]
        rows = zip(ids, read_fields(redis, ids, "image"), strict=True)
        found = [(id, digest_of(image), image) for id, (image,) in rows if image is not None]
        originals.put({name: image for _, name, image in found})
        run_script(redis, "index", Bounds(), *(it for id, name, _ in found for it in (id, name)))


def _move_tests(redis: Any, originals: Originals) -> None:
    for digest in redis.hkeys(old := _test_images(redis)):
        image = redis.hget(old, digest)
        originals.put({(name := digest_of(image)): image})
        writes = redis.pipeline().hset(redis.layout.test_files, digest, name)
        writes.hincrby(redis.layout.files, name).hdel(old, digest).execute()


def _rewrite_log(redis: Any) -> None:
    """Or the images would stay in Redis's log, even once they are deleted."""

    def wait() -> None:
        while any(map(redis.info("persistence").get, REWRITING)):
            time.sleep(POLL_SECONDS)

    with contextlib.suppress(ResponseError):  # A managed Redis may not allow it.
        if redis.info("persistence")["aof_enabled"]:
            wait()
            redis.bgrewriteaof()
            wait()


def _test_images(redis: Any) -> str:
    return f"{redis.layout.prefix}test-images"
