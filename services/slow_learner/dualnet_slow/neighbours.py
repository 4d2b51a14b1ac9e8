"""Says what lies around an image, in the features of the served backbone.

The learner's own features would not do: they would chase themselves into a few points.
"""

import zlib
from collections import OrderedDict

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.model.backbone import Backbone, inference_copy
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import Hardware, send
from dualnet.training.exchange import Weights

CAPACITY = 4096
MIN_DRAWS = 500
"""Among fewer images, the nearest are not near."""


def neighbour_loss(features: Tensor, centres: Tensor) -> Tensor:
    """The mean cosine distance of both views from the centre of their image's neighbourhood."""
    features = F.normalize(features)
    return 1 - F.cosine_similarity(features - features.mean(dim=0), centres.repeat(2, 1)).mean()


class Neighbours:
    """Keeps the features of the images that were drawn last."""

    def __init__(self, untrained: Backbone, recipe: Recipe, hardware: Hardware) -> None:
        self._teacher, self._recipe, self._hardware = inference_copy(untrained), recipe, hardware
        self._features = torch.empty(CAPACITY, untrained.feature_width, device=hardware.device)
        self._slots: OrderedDict[int, int] = OrderedDict()
        self._draws = 0

    @torch.no_grad()
    def follow(self, served: Weights) -> None:
        for name, value in self._teacher.trainable().items():
            value.copy_(served[name])
        self._slots.clear()
        self._draws = 0

    @torch.no_grad()
    def centres(self, pixels: Tensor) -> Tensor | None:
        """The mean of each image and its nearest others, less the mean of all."""
        own = self._remember(pixels)
        if self._draws < MIN_DRAWS:
            return None
        known = self._features[: len(self._slots)]
        nearest = (own @ known.T).topk(min(1 + self._recipe.neighbours, len(known))).indices
        return known[nearest].mean(dim=1) - known.mean(dim=0)

    def _remember(self, pixels: Tensor) -> Tensor:
        slots, new = [], []
        for image in pixels.numpy():
            key = zlib.crc32(image.tobytes())
            new.append(key not in self._slots)
            slots.append(self._slot(key))
        device = self._hardware.device
        if any(new):
            features = self._hardware.in_pieces(self._embed, pixels[new])
            self._features[send(torch.tensor(slots)[new], device)] = features
        self._draws += len(pixels)
        return self._features[send(slots, device)]

    def _slot(self, key: int) -> int:
        if key not in self._slots:
            is_full = len(self._slots) == CAPACITY
            self._slots[key] = self._slots.popitem(last=False)[1] if is_full else len(self._slots)
        self._slots.move_to_end(key)
        return self._slots[key]

    def _embed(self, pixels: Tensor) -> Tensor:
        images = F.interpolate(self._hardware.images(pixels), self._recipe.image_size, mode="area")
        with self._hardware.autocast():
            features = self._teacher.features(images)
        return F.normalize(features)
