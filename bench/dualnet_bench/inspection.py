"""Measures the inspector on a data set of good and defective images, with no service."""

import io
import logging
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from operator import call
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from pydantic import BaseModel

from dualnet.client.defects import score_defects
from dualnet.errors import InputError
from dualnet.images import to_pixels
from dualnet.inspection.inspector import Finding, Inspector
from dualnet.inspection.patches import Look, PatchEncoder
from dualnet.inspection.view import Framed
from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.names import digest_of
from dualnet.recipe import Recipe
from dualnet.runtime.cpu import Executor
from dualnet.runtime.hardware import Hardware
from dualnet.schemas import DefectScores
from dualnet.schemas.messages import Labeled, Picture, Query
from dualnet.sources import Source
from dualnet_bench.speed.timing import race
from dualnet_fast.classifier import Classifier, embedder_for

FEW, SOME, EXAMPLES, MISLABELLED_SHARE = 8, 40, 5, 0.03
DISTURBED, OFF = 8, 0.02
BESIDE = 0.05
"""How far a peak may be from the mask, as a share of the side of a square of the image's area."""
TIMING_SECONDS = 5

log = logging.getLogger(__name__)


class Part(NamedTuple):
    id: str
    label: str
    stored: bytes
    mask: bytes | None = None


class Gate(BaseModel):
    """Shares of the test images, as means over the draws of the good photos."""

    auroc: float
    defects_that_pass: float
    good_that_fail: float
    good_that_pass: float


class Report(BaseModel):
    hardware: str
    good: int
    tested: int
    auroc: float
    recall: float
    false_alarms: float
    gates: dict[int, Gate]
    """By the number of good photos."""
    rises: dict[str, float]
    """Of good images' scores, in the mean, by what has changed."""
    peak_on_defect: float | None
    change_with_examples: float | None
    """Of the AUROC on the same images, as is `change_when_mislabelled`."""
    right_type: float | None
    change_when_mislabelled: float | None
    milliseconds: float
    bare_milliseconds: float


class _Remembering(PatchEncoder):
    """The cases look at the same images again and again."""

    def __init__(self, untrained: DualNet) -> None:
        super().__init__(untrained)
        self._seen: dict[str, Look] = {}

    def look(self, framed: Framed, executor: Executor = call) -> Look:
        if (key := digest_of(framed.tiles.numpy().tobytes())) not in self._seen:
            self._seen[key] = super().look(framed, executor)
        return self._seen[key]


class Bench:
    def __init__(self, recipe: Recipe, parts: Sequence[Part]) -> None:
        self._recipe, self._stored = recipe, {each.id: each.stored for each in parts}
        self.network = DualNet(load_backbone(recipe), recipe, Hardware.detect(recipe.precision))
        self._encoder = _Remembering(self.network)

    def taught(self, parts: Sequence[Part], after: Classifier | None = None) -> Classifier:
        """A new classifier, which goes on from the other one."""

        def images(ids: Sequence[str]) -> list[bytes]:
            return [self._stored[id] for id in ids]

        def load(ids: Sequence[str]) -> torch.Tensor:
            return torch.from_numpy(
                to_pixels(images(ids), self._recipe.image_size, self._recipe.pixel_range)
            )

        classifier = Classifier(
            self.network, self._recipe, embedder_for(self._recipe, load), images=images
        )
        if after:
            classifier.restore(after.state())
        classifier.index.inspect_with(replace(_inspector(classifier), encoder=self._encoder))
        classifier.record([Labeled(each.id, each.label) for each in parts])
        while classifier.bank_keeper and classifier.bank_keeper.step():
            pass
        return classifier

    def milliseconds(self, classifier: Classifier, part: Part) -> list[float]:
        """Of a whole prediction from the stored image, and of only the forward pass."""
        encoder = PatchEncoder(self.network)
        model = replace(
            classifier.model, inspector=replace(_inspector(classifier), encoder=encoder)
        )
        framed = _inspector(classifier).view.frame(part.stored, encoder.patch_side)
        jobs = (
            lambda: model.predict([Picture(None, part.stored)], [Query()]),
            lambda: encoder.look(framed),
        )
        return [1000 * each for each in race(*jobs, seconds=TIMING_SECONDS)]


