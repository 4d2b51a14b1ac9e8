"""Measures the inspector on a data set of good and defective images, with no service."""

import io
import logging
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import call
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from pydantic import BaseModel

from dualnet.client.defects import auroc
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
from dualnet.schemas.messages import Labeled, Picture, Query
from dualnet.sources import Source
from dualnet_bench.speed.timing import race
from dualnet_fast.classifier import Classifier, embedder_for

FEW, EXAMPLES, MISLABELLED_SHARE = 8, 5, 0.03
BESIDE = 0.05
"""How far a peak may be from the mask, as a share of the side of a square of the image's area."""
TIMING_SECONDS = 5

log = logging.getLogger(__name__)


class Part(NamedTuple):
    id: str
    label: str
    stored: bytes
    mask: bytes | None = None


class Report(BaseModel):
    """Changes are of the AUROC on the same images, and are means over the draws."""

    hardware: str
    good: int
    tested: int
    auroc: float
    recall: float
    false_alarms: float
    good_that_fail: float
    peak_on_defect: float | None
    auroc_from_few: float
    change_with_examples: float | None
    errors_left_with_examples: float | None
    """1 − AUROC with the examples, over that without."""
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


def choose_good(train: Source, good_classes: Sequence[str], count: int) -> Source:
    good = train.only(good_classes)
    if len(good) < FEW:
        raise InputError(f"This needs {FEW} or more images of {', '.join(good_classes)} to learn.")
    return good.at(set(random.Random(0).sample(range(len(good)), min(count, len(good)))))


def measure(
    recipe: Recipe, good: Source, test: Source, masks: dict[str, bytes], draws: int
) -> Report:
    """The masks are by the digests of the test images."""

    def read(source: Source, prefix: str) -> list[Part]:
        images = ((str(item.label), item.read()) for item in source if item.label)
        return [
            Part(f"{prefix}-{at}", label, file, masks.get(digest_of(file)))
            for at, (label, file) in enumerate(images)
        ]

    taught, tested = read(good, "good"), read(test, "test")
    defective = [each for each in tested if each.label not in recipe.good_classes]
    if len(defective) in (0, len(tested)):
        raise InputError("The test images must include both good and defective ones.")
    bench = Bench(recipe, taught + tested)
    log.info("Learning %d good images, and inspecting %d", len(taught), len(tested))
    first = bench.taught(taught)
    found = _inspect(first, tested)

    def area(findings: dict[Part, Finding], parts: dict[Part, Finding] | None = None) -> float:
        scores = {part: findings[part].defect.score or 0 for part in parts or findings}
        good = [score for part, score in scores.items() if part.label in recipe.good_classes]
        return auroc(good, [scores[part] for part in defective if part in scores])

    def with_added(added: list[Part]) -> dict[Part, Finding]:
        others = [each for each in tested if each.id not in {it.id for it in added}]
        return _inspect(bench.taught(added, after=first), others)

    by_type = [
        [it for it in defective if it.label == kind]
        for kind in sorted({it.label for it in defective})
    ]
    wrong = max(1, round(MISLABELLED_SHARE * len(taught)))
    from_few, with_examples, mislabelled = [], [], []
    for draw in range(draws):
        log.info("Draw %d of %d", draw + 1, draws)
        chance = random.Random(draw)
        from_few.append(area(_inspect(bench.taught(chance.sample(taught, FEW)), tested)))
        if all(len(each) > EXAMPLES for each in by_type):
            with_examples.append(
                with_added([it for each in by_type for it in chance.sample(each, EXAMPLES)])
            )
        if len(defective) > wrong:
            slipped = chance.sample(defective, wrong)
            mislabelled.append(with_added([it._replace(label=taught[0].label) for it in slipped]))

    def share(parts: Sequence[Part], holds: Callable[[Part], object]) -> float:
        return fmean(bool(holds(each)) for each in parts)

    def is_above(part: Part) -> bool:
        return (found[part].defect.score or 0) > 1

    tested_good = [each for each in tested if each.label in recipe.good_classes]
    masked = [each for each in defective if each.mask]
    errors = [(1 - area(each), 1 - area(found, each)) for each in with_examples]
    types = [
        max(finding.types, key=finding.types.__getitem__) == part.label
        for each in with_examples
        for part, finding in each.items()
        if part.label not in recipe.good_classes and len(by_type) > 1
    ]
    before = sum(each for _, each in errors)
    ours, bare = bench.milliseconds(first, tested[0])
    return Report(
        hardware=bench.network.hardware.describe(),
        good=len(taught),
        tested=len(tested),
        auroc=area(found),
        recall=share(defective, is_above),
        false_alarms=share(tested_good, is_above),
        good_that_fail=share(tested_good, lambda it: found[it].defect.verdict == "fail"),
        peak_on_defect=share(masked, lambda it: _is_on_defect(found[it], it)) if masked else None,
        auroc_from_few=fmean(from_few),
        change_with_examples=_mean([without - with_them for with_them, without in errors]),
        errors_left_with_examples=sum(each for each, _ in errors) / before if before else None,
        right_type=_mean(types),
        change_when_mislabelled=_mean([area(each) - area(found, each) for each in mislabelled]),
        milliseconds=ours,
        bare_milliseconds=bare,
    )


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
