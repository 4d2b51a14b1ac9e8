"""Copies the durable store out of a Redis that is in use, and into an empty one."""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict

from dualnet.errors import SetupError
from dualnet.stores.layout import Bounds, Keys, run_script, unlink_all

PAGE = 200

Meta = dict[str, str]


class Record(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    id: str
    arrival: int
    image: bytes
    fields: dict[str, str]


class Page(BaseModel):
    model_config = Record.model_config

    records: list[Record] = []
    tests: list[Record] = []
    """Of the test set."""
    teacher: dict[str, bytes] = {}
    """The teacher's features."""
    predictions: list[str] = []
    """The kept ones."""
    regions: dict[str, str] = {}
    """Those that were drawn on cameras."""


def read_meta(redis: Any) -> Meta:
    return _decoded(redis.hgetall(redis.layout.meta))


def read_pages(redis: Any, meta: Meta) -> Iterator[Page]:
    """The samples that had arrived when `meta` was read, each as it is when its page is."""
    keys, after, last = redis.layout, 0, meta.get("arrival", 0)
    while ids := redis.zrangebyscore(keys.all, after + 1, last, 0, PAGE, True, int):
        reads = redis.pipeline(transaction=False)
        for id, _ in ids:
            reads.hgetall(keys.sample.encode() + id)
        yield Page(
            records=[
                Record(id=id, arrival=arrival, image=fields.pop(b"image"), fields=_decoded(fields))
                for (id, arrival), fields in zip(ids, reads.execute(), strict=True)
                if b"image" in fields  # It may have been dropped between the two calls.
            ]
        )
        after = ids[-1][1]
    features = redis.hscan_iter(keys.teacher, count=PAGE)
    while seen := dict(itertools.islice(features, PAGE)):
        yield Page(teacher=seen)
    last_kept = b"-"
    while kept := redis.zrangebylex(keys.predictions, last_kept, "+", 0, 10 * PAGE):
        yield Page(predictions=kept)
        last_kept = b"(" + kept[-1]
    if regions := redis.hgetall(keys.regions):
        yield Page(regions=_decoded(regions))
    tests = iter(_decoded(redis.hgetall(keys.tests)).items())
    while some := dict(itertools.islice(tests, PAGE)):
        found = zip(some.items(), redis.hmget(keys.test_images, list(some)), strict=True)
        yield Page(
            tests=[
                Record(id=id, arrival=0, image=image, fields={"test": test})
                for (id, test), image in found
                if image
            ]
        )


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
            writes.hset(keys.tests, each.id, each.fields["test"]).hset(
                keys.test_images, each.id, each.image
            )
        for each in page.records:
            writes.hset(keys.sample + each.id, mapping={"image": each.image, **each.fields})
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
    run_script(redis, "index", Bounds())
    writes, event = redis.pipeline(), learned
    if gone:
        event += 1
        writes.xadd(keys.events, {"ids": json.dumps(sorted(gone))}, event)
    for _, id in sorted(unlearned):
        event += 1
        writes.hset(keys.sample + id, "event", event).xadd(
            keys.events, {"ids": json.dumps([id])}, event
        )
    writes.hset(keys.meta, mapping=meta | {"event": event, "arrival": last_place})
    return int(writes.delete(keys.restoring).zcard(keys.all).execute()[-1])


def _decoded(fields: dict[bytes, bytes]) -> dict[str, str]:
    return {name.decode(): value.decode() for name, value in fields.items()}
