"""Lets the labels decide which classes training may distort.

A flip turns a left arrow into a right one, and a crop a small part into a large one. So a class is
distorted only once the read-out has shown that it still knows the class's distorted images.
"""

import logging
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from dualnet.engine.embedder import CHUNK, Pauses
from dualnet.serving.model import ServedModel
from dualnet.serving.readout import ReadOut
from dualnet.training.augment import Distortable, augment
from dualnet_fast.index.index import LabelIndex

FEWEST_PROBES, MOST_PROBES, ALL_PROBES = 4, 24, 480
"""Images of a class, and of all classes unless that leaves each too few."""
FOLDS = 6
CONFUSED_SHARE, FEWEST_MISTAKES = 1 / 3, 3
HARMED_SHARE = 1 / 8
"""In place of `CONFUSED_SHARE`, for a class whose whole images are all known."""
SAFE_SHARE = 1 / 3
"""Unlabelled images are distorted while more than this share of the classes is."""
SHARE_OF_TIME = 0.1

log = logging.getLogger(__name__)


class Probe(NamedTuple):
    """An image's label, and what it is taken for when it is whole and when it is distorted."""

    label: str
    whole: str
    distorted: str


class DistortionCheck:
    """It is due when the weights are new, and when a class has doubled, halved, come or gone."""

    def __init__(self, index: LabelIndex, clock: Callable[[], float]) -> None:
        self._index, self._clock = index, clock
        # Random weights know no class yet, and cannot learn one without distortions.
        is_pretrained = index.current().encoder.network.backbone.pretrained
        self.distortable: Distortable = frozenset([None]) if is_pretrained else None
        self._checked: object = None
        self._steps: Pauses | None = None
        self._next_at = 0.0

    def work(self) -> bool:
        """Do one short step. False means that none was due."""
        if not self._steps and self.distortable is not None and self._clock() >= self._next_at:
            model = self._index.current()
            sizes = {label: count.bit_length() for label, count in model.labels.classes().items()}
            if (subject := (model.version, sizes)) != self._checked:
                self._steps = self._check(model, subject)
        if steps := self._steps:
            next(steps, None)
        return steps is not None

    def _check(self, model: ServedModel, subject: object) -> Pauses:
        start = self._clock()
        try:
            probes = yield from self._answers(model, _chosen(model))
        finally:  # After an outage of the store, it starts again.
            self._steps = None
        self._next_at = start + (self._clock() - start) / SHARE_OF_TIME
        checked, spared = {each.label for each in probes}, confused(probes)
        safe: set[str | None] = {*(checked - spared)}
        if len(safe) > SAFE_SHARE * len(checked) or not checked:
            safe.add(None)
        if spared:
            log.info("%d of %d classes are trained without distortions", len(spared), len(checked))
        self.distortable, self._checked = frozenset(safe), subject

    def _answers(
        self, model: ServedModel, ids: Sequence[str]
    ) -> Generator[None, None, list[Probe]]:
        """Each image is judged by a read-out that lacks it."""
        features: list[Tensor] = []
        for start in range(0, len(ids), CHUNK):
            pixels = self._index.embedder.load(ids[start : start + CHUNK])
            features += model.encoder.embed(_distorted(pixels, model))
            yield
        answers, table = list[Probe](), model.read_out.table
        for fold in range(min(FOLDS, len(ids))):
            rows = table.select(ids[fold::FOLDS])
            ridge = ReadOut.solve(table.summary().moments_without(rows), model.read_out.calibration)
            both = torch.stack([rows.features, torch.stack(features[fold::FOLDS])]).double()
            found = torch.stack([rows.targets, *(both @ ridge.coefficients).argmax(dim=2)], dim=1)
            answers += [Probe(*(ridge.classes[at] for at in each)) for each in found.tolist()]
            yield
        return answers


def confused(probes: Sequence[Probe]) -> set[str]:
    """The classes whose distorted images are often mixed up, or seldom known.

    Classes that the model cannot tell apart yet count too, as a distortion may be why.
    """
    sizes, found = Counter(each.label for each in probes), set[str]()
    pairs = Counter((each.label, each.distorted) for each in probes)
    unsure = {each.label for each in probes if each.whole != each.label}
    for (label, answer), count in pairs.items():
        share = CONFUSED_SHARE if label in unsure else HARMED_SHARE
        if answer != label and count >= max(FEWEST_MISTAKES, share * sizes[label]):
            found |= {label, answer}
    return found | {it for it in sizes if pairs[it, it] < CONFUSED_SHARE * sizes[it]}


def _chosen(model: ServedModel) -> list[str]:
    """Ids by class. Held-out samples come first, as training may know the others by heart."""
    entries, by_class = model.labels.entries, defaultdict[str, list[str]](list)
    for id in sorted(entries, key=lambda it: (not entries[it].held_out, zlib.crc32(it.encode()))):
        by_class[entries[id].label].append(id)
    classes = [ids for ids in by_class.values() if len(ids) >= FEWEST_PROBES]
    quota = min(MOST_PROBES, max(FEWEST_PROBES, ALL_PROBES // max(1, len(classes))))
    return [id for ids in classes for id in ids[:quota]]


def _distorted(pixels: Tensor, model: ServedModel) -> Tensor:
    """Training flips only half of its images, which would hide half of the harm."""
    recipe = model.recipe
    always = {name: 1 for name in ("flip", "jitter") if getattr(recipe, name)}
    views = augment(pixels.permute(0, 3, 1, 2) / 255, recipe.model_copy(update=always))
    return (255 * views).round().byte().permute(0, 2, 3, 1)
