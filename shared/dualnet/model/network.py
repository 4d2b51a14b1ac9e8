"""The backbone, the gates and the head as one network."""

import copy
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dualnet.model.backbone import Backbone, inference_copy, pool
from dualnet.model.gates import Gates, IdentityGate, NoGates
from dualnet.model.head import Head
from dualnet.model.packed import PackedPatches
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import Hardware


class DualNet(nn.Module):
    def __init__(self, backbone: Backbone, recipe: Recipe, hardware: Hardware) -> None:
        super().__init__()
        self.hardware = hardware
        self.backbone = backbone
        self.gates = (
            NoGates()
            if recipe.gates == "none"
            else Gates(backbone.stages, recipe.gates, recipe.gate_dropout)
        )
        self.head = Head(recipe.head)
        early = [stage.channels for stage in backbone.stages[:-1]]
        self.early_width = max(early) if recipe.early_features else 0
        self.feature_width = backbone.feature_width + self.early_width
        hardware.place(self)
        backbone.tune_for(hardware)

    def forward(self, images: Tensor) -> Tensor:
        """The gated features, in fp32, of images with values from 0 to 1."""
        images = self.backbone.normalize(images)
        with self.hardware.autocast():
            maps, token = self.backbone(images)
            *early, last = self.gates(images, maps)
        features = pool(last, token)
        if not self.early_width:
            return features
        # Earlier stages still know colour and texture. Their sum serves as well as all of them
        # side by side, and a read-out's cost grows with the cube of the width.
        means = [each.float().mean(dim=(2, 3)) for each in early]
        padded = [F.pad(mean, [0, self.early_width - mean.shape[1]]) for mean in means]
        return torch.cat([features, torch.stack(padded).sum(dim=0)], dim=1)

    @torch.no_grad()
    def embed(self, pixels: Tensor) -> Tensor:
        return self.hardware.in_pieces(lambda piece: self(self.hardware.images(piece)), pixels)

    def class_token(self, features: Tensor) -> Tensor:
        """The class token's columns, if any. The others tell more of background than of kind."""
        return F.normalize(features[:, : self.backbone.token_width or None])

    def learned(self) -> dict[str, Tensor]:
        """The tensors that training changes. The rest is the pretrained backbone's."""
        return {
            name: value.detach()
            for name, value in self.state_dict(keep_vars=True).items()
            if value.requires_grad
            or not (self.backbone.pretrained and name.startswith("backbone."))
        }

    def feature_weights(self) -> dict[str, Tensor]:
        return {
            name: value for name, value in self.learned().items() if not name.startswith("head.")
        }

    def load_learned(self, weights: dict[str, Tensor]) -> None:
        for name, value in self.learned().items():
            value.copy_(weights[name])

    def follow(self, other: Self, decay: float) -> None:
        """Take one step as a moving average of the other."""
        averages = {name: each for name, each in self.learned().items() if each.is_floating_point()}
        current = other.learned()
        torch._foreach_lerp_([*averages.values()], [current[name] for name in averages], 1 - decay)

    def copy(self) -> Self:
        return inference_copy(self)

    def packed(self) -> Self:
        """A faster stand-in, for as long as these weights stay as they are."""
        if not self.hardware.packs:
            return self
        twin = copy.deepcopy(self, memo={id(each): each for each in self.parameters()})
        twin.backbone.pack(self.hardware.dtype)
        for gate in [each for each in twin.gates.modules() if isinstance(each, IdentityGate)]:
            gate.add_module("convolution", PackedPatches(gate.convolution, self.hardware.dtype))
        return twin
