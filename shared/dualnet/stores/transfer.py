"""Copies a backup's records into an empty store."""

import itertools
import json
import time
from collections.abc import Iterable
from typing import Any

from dualnet.errors import SetupError
from dualnet.files.formats import FORMAT
from dualnet.stores.layout import SCANNED, Bounds, Keys, run_script, unlink_all
from dualnet.stores.records import Meta, Page


def was_interrupted(redis: Any) -> bool:
    return bool(redis.exists(redis.layout.restoring))


def begin(redis: Any) -> None:
    """Until `finish`, no service will use this store, and it may be begun again."""
    if redis.exists(redis.layout.all) and not was_interrupted(redis):
        raise SetupError("That Redis already holds samples. Restore into an empty one.")
    redis.set(redis.layout.restoring, 1)
    _clear(redis)


def abandon(redis: Any) -> None:
    """Leave the store that was begun empty."""
    _clear(redis)
    redis.delete(redis.layout.restoring)


def _clear(redis: Any) -> None:
    unlink_all(redis, redis.layout.prefix, but=redis.layout.restoring)


def finish(
    redis: Any, meta: Meta, pages: Iterable[Page], learned: int, known: Iterable[str] = ()
) -> int:
    """Store the samples, and count them.

    The model has seen the events up to `learned`, and has the labels of the `known` samples.
    Whatever has changed since gets a new event.
    """
    keys: Keys = redis.layout
    unlearned, gone, last_place = [], set(known), int(meta.get("arrival", 0))
    for page in pages:
        writes = redis.pipeline()
        if page.teacher:
            writes.hset(keys.teacher, mapping=page.teacher)
        if page.predictions:
            writes.zadd(keys.predictions, dict.fromkeys(page.predictions, 0))
        if page.regions:
            writes.hset(keys.regions, mapping=page.regions)
        for each in page.tests:
            writes.hset(keys.tests, each.id, each.fields["test"])
            writes.hset(keys.test_files, each.id, each.file).hincrby(keys.files, each.file)
        for each in page.records:
            writes.hset(keys.sample + each.id, mapping=each.fields)
            writes.zadd(keys.all, {each.id: each.arrival})
            if "label" not in each.fields:
                place = int(each.fields.get("place", each.arrival))
                writes.zadd(keys.unlabeled, {each.id: place})
                last_place = max(last_place, place)
                continue
            gone.discard(each.id)
            writes.hincrby(keys.classes, each.fields["class"])
            if (event := int(each.fields["event"])) > learned:
                unlearned.append((event, each.id))
        writes.execute()
        files = (value for each in page.records for value in (each.id, each.file))
        run_script(redis, "index", Bounds(), *files)
    event = learned
    if gone:
        redis.xadd(keys.events, {"ids": json.dumps(sorted(gone))}, event := event + 1)
    in_order = iter(sorted(unlearned))
    while some := list(itertools.islice(in_order, SCANNED)):
        writes = redis.pipeline()
        for _, id in some:
            writes.hset(keys.sample + id, "event", event := event + 1)
            writes.xadd(keys.events, {"ids": json.dumps([id])}, event)
        writes.execute()
    now = {"event": event, "arrival": last_place, "format": FORMAT, "restored at": time.time()}
    writes = redis.pipeline().hset(keys.meta, mapping=meta | now)
    return int(writes.delete(keys.restoring).zcard(keys.all).execute()[-1])
