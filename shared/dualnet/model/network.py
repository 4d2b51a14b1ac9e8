"""The backbone, the gates and the head as one network."""

import copy
from typing import Self

import torch
from torch import Tensor, nn

from dualnet.hardware import Hardware
from dualnet.model.backbone import Backbone, pool
from dualnet.model.gates import Gates
from dualnet.model.head import Head
from dualnet.recipe import Recipe


class DualNet(nn.Module):
    def __init__(self, backbone: Backbone, recipe: Recipe, hardware: Hardware) -> None:
        super().__init__()
        self.hardware = hardware
        self.backbone = backbone
        self.gates = Gates(backbone.stages, recipe.gates, recipe.gate_dropout)
        self.head = Head(recipe.head)
        hardware.place(self)

    def forward(self, images: Tensor) -> Tensor:
        """The gated features, in fp32, of images with values from 0 to 1."""
        images = self.backbone.normalize(images)
        with self.hardware.autocast():
            maps, token = self.backbone(images)
            return pool(self.gates(images, maps), token)

    @torch.no_grad()
    def embed(self, pixels: Tensor) -> Tensor:
        features: Tensor = self(self.hardware.images(pixels))
        return features

    def learned(self) -> dict[str, Tensor]:
        """The tensors that training changes. The rest is the pretrained backbone's."""
        return {
            name: value.detach()
            for name, value in self.state_dict(keep_vars=True).items()
            if value.requires_grad
            or not (self.backbone.pretrained and name.startswith("backbone."))
        }

    def load_learned(self, weights: dict[str, Tensor]) -> None:
        for name, value in self.learned().items():
            value.copy_(weights[name])

    def copy(self) -> Self:
        """An independent network for inference, which shares the frozen layers' memory."""
        frozen = {id(each): each for each in self.parameters() if not each.requires_grad}
        return copy.deepcopy(self, memo=frozen).eval()
