"""What the inspector's left-out scores tell a person."""

from collections.abc import Iterator

import numpy as np

from dualnet.client.defects import score_defects
from dualnet.errors import ConflictError
from dualnet.inspection.inspector import Inspector
from dualnet.inspection.thresholds import MIN_DEFECTS, for_false_alarms
from dualnet.schemas import Choice, Defect, DefectScores, Inspection, Scored, Suspect
from dualnet.schemas.inspection import ANY_DEFECT
from dualnet.serving.model import ServedModel
from dualnet_fast.monitoring.accuracy import Scorecard

RATES = [float(f"{rate:.2g}") for rate in np.geomspace(0.001, 0.5, 60)]


def describe(model: ServedModel) -> Inspection:
    if not (inspector := model.inspector):
        raise ConflictError(f"{model.version} does not inspect. Set good_classes, and unpin it.")
    if not (fit := inspector.fit):
        band = inspector.aim.review_band or 0
        return Inspection(good=[], defective=[], set_by=None, review_band=band, choices=[])
    threshold, basis = inspector.threshold
    return Inspection(
        good=sorted(each / threshold for each in fit.good.values()),
        defective=sorted(each / threshold for each in fit.defective.values()),
        set_by=basis,
        review_band=1 - inspector.band.low,
        fail_above=inspector.band.high,
        choices=[
            Choice(false_alarm_rate=it, threshold=for_false_alarms(inspector.usual, it) / threshold)
            for it in RATES
        ],
        photos=_scored(inspector),
        odd=fit.odd,
        parts=len(fit.usual),
        advice=list(_advice(inspector)),
    )


def scores(inspector: Inspector) -> DefectScores:
    answers = [
        (
            it.label,
            Defect(score=it.score, verdict=inspector.band.verdict(it.score), peak=None, box=None),
        )
        for it in _scored(inspector)
    ]
    return score_defects(answers, inspector.good_classes)


def scorecard(inspector: Inspector) -> Scorecard:
    """A photo is a hit if its score lies on its own side of the threshold."""
    rows = []
    for each in _scored(inspector):
        is_good = each.label in inspector.good_classes
        other = ANY_DEFECT if is_good else inspector.good_classes[0]
        rows.append((each.id, each.label, each.label if is_good == (each.score <= 1) else other))
    card = Scorecard(per_class=len(rows))
    card.restore({"scored": rows, "stretches": []})
    return card


def suspects(model: ServedModel, by_whole_image: list[Suspect]) -> list[Suspect]:
    """Good images, whose suspicion is their score less 1, and those in the wrong good class.

    Whole images tell little of defects, so they would make every example of one a suspect.
    """
    if not (model.inspector and (fit := model.inspector.fit)):
        return by_whole_image
    (threshold, _), bank = model.inspector.threshold, model.inspector.bank
    good = set(model.inspector.good_classes)
    found = {it.id: it for it in by_whole_image if {it.label, it.suggested} <= good}
    for id, severity in fit.good.items():
        worst = bank.good[id].worst[None].float()
        logits = fit.type_logits(worst, -worst.new_ones(worst.shape[:2]).cumsum(dim=1))[0]
        suggested = fit.types[int(logits.argmax())] if fit.types else ANY_DEFECT
        label, suspicion = bank.photos[id].label, severity / threshold - 1
        if id not in found or found[id].suspicion < max(0, suspicion):
            found[id] = Suspect(id=id, label=label, suggested=suggested, suspicion=suspicion)
    return sorted(found.values(), key=lambda each: -each.suspicion)


def _scored(inspector: Inspector) -> list[Scored]:
    severities = inspector.fit.good | inspector.fit.defective if inspector.fit else {}
    return [
        Scored(id=id, label=inspector.bank.photos[id].label, score=it / inspector.threshold[0])
        for id, it in sorted(severities.items(), key=lambda pair: -pair[1])
    ]


def _advice(inspector: Inspector) -> Iterator[str]:
    assert inspector.fit
    parts, rate = len(inspector.fit.usual), inspector.aim.false_alarm_rate
    if inspector.threshold[1] == "false_alarm_rate" and rate * (parts + 1) < 1:
        yield (
            f"The photos show {parts} good parts, which can measure false alarms down to one in "
            f"{parts + 1}. The aim of {100 * rate:g}% is an estimate until about {round(1 / rate)} "
            "parts have been shown."
        )
    else:
        yield f"The photos show {parts} good parts, and the threshold is measured on those."
    if (count := len(inspector.fit.defective)) < MIN_DEFECTS:
        yield (
            "Good photos cannot tell how many defects pass. "
            f"Teach {MIN_DEFECTS} or more defective parts to find out."
        )
    else:
        passed = round(count * (scores(inspector).escapes or 0))
        yield f"{passed} of the {count} defective photos would pass, if they were new."
