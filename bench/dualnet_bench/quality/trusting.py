"""The cases about how far answers can be trusted: careful ones, the estimate, and accepting."""

import random
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

import torch
from torch import Tensor

from dualnet.errors import InputError
from dualnet.schemas import Guesses, Prediction
from dualnet.schemas.messages import Labeled, Query
from dualnet.serving.model import ServedModel
from dualnet_bench.pictures import Picture
from dualnet_bench.quality.labelling import GROUPS, Features, teach
from dualnet_bench.quality.metrics import calibration_error
from dualnet_bench.quality.results import Figures
from dualnet_fast.classifier import Classifier
from dualnet_fast.guessing.careful import CarefulAnswers
from dualnet_fast.monitoring import estimate
from dualnet_fast.monitoring.audits import limit
from dualnet_fast.monitoring.review import choose
from dualnet_fast.monitoring.sorter import are_typical, cluster

LABELS, AUDITS, ROUND, INPUTS = 200, 500, 50, 150
AFTER_CHANGE = 100
ERRORS = 0.02, 0.05
FALSE_ALARMS, SURE = 0.02, 0.9

Blank = Callable[[], Classifier]


def careful(
    blank: Blank,
    labeled: Sequence[Picture],
    test: Sequence[Picture],
    served: Features,
    theirs: Features,
) -> Figures:
    """The first label's class is also left unnamed, to see how many of its images are noticed."""

    def ask(labeled: Sequence[Picture]) -> tuple[dict[str, list[Prediction]], Tensor]:
        teach(classifier := blank(), labeled, served)
        both, queries = CarefulAnswers().for_model(classifier.model, theirs), [Query(1)] * len(test)
        features = _stack(served, test), _stack(theirs, test).float()
        alone = both._replace(mix=both.mix._replace(share=1, temperature=1))
        answers = {"quick": classifier.model.answer(features[0], queries)}
        answers |= {
            "teacher": alone.answer(*features, queries),
            "careful": both.answer(*features, queries),
        }
        return answers, are_typical(both.teacher, features[1])

    figures, new = Figures(), labeled[0].label
    for name, answers in ask(labeled)[0].items():
        hits = [it.label == each.label for it, each in zip(answers, test, strict=True)]
        figures[f"{name}: accuracy"] = 100 * fmean(hits)
        figures[f"{name}: calibration error"] = 100 * calibration_error(
            [it.confidence for it in answers], hits
        )
    found, is_typical = ask([each for each in labeled if each.label != new])
    is_new = torch.tensor([each.label == new for each in test])
    for name in ("quick", "careful"):
        novelty = torch.tensor([each.novelty for each in found[name]])
        caught = novelty[is_new] > novelty[~is_new].quantile(1 - FALSE_ALARMS)
        figures[f"{name}: a new class caught"] = 100 * float(caught.float().mean())
    is_sure = torch.tensor([each.sureness >= SURE for each in found["careful"]]) & is_typical
    for name, among in {"an unnamed class": is_new, "named classes": ~is_new}.items():
        figures[f"confident of {name}"] = 100 * float(is_sure[among].float().mean())
    return figures


