"""CaSSLe (Fini et al., 2022): Barlow Twins, whose new features must still predict the old."""

import copy

import torch
from torch import Tensor

from dualnet.model.backbone import Backbone
from dualnet.recipe import Recipe
from dualnet_slow.objectives import BarlowTwins, Views, barlow_twins_loss, two_layers


class Cassle(BarlowTwins):
    """L(z₁, z₂) + strength · ½ Σᵥ L(g(zᵥ), z̄ᵥ), where z̄ is from the network at the last task's end.

    L is Barlow Twins' loss, and g a predictor that trains with the projector.
    """

    has_past: Tensor

    def __init__(self, backbone: Backbone, recipe: Recipe, strength: float) -> None:
        super().__init__(backbone, recipe)
        self.strength = strength
        self.predictor = two_layers(recipe.projector_output, recipe)
        self.past_backbone = copy.deepcopy(backbone).requires_grad_(False)
        self.past_projector = copy.deepcopy(self.projector).requires_grad_(False)
        self.register_buffer("has_past", torch.tensor(False))

    def end_task(self, backbone: Backbone) -> None:
        self.past_backbone.load_state_dict(backbone.state_dict())
        self.past_projector.load_state_dict(self.projector.state_dict())
        self.has_past.fill_(True)

    def forward(self, views: Views) -> Tensor:
        projections, weight = self.projector(views.features), self.recipe.redundancy_weight
        first, second = projections.chunk(2)
        loss = barlow_twins_loss(first, second, weight)
        if not self.has_past:
            return loss
        with torch.no_grad():
            past = self.past_projector(views.encode(self.past_backbone))
        for predicted, old in zip(self.predictor(projections).chunk(2), past.chunk(2), strict=True):
            loss = loss + self.strength / 2 * barlow_twins_loss(predicted, old, weight)
        return loss
