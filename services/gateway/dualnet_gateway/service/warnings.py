"""What a person should look into, in the words of `GET /status` and of receipts."""

from collections.abc import Iterator, Mapping, Sequence

from dualnet.errors import DualnetError, SetupError
from dualnet.names import likeness, look_alikes
from dualnet.recipe import STORED_SIDE
from dualnet.schemas import PredictorStatus, Status
from dualnet.settings import Settings
from dualnet_gateway.service.learners import Learner
from dualnet_gateway.service.replicas import predictor_name

NEARLY_FULL = 0.9


def about_learners(down: Mapping[Learner, DualnetError]) -> Iterator[str]:
    for name, error in down.items():
        state = "cannot start" if isinstance(error, SetupError) else "is not running"
        yield f"The {name} learner {state}. {error}"


def about_replicas(replicas: Sequence[PredictorStatus]) -> Iterator[str]:
    for number, replica in enumerate(replicas):
        if replica.trouble:
            yield f"The replica {predictor_name(number)} is not running. {replica.trouble}"


def about_status(status: Status, settings: Settings) -> Iterator[str]:
    labeled = status.stream.labeled
    if labeled >= NEARLY_FULL * settings.max_labeled:
        yield (
            f"The store holds {labeled} labelled samples, and rejects new ones at "
            f"{settings.max_labeled}. Raise max_labeled."
        )
    if labeled > settings.max_table_rows and settings.serving == "promoted":
        yield (
            f"The read-out keeps {settings.max_table_rows} of the {labeled} labelled samples, and "
            "drops the largest classes' oldest. Raise max_table_rows to keep more."
        )
    if settings.side_to_store < settings.image_size:
        yield (
            f"Images are shrunk to stored_side, {settings.stored_side}, and then enlarged to "
            f"image_size, {settings.image_size}, which adds no detail. Leave stored_side unset."
        )
    yield from _about_inspection(status, settings)
    if status.lighting:
        yield (
            f"Most of the latest images are much {status.lighting} than the labelled ones. "
            "Check the light and the camera, or label a few of each class."
        )
    elif status.drift:
        yield (
            f"{status.unknown_share:.0%} of the latest images resemble no known class. "
            "Check the camera, or label some of them."
        )
    if trouble := status.slow.teacher.trouble:
        yield f"The teacher cannot work, so the model learns less from new images. {trouble}"
    if coming := status.fast.next_model:
        progress = f"It has {coming.learned} of {coming.learned + coming.waiting} labelled samples."
        yield (
            f"The old model answers until the new one, {coming.backbone} at {coming.image_size} "
            f"px, is whole. {coming.trouble or progress}"
        )
    yield from dict.fromkeys(look_alikes(status.classes).values())
    for name, learner in {"slow": status.slow, "fast": status.fast}.items():
        if learner.checkpoint_trouble:
            yield learner.checkpoint_trouble
        if learner.starved:
            yield (
                f"The {name} learner's training gets almost no processor time, as other work takes "
                "it all. Labels and predictions go on, but the weights do not improve."
            )
        if learner.skipped:
            yield (
                f"The {name} learner left out {learner.skipped} updates that were not finite. "
                "If that goes on, lower its learning rates."
            )


def _about_inspection(status: Status, settings: Settings) -> Iterator[str]:
    if not (inspection := status.inspection) or not status.settled:
        return
    alike = {likeness(label): label for label in status.classes}
    for label in settings.good_classes if status.classes else ():
        if label not in status.classes:
            hint = f" Did you mean {alike[it]!r}?" if (it := likeness(label)) in alike else ""
            yield f"good_classes names {label!r}, which no sample is labelled with.{hint}"
    if inspection.good and not inspection.ready:
        yield "Inspection is not ready. It needs at least six good images that differ."
    if (
        inspection.good
        and abs(inspection.side - STORED_SIDE) <= 2 < settings.side_to_store - STORED_SIDE
    ):
        yield (
            f"The good images are stored with the area of {STORED_SIDE} px squared, which hides "
            "small defects. If they came before inspection was on, delete and send them again."
        )
