"""Gives the inspector's findings on stored images, with one pass for each as the bank changes."""

from collections.abc import Callable, Sequence
from operator import call
from typing import NamedTuple

import torch
from torch import Tensor

from dualnet.engine.embedder import Images, Pauses
from dualnet.engine.feature_cache import FeatureCache
from dualnet.inspection.bank import SAMPLED, WORST, Excerpt
from dualnet.inspection.inspector import Finding, Inspector, Sighting
from dualnet.serving.model import ServedModel

PLACE_NUMBERS = 6


class Examiner(NamedTuple):
    files: Callable[[Sequence[str]], list[bytes]]
    cache: FeatureCache

    def prepare(self, model: ServedModel, images: Images) -> Pauses:
        if not (inspector := model.inspector) or not inspector.fit:
            return
        for id, name in _names(inspector, images).items():
            if name not in self.cache.of(inspector.encoder):
                sighting = inspector.sight(self.files([id])[0], call, model.recipe.pixel_range)
                self.cache.put(inspector.encoder, {name: _packed(sighting)})
                yield

    def examine(self, model: ServedModel, images: Images) -> dict[str, Finding]:
        list(self.prepare(model, images))
        return self.findings(model, images)

    def findings(self, model: ServedModel, images: Images) -> dict[str, Finding]:
        """By id, for those that have been prepared."""
        if not (inspector := model.inspector):
            return {}
        if not inspector.fit:
            return dict.fromkeys(images, inspector.inspect(b"", False, call, None))
        names, width = _names(inspector, images), inspector.bank.wholes.shape[2]
        found = self.cache.get(inspector.encoder, names.values())
        return {
            id: inspector.judge(_unpacked(found[name], width))
            for id, name in names.items()
            if name in found
        }


def _names(inspector: Inspector, images: Images) -> Images:
    """An image's worst patches are chosen again once the bank has doubled."""
    basis = f"\n{inspector.view} {len(inspector.bank.good).bit_length()} "
    return {id: basis + image for id, image in images.items()}


def _packed(sighting: Sighting) -> Tensor:
    place = torch.tensor([*sighting.peak, *sighting.box]).half()
    whole, worst, weights, sample = sighting.excerpt
    return torch.cat([place, whole, weights, worst.flatten(), sample.flatten()])


def _unpacked(packed: Tensor, width: int) -> Sighting:
    ends = [PLACE_NUMBERS, PLACE_NUMBERS + width, PLACE_NUMBERS + width + WORST]
    place, whole, weights, patches = packed.tensor_split(ends)
    worst, sample = patches.view(WORST + SAMPLED, -1).split([WORST, SAMPLED])
    x, y, left, top, right, bottom = (round(each, 3) for each in place.tolist())
    return Sighting(Excerpt(whole, worst, weights, sample), (x, y), (left, top, right, bottom))
