"""What every backbone offers: the maps of its stages, and which of its weights learn."""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dualnet.model.packed import pack_layers
from dualnet.model.pretrained import IMAGENET
from dualnet.runtime.hardware import Hardware, ModuleT

STAGES = 4


class Stage(NamedTuple):
    channels: int
    reduction: int
    """Input pixels along a side for each cell of the stage's map."""


class Backbone(nn.Module):
    """Subclasses map normalised images to their stages' maps and their class token.

    A convolutional network has no class token, so it gives one of width zero.
    """

    mean: Tensor
    std: Tensor
    patch_side = 16
    """Pixels along a side of what `patch_features` gives a feature for."""
    exports_any_shape = False
    """Whether `patch_features` can be traced with the image's height and width left free."""

    def __init__(
        self,
        stages: Sequence[Stage],
        token_width: int = 0,
        mean: Sequence[float] = IMAGENET["mean"],
        std: Sequence[float] = IMAGENET["std"],
    ) -> None:
        super().__init__()
        self.stages = list(stages)
        self.token_width = token_width
        self.feature_width = token_width + stages[-1].channels
        self.pretrained = False
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(3, 1, 1), persistent=False)

    def normalize(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std

    def features(self, images: Tensor, patch_dropout: float = 0) -> Tensor:
        """The slow features, which no gate has touched. Only a transformer can drop patches."""
        maps, token = self(self.normalize(images))
        return pool(maps[-1], token)

    def stage_features(self, images: Tensor) -> list[Tensor]:
        """Each earlier stage's means over the quarters of its map, and last the `features`."""
        (*early, last), token = self(self.normalize(images))
        return [*map(_quarter_means, early), pool(last, token)]

    def patch_features(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """For images of any number of patches: (image, row, column, feature), and `features`.

        The middle stages know texture and shape, and the last knows little but classes.
        """
        grid = images.shape[2] // self.patch_side, images.shape[3] // self.patch_side
        maps, token = self(self._sized(self.normalize(images)))
        middle = [F.normalize(F.adaptive_avg_pool2d(each.float(), grid)) for each in maps[-3:-1]]
        return torch.cat(middle, dim=1).permute(0, 2, 3, 1), pool(maps[-1], token)

    def _sized(self, images: Tensor) -> Tensor:
        """For a network that takes only one size."""
        return images

    def tune_for(self, hardware: Hardware) -> None:
        """Take whichever way to the same features is the fastest there."""

    def pack(self, dtype: torch.dtype) -> None:
        """For good: it then neither learns nor loads weights."""
        pack_layers(self, dtype)

    def trainable(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.named_parameters() if value.requires_grad}

    def freeze_below(self, trainable_share: float) -> Self:
        """Keep the lower layers and all normalisation statistics as they were pretrained."""
        layers = [each for each in self.modules() if isinstance(each, nn.Conv2d | nn.Linear)]
        lowest_trainable = layers[-max(1, round(trainable_share * len(layers)))].weight
        for parameter in self.parameters():
            if parameter is lowest_trainable:
                break
            parameter.requires_grad = False
        self.pretrained = True
        return self.eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.pretrained)


def inference_copy(network: ModuleT) -> ModuleT:
    """It is independent, but shares the frozen layers' memory."""
    frozen = {id(each): each for each in network.parameters() if not each.requires_grad}
    return copy.deepcopy(network, memo=frozen).eval()


def pool(last_map: Tensor, token: Tensor) -> Tensor:
    return torch.cat([token.float(), last_map.float().mean(dim=(2, 3))], dim=1)


def _quarter_means(maps: Tensor) -> Tensor:
    """As adaptive pooling, which Apple's GPUs refuse for odd sides."""
    sides = maps.shape[2:]
    kernel, stride = [-(-side // 2) for side in sides], [max(1, side // 2) for side in sides]
    return F.avg_pool2d(maps.float(), kernel, stride).expand(-1, -1, 2, 2).flatten(1)