def measure(
    recipe: Recipe, train: Source, test: Source, masks: dict[str, bytes], count: int, draws: int
) -> Report:
    """It learns from `count` good photos. The masks are by the digests of the test images."""

    def read(source: Source, prefix: str) -> list[Part]:
        images = ((str(item.label), item.read()) for item in source if item.label)
        return [
            Part(f"{prefix}-{at}", label, file, masks.get(digest_of(file)))
            for at, (label, file) in enumerate(images)
        ]

    pool, tested = read(train.only(recipe.good_classes), "good"), read(test, "test")
    good = [each for each in tested if each.label in recipe.good_classes]
    if len(pool) < FEW:
        raise InputError(f"This needs {FEW} or more images of {', '.join(recipe.good_classes)}.")
    if not (good and (defective := [each for each in tested if each not in good])):
        raise InputError("The test images must include both good and defective ones.")
    bench, count = Bench(recipe, pool + tested), min(count, len(pool))

    def scores(found: dict[Part, Finding], parts: Iterable[Part]) -> DefectScores:
        return score_defects([(it.label, found[it].defect) for it in parts], recipe.good_classes)

    def gate(found: dict[Part, Finding]) -> list[float]:
        verdicts, whole = [found[each].defect.verdict for each in good], scores(found, tested)
        shares = (verdicts.count(each) / len(good) for each in ("fail", "pass"))
        return [whole.auroc or 0, whole.escapes or 0, *shares]

    gates = {}
    for size in sorted({FEW, min(SOME, count), count}):
        rows = []
        for draw in range(draws):
            log.info("%d good photos, draw %d of %d", size, draw + 1, draws)
            last = bench.taught(random.Random(draw).sample(pool, size))
            rows.append(gate(found := _inspect(last, tested)))
        gates[size] = Gate(**dict(zip(Gate.model_fields, np.mean(rows, axis=0), strict=True)))

    def with_added(added: list[Part]) -> dict[Part, Finding]:
        others = [each for each in tested if each.id not in {it.id for it in added}]
        return _inspect(bench.taught(added, after=last), others) if added else {}

    def change(after: dict[Part, Finding]) -> float | None:
        return (
            (scores(after, after).auroc or 0) - (scores(found, after).auroc or 0) if after else None
        )

    kinds = [
        [it for it in defective if it.label == kind]
        for kind in sorted({it.label for it in defective})
    ]
    has_examples, wrong = (
        all(len(each) > EXAMPLES for each in kinds),
        max(1, round(MISLABELLED_SHARE * count)),
    )
    chance = random.Random(0)
    with_examples = with_added(
        [it for each in kinds if has_examples for it in chance.sample(each, EXAMPLES)]
    )
    slipped = chance.sample(defective, wrong) if len(defective) > wrong else []
    mislabelled = with_added([it._replace(label=pool[0].label) for it in slipped])
    typed = [(it, each.types) for it, each in with_examples.items() if it not in good and kinds[1:]]
    ours, bare = bench.milliseconds(last, tested[0])
    return Report(
        hardware=bench.network.hardware.describe(),
        good=count,
        tested=len(tested),
        **scores(found, tested).model_dump(include={"auroc", "recall", "false_alarms"}),
        gates=gates,
        rises={name: _rise(last, found, good[:DISTURBED], it) for name, it in DISTURBANCES.items()},
        peak_on_defect=_mean([_is_on_defect(found[it], it) for it in defective if it.mask]),
        change_with_examples=change(with_examples),
        right_type=_mean([max(types, key=types.__getitem__) == it.label for it, types in typed]),
        change_when_mislabelled=change(mislabelled),
        milliseconds=ours,
        bare_milliseconds=bare,
    )


def _shifted(image: Image.Image) -> Image.Image:
    """The strip that comes into view mirrors the edge."""
    x, y = (round(OFF * side) for side in image.size)
    padded = np.pad(np.asarray(image), [(y, 0), (x, 0), (0, 0)], "reflect")
    return Image.fromarray(padded[: image.height, : image.width])


def _file(image: Image.Image, format: str = "PNG") -> bytes:
    image.save(file := io.BytesIO(), format, quality=80)
    return file.getvalue()


DISTURBANCES: dict[str, Callable[[Image.Image], bytes]] = {
    "the lamp at 80%": lambda image: _file(image.point(lambda level: round(0.8 * level))),
    "the part 2% off": lambda image: _file(_shifted(image)),
    "JPEG at quality 80": lambda image: _file(image, "JPEG"),
}


def _rise(
    classifier: Classifier,
    before: dict[Part, Finding],
    parts: Sequence[Part],
    disturb: Callable[[Image.Image], bytes],
) -> float:
    changed = [
        it._replace(stored=disturb(Image.open(io.BytesIO(it.stored)).convert("RGB")))
        for it in parts
    ]
    pairs = zip(parts, _inspect(classifier, changed).values(), strict=True)
    return fmean((new.defect.score or 0) / (before[it].defect.score or 1) for it, new in pairs) - 1


def _inspector(classifier: Classifier) -> Inspector:
    assert classifier.model.inspector
    return classifier.model.inspector


def _inspect(classifier: Classifier, parts: Sequence[Part]) -> dict[Part, Finding]:
    inspector = _inspector(classifier)
    return {each: inspector.inspect(each.stored, False, call, None) for each in parts}


def _is_on_defect(finding: Finding, part: Part) -> bool:
    assert finding.defect.peak
    mask = np.array(Image.open(io.BytesIO(part.mask or b"")).convert("L"))
    (rows, columns), (x, y) = mask.nonzero(), finding.defect.peak
    apart = np.hypot(columns - x * mask.shape[1], rows - y * mask.shape[0])
    return bool((apart <= BESIDE * mask.size**0.5).any())


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
