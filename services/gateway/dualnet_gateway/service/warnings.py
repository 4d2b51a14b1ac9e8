"""What a person should look into, in the words of `GET /status` and of receipts."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from dualnet.errors import DualnetError, SetupError
from dualnet.files.originals import Room
from dualnet.names import likeness, look_alikes
from dualnet.schemas import PredictorStatus, Status, StoredSample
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
    yield from _about_store(status, settings)
    yield from _about_inspection(status, settings)
    if status.acceptance and (cause := status.acceptance.narrowed):
        why = "the latest audits look worse" if cause == "audits" else "the images have changed"
        yield f"Fewer answers are accepted, as {why}. Check some on Review's Audit tab."
    if status.lighting:
        yield (
            f"Most of the latest images are much {status.lighting} than the labelled ones. "
            "Check the light and the camera, or label a few of each class."
        )
    elif status.inspection and status.inspection.drifted:
        yield (
            "Most of the latest parts do not pass. If they are good, the parts or the camera have "
            "changed: confirm them on the console's Inspect page, or label some as good."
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


def about_odd_photos(photos: Sequence[StoredSample]) -> Iterator[str]:
    for each in photos:
        if not each.confirmed:
            yield (
                f"The good photo {each.name or each.id} is unlike all the others, so it sets no "
                f"threshold. Is it good? If so, confirm its label: dualnet label "
                f"{shlex.quote(each.id)} {shlex.quote(each.label or '')}"
            )


def about_disk(room: Room, settings: Settings) -> Iterator[str]:
    if room.is_short:
        yield (
            f"The disk of {settings.data_dir} has {room.free // 10**6} MB free, and no image is "
            f"stored below {room.reserve // 10**6} MB. Make room there, or delete samples."
        )


def _about_store(status: Status, settings: Settings) -> Iterator[str]:
    labeled, unlabeled = status.stream.labeled, status.stream.unlabeled
    for count, kind, name in [
        (labeled, "labelled samples", "max_labeled"),
        (labeled + unlabeled, "samples", "max_samples"),
    ]:
        if (most := getattr(settings, name)) and count >= NEARLY_FULL * most:
            yield f"The store holds {count} {kind}, and rejects new ones at {most}. Raise {name}."
    if lost_at := status.writes_lost_at:
        yield (
            f"Redis has lost writes that it had acknowledged, as was found at {lost_at:%F %R} UTC. "
            "The model follows what is left. Send the samples and labels of the time before that "
            "again, and give Redis `appendonly yes` and `appendfsync always`."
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
