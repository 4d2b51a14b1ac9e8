"""What the inspector's left-out scores tell a person."""

import numpy as np

from dualnet.errors import ConflictError
from dualnet.inspection.fit import TOP
from dualnet.inspection.thresholds import for_false_alarms
from dualnet.schemas import Choice, Inspection, Suspect
from dualnet.serving.model import ServedModel

RATES = [float(f"{rate:.2g}") for rate in np.geomspace(0.001, 0.5, 60)]
ANY_DEFECT = "defect"


def describe(model: ServedModel) -> Inspection:
    if not (inspector := model.inspector):
        raise ConflictError(f"{model.version} does not inspect. Set good_classes, and unpin it.")
    band = inspector.aim.review_band
    if not (fit := inspector.fit):
        return Inspection(good=[], defective=[], set_by=None, review_band=band, choices=[])
    threshold, basis = inspector.threshold
    return Inspection(
        good=sorted(each / threshold for each in fit.good.values()),
        defective=sorted(each / threshold for each in fit.defective.values()),
        set_by=basis,
        review_band=band,
        choices=[
            Choice(
                false_alarm_rate=it, threshold=for_false_alarms(fit.good.values(), it) / threshold
            )
            for it in RATES
        ],
    )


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
        worst = bank.photos[id].worst[None, :TOP].float()
        logits = fit.type_logits(worst, worst.new_zeros(worst.shape[:2]))[0]
        suggested = fit.types[int(logits.argmax())] if fit.types else ANY_DEFECT
        label, suspicion = bank.photos[id].label, severity / threshold - 1
        if id not in found or found[id].suspicion < max(0, suspicion):
            found[id] = Suspect(id=id, label=label, suggested=suggested, suspicion=suspicion)
    return sorted(found.values(), key=lambda each: -each.suspicion)