def estimates(
    blank: Blank, pool: Sequence[Picture], test: Sequence[Picture], features: Features
) -> Figures:
    """For each way of labelling: whether the interval holds the truth, and how wide it is."""
    _require(pool, ROUND + LABELS + 2 * INPUTS, "training")
    figures = Figures()

    def note(way: str, classifier: Classifier) -> None:
        model = classifier.model
        rest = [each for each in pool if each.id not in model.labels.entries]
        labeled, checked = (
            estimate.on_labels(model, Guesses()),
            classifier.index.monitor.audits.checked,
        )
        inputs = _stack(features, random.Random(0).sample(rest, min(INPUTS, len(rest))))
        found = estimate.estimate(model, labeled, checked, inputs, len(rest))
        truth = fmean(is_right for _, is_right in _scored(model, test, features))
        low, high = (found.low, found.high) if found else (0, 1)
        figures[f"{way}: holds the truth"] = 100 * (low <= truth <= high)
        figures[f"{way}: width"] = 100 * (high - low)

    teach(classifier := blank(), pool[:LABELS], features)
    note("random labels", classifier)
    teach(classifier := blank(), pool[:ROUND], features)
    for _ in range(LABELS // ROUND):
        rest = [each for each in pool if each.id not in classifier.model.labels.entries]
        picks = choose(_stack(features, rest), classifier.model.read_out.readout, ROUND, 0)
        teach(classifier, [rest[at] for at in picks], features)
    note("the review queue", classifier)
    _audit(
        classifier,
        [it for it in pool if it.id not in classifier.model.labels.entries][:INPUTS],
        features,
    )
    note("the queue and audits", classifier)
    groups = sorted(cluster(_stack(features, pool), GROUPS), key=min)[: GROUPS // 3]
    named = [pool[at] for rows in groups for at in rows if pool[at].label == pool[rows[0]].label]
    teach(classifier := blank(), named, features)
    note("a third of the groups", classifier)
    return figures


def accepting(
    blank: Blank,
    pool: Sequence[Picture],
    test: Sequence[Picture],
    darker: Sequence[Picture],
    features: Features,
) -> Figures:
    """It teaches some of the pool and audits more. Then the light changes, and audits go on."""
    _require(pool, LABELS + AUDITS, "training")
    _require(darker, 2 * AFTER_CHANGE, "test")
    teach(classifier := blank(), pool[:LABELS], features)
    _audit(classifier, pool[LABELS : LABELS + AUDITS], features)
    figures, unseen = Figures(), [*pool[LABELS + AUDITS :], *test]

    def note(when: str, pictures: Sequence[Picture]) -> None:
        scored = sorted(_scored(classifier.model, pictures, features), reverse=True)
        misses = torch.tensor([not is_right for _, is_right in scored]).cumsum(dim=0)
        for error in ERRORS:
            least = limit(classifier.index.monitor.audits.checked, error, careful=False).sureness
            taken = sum(least is not None and sureness >= least for sureness, _ in scored)
            within = (misses <= error * torch.arange(1, len(scored) + 1)).nonzero()
            name = f"{when}at {error:.0%}"
            figures[f"{name}: within the target"] = 100 * (
                not taken or bool(misses[taken - 1] <= error * taken)
            )
            figures[f"{name}: accepted"] = 100 * taken / len(scored)
            figures[f"{name}: accepted in hindsight"] = (
                100 * (int(within[-1]) + 1 if len(within) else 0) / len(scored)
            )

    note("", unseen)
    _audit(classifier, darker[:AFTER_CHANGE], features)
    note("in other light, ", darker[AFTER_CHANGE:])
    return figures


def _require(pictures: Sequence[Picture], least: int, kind: str) -> None:
    if len(pictures) < least:
        raise InputError(f"This case needs {least} {kind} images, and there are {len(pictures)}.")


def _audit(classifier: Classifier, pictures: Sequence[Picture], features: Features) -> None:
    for start in range(0, len(pictures), ROUND // 2):
        some = pictures[start : start + ROUND // 2]
        classifier.record(
            [Labeled(it.id, str(it.label), audited=True) for it in some], features=features
        )
        classifier.refit()


def _scored(
    model: ServedModel, pictures: Sequence[Picture], features: Features
) -> list[tuple[float, bool]]:
    answers = model.answer(_stack(features, pictures), [Query(1)] * len(pictures))
    return [
        (it.sureness, it.label == each.label) for it, each in zip(answers, pictures, strict=True)
    ]


def _stack(features: Mapping[str, Tensor], pictures: Sequence[Picture]) -> Tensor:
    return torch.stack([features[each.id] for each in pictures])
