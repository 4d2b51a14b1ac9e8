"""Self-supervised steps on the backbone."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from dualnet.model.backbone import Backbone
from dualnet.recipe import MIN_SLOW_IMAGES, Recipe
from dualnet.runtime.hardware import Hardware
from dualnet.training.augment import Distortable, augment, spared
from dualnet.training.finite_guard import Guard
from dualnet.training.optimizers import optimizer_kind, optimizer_state, restore_optimizer
from dualnet_slow.distillation import Distillation, Target
from dualnet_slow.lookahead import Lookahead
from dualnet_slow.neighbours import Neighbours, neighbour_loss
from dualnet_slow.objectives import OBJECTIVES, Objective, Views


class SlowLearner:
    def __init__(
        self,
        backbone: Backbone,
        recipe: Recipe,
        hardware: Hardware,
        objective: Objective | None = None,
    ) -> None:
        """`objective` takes the place of the recipe's."""
        self.backbone = backbone
        backbone.tune_for(hardware)
        self.objective = objective or OBJECTIVES[recipe.objective](backbone, recipe)
        self.steps = 0
        self.batch = recipe.slow_batch
        """Images for `step`."""
        self.distortable: Distortable = None
        self._recipe, self._hardware = recipe, hardware
        self._model = hardware.place(
            nn.ModuleDict({"backbone": backbone, "objective": self.objective})
        ).train()
        self.neighbours = Neighbours(backbone, recipe, hardware)
        self.distillation = Distillation()
        groups = [
            {"params": backbone.trainable().values(), "lr": recipe.slow_rate},
            {"params": self.objective.trainable(), "lr": recipe.projector_rate},
        ]
        self.lookahead = Lookahead(
            optimizer_kind(recipe.slow_optimizer)(groups),
            recipe.lookahead_steps,
            recipe.lookahead_rate,
        )
        self._guard = Guard(self._model, self.lookahead.inner, hardware.device)
        self._see = hardware.compiled(self._see_twice, recipe.slow_batch)

    @property
    def loss(self) -> float | None:
        return self._guard.loss

    @property
    def skipped(self) -> int:
        return self._guard.skipped

    @property
    def input_size(self) -> int:
        """The side at which `step` wants images."""
        return self._recipe.slow_image_size

    def step(
        self, pixels: Tensor, labels: Sequence[str | None] = (), targets: Mapping[int, Target] = {}
    ) -> None:
        """Most objectives do not look at the labels. `targets` are by position in `pixels`."""
        recipe, labels = self._recipe, labels or [None] * len(pixels)
        spare = spared(labels, self.distortable, self._hardware.device)
        self._guard.before_forward()
        with torch.set_grad_enabled(self.steps >= recipe.projector_warmup):
            views, *earlier, features = self._see(self._hardware.images(pixels), spare)
        encode = partial(self._encode, views)
        loss = self.objective(Views(features, labels, encode, earlier))
        if (distance := self.distillation.loss(features, targets)) is not None:
            loss = loss + recipe.distillation_weight * distance
        elif recipe.neighbour_weight and (centres := self.neighbours.centres(pixels)) is not None:
            loss = loss + recipe.neighbour_weight * neighbour_loss(features, centres)
        loss.backward()
        self._guard.after_backward(loss)
        self.lookahead.step()
        self._model.zero_grad()
        self.steps += 1

    def shrink(self) -> bool:
        """Go on with half the batch after running out of memory. False if it is the smallest."""
        self._guard.abandon()
        before, self.batch = self.batch, min(self.batch, max(MIN_SLOW_IMAGES, self.batch // 2))
        return self.batch < before

    def _see_twice(self, images: Tensor, spare: Tensor | None) -> list[Tensor]:
        """The views, then the features of any earlier stages, then the last stage's."""
        blurs = self._recipe.blur_first_view, self._recipe.blur_second_view
        views = torch.cat([augment(images, self._recipe, blur, spare) for blur in blurs])
        if not self.objective.stage_projectors:
            return [views, self._encode(views, self.backbone)]
        with self._hardware.autocast():
            return [views, *self.backbone.stage_features(views)]

    def _encode(self, views: Tensor, backbone: Backbone) -> Tensor:
        with self._hardware.autocast():
            return backbone.features(views, self._recipe.patch_dropout)

    def state(self) -> dict[str, Any]:
        """All but the backbone, which `SharedWeights` keeps."""
        return {
            "steps": self.steps,
            "objective": self.objective.state_dict(),
            "optimizer": optimizer_state(self.lookahead.inner, self._model),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        # BYOL's target has its frozen layers in here only on hardware that does not pack them.
        self.objective.load_state_dict(state["objective"], strict=False)
        names = dict(self._model.named_parameters())  # `stage_weight` may have been turned off.
        moments = {name: each for name, each in state["optimizer"].items() if name in names}
        restore_optimizer(self.lookahead.inner, self._model, moments)
