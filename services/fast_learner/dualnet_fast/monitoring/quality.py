"""Tests the model on each label before it learns it, and reports with the drift flag."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from dualnet.client.tags import score_tag, summed_up
from dualnet.engine.embedder import Images
from dualnet.engine.feature_cache import Features
from dualnet.errors import NotFoundError
from dualnet.inspection.inspector import Finding
from dualnet.schemas import Prediction, Quality, TagScores
from dualnet.schemas.messages import Labeled, Query
from dualnet.serving.model import ServedModel
from dualnet.serving.tag_readout import TagReadOut
from dualnet_fast.monitoring import inspection
from dualnet_fast.monitoring.accuracy import Scorecard
from dualnet_fast.monitoring.audits import Audits, Checked, said_by
from dualnet_fast.monitoring.drift import Drift

ESTABLISHED = 20
"""Until a class has this many samples, an unknown image of it is no sign of drift."""

SecondOpinions = Callable[[ServedModel, Features, Query], Mapping[str, Prediction]]


class Monitor:
    def __init__(self, unknown_share: float) -> None:
        self.scorecard, self.drift = Scorecard(), Drift(unknown_share)
        self.audits = Audits()
        self.second_opinions: SecondOpinions = lambda *_: {}
        self.findings: Callable[[ServedModel, Images], Mapping[str, Finding]] = lambda *_: {}

    def audit(
        self,
        model: ServedModel,
        samples: Sequence[Labeled],
        features: Features,
        originals: Mapping[str, str],
    ) -> None:
        """The model is the one that answers, and the features are its own."""
        found = self.findings(model, {each.id: each.image for each in samples})
        careful, checked = self.second_opinions(model, features, Query(1)), []
        for id, label, *_ in samples:
            [quick] = model.answer(
                features[id][None], [Query(1)], {0: found[id]} if id in found else {}
            )
            said = said_by(quick, label), said_by(careful[id], label) if id in careful else None
            facts = model.version, len(model.labels.entries)
            if quick.answer:
                checked.append(Checked(id, label, originals.get(id, id), *said, *facts))
        self.audits.add(checked, model.recipe.target_error)

    def test(
        self, model: ServedModel, samples: Sequence[Labeled], features: Mapping[str, Tensor]
    ) -> None:
        for sample in samples:
            self.scorecard.correct(sample)
        self.audits.correct(samples)
        entries, sizes = model.labels.entries, model.labels.classes()
        if not (new := [it for it in samples if it.id not in entries and it.id in features]):
            return
        queries = [Query(1, each.task if model.recipe.task_aware else None) for each in new]
        predictions = model.answer(torch.stack([features[each.id] for each in new]), queries)
        for sample, prediction in zip(new, predictions, strict=True):
            if prediction.answer is not None:
                self.scorecard.score(sample, prediction.answer)
            # A late label's image has been an input already, and was often picked for being odd.
            if not sample.late and sizes.get(sample.label, 0) >= ESTABLISHED:
                self.drift.see(prediction, task=sample.task)

    def accuracy(self, model: ServedModel) -> float | None:
        return self._card(model).accuracy

    def _card(self, model: ServedModel) -> Scorecard:
        return inspection.scorecard(model.inspector) if model.inspector else self.scorecard

    def report(self, model: ServedModel, task: str | None) -> Quality:
        card, labels = self._card(model), model.labels
        if task is not None:
            if not (ids := {id for id, entry in labels.entries.items() if entry.task == task}):
                raise NotFoundError(f"No labelled sample has the task {task!r}.")
            card = card.only(ids)
        unknown_share, inputs, drift = self.drift.verdict(task)
        return Quality(
            accuracy=card.accuracy,
            count=card.count,
            per_class=card.recalls(),
            confusion={} if model.recipe.multi_label else card.confusion(),
            tags=model.tags and _tag_scores(model.tags),
            history=card.history(),
            unknown_share=unknown_share,
            inputs=inputs,
            drift=drift or self.drift.have_parts_drifted(model),
            lighting=self.drift.light.change,
            inspection=model.inspector and inspection.scores(model.inspector),
        )


def _tag_scores(tags: TagReadOut) -> TagScores:
    chances, truths = tags.tested
    columns = zip(tags.tags, truths.T, chances.T, (chances >= tags.thresholds).T, strict=True)
    return summed_up({tag: score_tag(has, *said) for tag, has, *said in columns if has.any()})
