"""The user's own test set. It lies apart from the samples, where no learner draws from."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from dualnet.schemas.messages import MOST_TESTS, EvaluationSet
from dualnet.stores.edits import Incoming, Outcome
from dualnet.stores.layout import Bounds, ProjectRedis, run_script
from dualnet.tags import counted

EDITION, SCORES = "test edition", "test scores"


class FixedTests:
    def __init__(self, redis: ProjectRedis) -> None:
        self._redis: Any = redis
        self._keys = redis.layout
        self._known = EvaluationSet()

    def add(self, samples: Sequence[Incoming]) -> list[Outcome]:
        values: list[str] = []
        for each in samples:
            about = json.dumps([each.label, each.task, each.name])
            values += each.id, each.digest, each.file, about
        outcomes, _ = run_script(self._redis, "add_tests", Bounds(), MOST_TESTS, *values)
        return [each.decode() for each in outcomes]

    def clear(self) -> int:
        return int(run_script(self._redis, "clear_tests", Bounds())[0])

    def classes(self) -> dict[str, int]:
        return counted(Counter(label for label, _ in self.test_set().answers.values()))

    def test_set(self) -> EvaluationSet:
        if int(self._redis.hget(self._keys.meta, EDITION) or 0) != self._known.edition:
            edition, tests = (
                self._redis.pipeline()
                .hget(self._keys.meta, EDITION)
                .hgetall(self._keys.tests)
                .execute()
            )
            answers = {id.decode(): tuple(json.loads(test)[:2]) for id, test in tests.items()}
            clearings = self._known.clearings + bool(self._known.answers.keys() - answers.keys())
            self._known = EvaluationSet(int(edition or 0), answers, clearings)
        return self._known

    def save_scores(self, scores: object) -> None:
        self._redis.hset(self._keys.meta, SCORES, json.dumps(scores))

    def scores(self) -> Any:
        return json.loads(self._redis.hget(self._keys.meta, SCORES) or "null")
