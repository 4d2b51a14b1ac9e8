"""The user's own test set. It lies apart from the samples, where no learner draws from."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from redis import Redis

from dualnet.schemas import Questions
from dualnet.stores.edits import Incoming, Outcome
from dualnet.stores.layout import META, TEST_IMAGES, TESTS, Bounds, run_script

MOST_TESTS = 5000
"""A candidate looks at them all before it is promoted."""
EDITION, SCORES = "test edition", "test scores"


class FixedTests:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._known = Questions()

    def add(self, samples: Sequence[Incoming]) -> list[Outcome]:
        values: list[str | bytes] = []
        for each in samples:
            about = json.dumps([each.label, each.task, each.name])
            values += each.id, each.digest, each.sha1, each.image, about
        outcomes, _ = run_script(self._redis, "add_tests", Bounds(), MOST_TESTS, *values)
        return [each.decode() for each in outcomes]

    def clear(self) -> int:
        writes = self._redis.pipeline().hlen(TESTS).unlink(TESTS, TEST_IMAGES)
        return int(writes.hincrby(META, EDITION).execute()[0])

    def classes(self) -> dict[str, int]:
        return dict(
            sorted(Counter(label for label, _ in self.questions().answers.values()).items())
        )

    def questions(self) -> Questions:
        if int(self._redis.hget(META, EDITION) or 0) != self._known.edition:
            edition, tests = self._redis.pipeline().hget(META, EDITION).hgetall(TESTS).execute()
            answers = {id.decode(): tuple(json.loads(test)[:2]) for id, test in tests.items()}
            self._known = Questions(int(edition or 0), answers)
        return self._known

    def images(self, ids: Sequence[str]) -> list[bytes]:
        """Empty for one that has been removed."""
        return [image or b"" for image in self._redis.hmget(TEST_IMAGES, ids)]

    def save_scores(self, scores: object) -> None:
        self._redis.hset(META, SCORES, json.dumps(scores))

    def scores(self) -> Any:
        return json.loads(self._redis.hget(META, SCORES) or "null")
