"""Self-supervised steps on the backbone."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from dualnet.augment import augment
from dualnet.finite import Guard
from dualnet.hardware import Hardware
from dualnet.model.backbone import Backbone
from dualnet.optimizers import optimizer_kind, optimizer_state, restore_optimizer
from dualnet.recipe import Recipe
from dualnet_slow.lookahead import Lookahead
from dualnet_slow.neighbours import Neighbours, neighbour_loss
from dualnet_slow.objectives import OBJECTIVES, Views


class SlowLearner:
    def __init__(self, backbone: Backbone, recipe: Recipe, hardware: Hardware) -> None:
        self.backbone = backbone
        self.objective = OBJECTIVES[recipe.objective](backbone, recipe)
        self.steps = 0
        self.skipped = 0
        self.loss: float | None = None
        self._recipe, self._hardware = recipe, hardware
        self._model = hardware.place(
            nn.ModuleDict({"backbone": backbone, "objective": self.objective})
        ).train()
        self.neighbours = Neighbours(backbone, recipe, hardware)
        groups = [
            {"params": backbone.trainable().values(), "lr": recipe.slow_rate},
            {"params": self.objective.trainable(), "lr": recipe.projector_rate},
        ]
        self.lookahead = Lookahead(
            optimizer_kind(recipe.slow_optimizer)(groups),
            recipe.lookahead_steps,
            recipe.lookahead_rate,
        )

    @property
    def input_size(self) -> int:
        """The side at which `step` wants images: that of which the widest crop is a view."""
        return round(self._recipe.image_size / self._recipe.crop_max)

    def step(self, pixels: Tensor, labels: Sequence[str | None] = ()) -> None:
        """Most objectives do not look at the labels."""
        recipe, images = self._recipe, self._hardware.images(pixels)
        blurs = recipe.blur_first_view, recipe.blur_second_view
        views = torch.cat([augment(images, recipe, blur) for blur in blurs])

        def encode(backbone: Backbone) -> Tensor:
            with self._hardware.autocast():
                return backbone.features(views, recipe.patch_dropout)

        guard = Guard(self._model)
        with torch.set_grad_enabled(self.steps >= recipe.projector_warmup):
            features = encode(self.backbone)
        loss = self.objective(Views(features, labels or [None] * len(pixels), encode))
        if recipe.neighbour_weight and (centres := self.neighbours.centres(pixels)) is not None:
            loss = loss + recipe.neighbour_weight * neighbour_loss(features, centres)
        loss.backward()
        if guard.allows_step(loss):
            self.lookahead.step()
            self.loss = loss.item()
        else:
            self.skipped += 1
            self.lookahead.end_round()  # Or exchanges and checkpoints might wait for ever.
        self._model.zero_grad()
        self.steps += 1

    def state(self) -> dict[str, Any]:
        """All but the backbone, which `SharedWeights` keeps."""
        return {
            "steps": self.steps,
            "objective": self.objective.state_dict(),
            "optimizer": optimizer_state(self.lookahead.inner, self._model),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        self.objective.load_state_dict(state["objective"])
        restore_optimizer(self.lookahead.inner, self._model, state["optimizer"])
