"""Keeps each version's score on the user's own test set up to date, in idle time."""

import contextlib
from typing import Any

from dualnet.engine.embedder import Pauses
from dualnet.engine.scheduler import Job, Lane, Steps
from dualnet.errors import DualnetError
from dualnet.schemas import ScoreOnTestSet, Version, Versions
from dualnet.schemas.messages import EvaluationSet
from dualnet.stores.fixed_tests import FixedTests
from dualnet_fast.index import versions
from dualnet_fast.index.index import LabelIndex
from dualnet_fast.promotion.evaluator import Evaluator

POLL_SECONDS = 0.5
SHARE_OF_TIME = 0.2
"""Every label outdates the current version's score, and training needs time too."""


class VersionScores:
    """The store keeps the scores, so a version has its own even once its files are gone."""

    def __init__(self, index: LabelIndex, evaluator: Evaluator, tests: FixedTests) -> None:
        self._index, self._evaluator, self._tests = index, evaluator, tests
        self._known: dict[str, Any] = tests.scores() or {"edition": 0, "versions": {}}
        self.job = Job(Lane.TRAINING, self._follow, SHARE_OF_TIME)

    def listed(self) -> Versions:
        listed, scores = versions.listed(self._index), self._known["versions"]
        for each in listed.versions:
            each.test = (
                ScoreOnTestSet(**scores[each.name]["score"]) if each.name in scores else None
            )
        return listed

    def _follow(self) -> Steps[float]:
        if (test_set := self._evaluator.test_set()).edition != self._known["edition"]:
            self._save(test_set, {})
        for _ in self._score_all(test_set) if test_set.answers else ():
            yield None
            if self._evaluator.test_set().edition != test_set.edition:
                return 0
        return POLL_SECONDS

    def _score_all(self, test_set: EvaluationSet) -> Pauses:
        listed = versions.listed(self._index).versions
        names = {each.name for each in listed}
        for version in sorted(listed, key=lambda each: not each.current):
            scores = {name: it for name, it in self._known["versions"].items() if name in names}
            basis = self._basis(version)
            if version.kept and scores.get(version.name, {}).get("basis") != basis:
                with contextlib.suppress(DualnetError):  # It has just been replaced, or deleted.
                    model = versions.named(self._index, version.name)
                    yield from self._evaluator.prepare(model.encoder, model, test_set)
                    misses = self._evaluator.misses(model, test_set)
                    accuracy = 1 - misses.double().mean().item()
                    score = {
                        "accuracy": accuracy,
                        "samples": len(misses),
                        "revision": model.revision,
                    }
                    self._save(test_set, scores | {version.name: {"basis": basis, "score": score}})

    def _basis(self, version: Version) -> str:
        """It changes whenever the version's answers may have."""
        return self._index.current().revision if version.current else str(version.replaced_at)

    def _save(self, test_set: EvaluationSet, scores: dict[str, Any]) -> None:
        known = {"edition": test_set.edition, "versions": scores}
        self._tests.save_scores(known)
        self._known = known
