"""Reads a store that is in use as it was at one moment, without holding up its writers."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

from dualnet.errors import UnavailableError
from dualnet.stores.layout import ProjectRedis, arrivals
from dualnet.stores.records import Meta, Page, Record

PAGE = 200
PATIENCE = 600
"""Seconds after which a reader that has gone silent is given up."""
BEGIN = """
redis.call("UNLINK", KEYS[2])
redis.call("SET", KEYS[1], redis.call("HGET", KEYS[3], "arrival") or 0, "EX", ARGV[1])
"""


class Moment:
    """From its making on, the store preserves each sample that changes. One can exist at a time."""

    def __init__(self, redis: ProjectRedis) -> None:
        self._redis: Any = redis
        self._keys = keys = redis.layout
        reads = self._redis.pipeline()
        reads.eval(BEGIN, 3, keys.moment, keys.preserved, keys.meta, PATIENCE)
        for key in (keys.meta, keys.regions, keys.tests, keys.test_files):
            reads.hgetall(key)
        meta, self._regions, self._tests, self._test_files = map(_decoded, reads.execute()[1:])
        self.meta: Meta = meta

    def pages(self) -> Iterator[Page]:
        try:
            yield from self._samples()
        finally:
            self._redis.unlink(self._keys.moment, self._keys.preserved)
        tests = (
            Record(id=id, arrival=0, fields={"test": test, "file": self._test_files[id]})
            for id, test in self._tests.items()
        )
        while some := list(itertools.islice(tests, PAGE)):
            yield Page(tests=some)
        yield Page(regions=self._regions)
        # These two only describe samples, so a later one of them does no harm.
        features = self._redis.hscan_iter(self._keys.teacher, count=PAGE)
        while seen := dict(itertools.islice(features, PAGE)):
            yield Page(teacher=seen)
        last_kept = b"-"
        while kept := self._redis.zrangebylex(self._keys.predictions, last_kept, "+", 0, 10 * PAGE):
            yield Page(predictions=kept)
            last_kept = b"(" + kept[-1]

    def _samples(self) -> Iterator[Page]:
        keys, after, last = self._keys, 0, int(self.meta.get("arrival", 0))
        while after < last:
            page = [each for each in arrivals(self._redis, after, PAGE) if each[1] <= last]
            end, reads = page[-1][1] if page else last, self._redis.pipeline()
            for id, _ in page:
                reads.hgetall(keys.sample + id)
            reads.zrangebyscore(keys.preserved, after + 1, end, withscores=True)
            *rows, preserved, is_valid = reads.expire(keys.moment, PATIENCE).execute()
            if not is_valid:
                raise UnavailableError("The project was deleted, or Redis lost the backup's start.")
            found = {at: (id, _decoded(row)) for (id, at), row in zip(page, rows, strict=True)}
            for text, at in preserved:
                id, fields = json.loads(text)
                found[int(at)] = id, dict(zip(fields[::2], fields[1::2], strict=True))
            records = [
                Record(id=id, arrival=at, fields=it) for at, (id, it) in sorted(found.items())
            ]
            yield from (
                Page(records=records[at : at + PAGE]) for at in range(0, len(records), PAGE)
            )
            after = end


def _decoded(fields: dict[bytes, bytes]) -> dict[str, str]:
    return {name.decode(): value.decode() for name, value in fields.items()}
