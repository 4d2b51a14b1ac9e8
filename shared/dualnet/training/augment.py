"""Random distortions of a whole batch at once, with a separate draw for each image.

torchvision's transforms draw once for a batch, and a loop over images would idle a GPU.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.recipe import Recipe
from dualnet.runtime.hardware import send

LUMA = (0.299, 0.587, 0.114)
BLUR_SIGMA = (0.1, 2.0)
BLUR_RADIUS = 4
SHIFT = 1 / 8
"""The longest, as a share of the image's side."""

Distortable = frozenset[str | None] | None
"""The labels that distortions keep, with None among them for unlabelled images. None is all."""


def spared(
    labels: Sequence[str | None], distortable: Distortable, device: torch.device
) -> Tensor | None:
    """Which images must stay as they are, in the form that `augment` takes."""
    if distortable is None:
        return None
    return send([label not in distortable for label in labels], device).view(-1, 1, 1, 1)


def augment(images: Tensor, recipe: Recipe, blur: float = 0, spare: Tensor | None = None) -> Tensor:
    """Distort images with values from 0 to 1 into views of the model's input size."""
    views = _crop_and_flip(images, recipe)
    views = _sometimes(recipe.jitter, _jitter(views, recipe), views)
    if recipe.grey:
        views = _sometimes(recipe.grey, _grey(views), views)
    if blur:
        views = _sometimes(blur, _blur(views), views)
    return _unless(spare, images, views)


def augment_labeled(images: Tensor, recipe: Recipe, spare: Tensor | None = None) -> Tensor:
    if recipe.augment_labeled == "shift":
        return _unless(spare, images, _shift_and_flip(images, recipe))
    return augment(images, recipe, spare=spare) if recipe.augment_labeled == "all" else images


def _unless(spare: Tensor | None, images: Tensor, views: Tensor) -> Tensor:
    if spare is not None:
        views = torch.where(spare, F.interpolate(images, views.shape[2:], mode="bilinear"), views)
    return views.contiguous(memory_format=torch.channels_last)


def _draw(images: Tensor, low: float = 0, high: float = 1) -> Tensor:
    return images.new_empty(len(images), 1, 1, 1).uniform_(low, high)


def _sometimes(chance: float, changed: Tensor, unchanged: Tensor) -> Tensor:
    return torch.where(_draw(unchanged) < chance, changed, unchanged)


def _crop_and_flip(images: Tensor, recipe: Recipe) -> Tensor:
    side = _draw(images, recipe.crop_min, recipe.crop_max)
    x, y = (_draw(images, -1, 1) * (1 - side) for _ in range(2))
    return _window(images, recipe, side, x, y)


def _shift_and_flip(images: Tensor, recipe: Recipe) -> Tensor:
    """The usual crop of a padded image. Whole pixels keep it sharp."""
    size = recipe.image_size
    x, y = (_draw(images, -SHIFT * size, SHIFT * size).round() * 2 / size for _ in range(2))
    return _window(images, recipe, torch.ones_like(x), x, y)


def _window(images: Tensor, recipe: Recipe, side: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """The squares around (x, y), where an image spans −1 to 1. Some are flipped."""
    width = _sometimes(recipe.flip, -side, side)
    zero = torch.zeros_like(side)
    affine = torch.cat([width, zero, x, zero, side, y], dim=1).view(-1, 2, 3)
    shape = [len(images), 3, recipe.image_size, recipe.image_size]
    grid = F.affine_grid(affine, shape, align_corners=False)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


def _jitter(images: Tensor, recipe: Recipe) -> Tensor:
    def factor(strength: float) -> Tensor:
        return _draw(images, 1 - strength, 1 + strength)

    images = images * factor(recipe.brightness)
    if recipe.contrast:
        mean = _grey(images).mean(dim=(2, 3), keepdim=True)
        images = mean.lerp(images, factor(recipe.contrast))
    if recipe.saturation:
        images = _grey(images).lerp(images, factor(recipe.saturation))
    if recipe.hue:
        images = _turn_hue(images, math.tau * _draw(images, -recipe.hue, recipe.hue))
    return images.clamp(0, 1)


def _grey(images: Tensor) -> Tensor:
    red, green, blue = images.chunk(3, dim=1)
    return red * LUMA[0] + green * LUMA[1] + blue * LUMA[2]


def _turn_hue(images: Tensor, angle: Tensor) -> Tensor:
    """Rotate each colour about the grey axis, by Rodrigues' formula."""
    axial = torch.mean(images, dim=1, keepdim=True)
    across = (images.roll(1, dims=1) - images.roll(-1, dims=1)) / math.sqrt(3)
    return torch.addcmul(axial.lerp(images, angle.cos()), across, angle.sin())


def _blur(images: Tensor) -> Tensor:
    offsets = torch.arange(-BLUR_RADIUS, BLUR_RADIUS + 1, device=images.device)
    kernels = (-0.5 * (offsets / _draw(images, *BLUR_SIGMA)) ** 2).softmax(dim=-1)
    kernels = kernels.repeat_interleave(3, dim=0)
    # As channels of one image, each plane can have a kernel of its own.
    planes = F.pad(images, [BLUR_RADIUS] * 4, mode="reflect").flatten(0, 1)[None]
    for kernel in (kernels, kernels.mT):
        planes = F.conv2d(planes, kernel, groups=len(kernels))
    return planes.reshape(images.shape)
