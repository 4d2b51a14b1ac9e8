"""The slow learner's objectives. Each scores two views of one batch.

To add one, subclass `Objective`, and name it in `OBJECTIVES` and in the `objective` setting.
"""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dualnet.model.backbone import Backbone, inference_copy
from dualnet.recipe import ObjectiveName, Recipe
from dualnet.runtime.hardware import send


class Views(NamedTuple):
    features: Tensor
    """Of all first views, then of all second views."""
    labels: Sequence[str | None]
    """One for each image."""
    encode: Callable[[Backbone], Tensor]
    """Gives another backbone's features of the same views."""
    earlier: Sequence[Tensor] = ()
    """The features of each earlier stage, if the objective has projectors for them."""


class Objective(nn.Module):
    """Subclasses map `Views` to a loss."""

    def __init__(self, backbone: Backbone, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.projector = two_layers(backbone.feature_width, recipe)
        self.stage_projectors = nn.ModuleList()

    def trainable(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]


class BarlowTwins(Objective):
    def forward(self, views: Views) -> Tensor:
        first, second = self.projector(views.features).chunk(2)
        return barlow_twins_loss(first, second, self.recipe.redundancy_weight)


class SimClr(Objective):
    """With a `stage_weight`, each stage must tell the groups apart, as in Yan et al.'s MOSE."""

    def __init__(self, backbone: Backbone, recipe: Recipe) -> None:
        super().__init__(backbone, recipe)
        if recipe.stage_weight:
            widths = [4 * stage.channels for stage in backbone.stages[:-1]]  # Means of quarters
            self.stage_projectors.extend(two_layers(width, recipe) for width in widths)

    def forward(self, views: Views) -> Tensor:
        groups = send(self._groups(views.labels) * 2, views.features.device)
        contrast = partial(
            contrastive_loss, groups=groups, temperature=self.recipe.contrast_temperature
        )
        stages = zip(self.stage_projectors, views.earlier, strict=True)
        earlier = sum(contrast(project(features)) for project, features in stages)
        return contrast(self.projector(views.features)) + self.recipe.stage_weight * earlier

    def _groups(self, labels: Sequence[str | None]) -> list[int]:
        return list(range(len(labels)))


class SupCon(SimClr):
    """Images with the same label count as views of each other."""

    def _groups(self, labels: Sequence[str | None]) -> list[int]:
        return [row if label is None else labels.index(label) for row, label in enumerate(labels)]


class SimSiam(Objective):
    def __init__(self, backbone: Backbone, recipe: Recipe) -> None:
        super().__init__(backbone, recipe)
        self.predictor = two_layers(recipe.projector_output, recipe)

    def forward(self, views: Views) -> Tensor:
        projections = self.projector(views.features)
        return prediction_loss(self.predictor(projections), projections.detach())


class Byol(SimSiam):
    """Predicts what a moving average of the network makes of the other view."""

    def __init__(self, backbone: Backbone, recipe: Recipe) -> None:
        super().__init__(backbone, recipe)
        self._followed = [*backbone.parameters(), *self.projector.parameters()]
        self.target_backbone = inference_copy(backbone).requires_grad_(False)
        self.target_projector = copy.deepcopy(self.projector).requires_grad_(False)

    def forward(self, views: Views) -> Tensor:
        with torch.no_grad():
            averages = [*self.target_backbone.parameters(), *self.target_projector.parameters()]
            for average, current in zip(averages, self._followed, strict=True):
                if current.requires_grad:
                    average.lerp_(current, 1 - self.recipe.target_decay)
            targets = self.target_projector(views.encode(self.target_backbone))
        return 2 * prediction_loss(self.predictor(self.projector(views.features)), targets)


class Classification(Objective):
    """The projector's outputs are the logits. Classes share them when there are too few."""

    def __init__(self, backbone: Backbone, recipe: Recipe) -> None:
        super().__init__(backbone, recipe)
        self._classes: dict[str, int] = {}

    def forward(self, views: Views) -> Tensor:
        logits = self.projector(views.features)
        rows = [row for row, label in enumerate([*views.labels] * 2) if label is not None]
        targets = [self._output(label) for label in views.labels if label is not None] * 2
        labeled, columns = send([rows, targets], logits.device).long()
        return F.cross_entropy(logits[labeled], columns, reduction="sum") / max(1, len(rows))

    def _output(self, label: str) -> int:
        return self._classes.setdefault(label, len(self._classes)) % self.recipe.projector_output

    def get_extra_state(self) -> list[str]:
        return list(self._classes)

    def set_extra_state(self, state: list[str]) -> None:
        self._classes = {label: position for position, label in enumerate(state)}


OBJECTIVES: dict[ObjectiveName, type[Objective]] = {
    "barlow-twins": BarlowTwins,
    "simclr": SimClr,
    "supcon": SupCon,
    "simsiam": SimSiam,
    "byol": Byol,
    "classification": Classification,
}


def barlow_twins_loss(a: Tensor, b: Tensor, redundancy_weight: float) -> Tensor:
    """Σᵢ (1 − Cᵢᵢ)² + λ Σᵢ≠ⱼ Cᵢⱼ², where C correlates the two views over the batch."""
    correlation = _standardize(a).T @ _standardize(b) / len(a)
    diagonal = correlation.diagonal()
    invariance = (1 - diagonal).square().sum()
    redundancy = correlation.square().sum() - diagonal.square().sum()
    return invariance + redundancy_weight * redundancy


def contrastive_loss(projections: Tensor, groups: Tensor, temperature: float) -> Tensor:
    """Each view must pick the others of its group out of all the rest (NT-Xent)."""
    directions = F.normalize(projections)
    similarity = (directions @ directions.T / temperature).fill_diagonal_(-1e9)
    partners = (groups[:, None] == groups).fill_diagonal_(False)
    return F.cross_entropy(similarity, partners / partners.sum(dim=1, keepdim=True))


def prediction_loss(predictions: Tensor, targets: Tensor) -> Tensor:
    """The mean cosine distance from each view's prediction to the other view's target."""
    return 1 - F.cosine_similarity(predictions, targets.roll(len(targets) // 2, dims=0)).mean()


def _standardize(outputs: Tensor) -> Tensor:
    variance, mean = torch.var_mean(outputs, dim=0, correction=0)
    return (outputs - mean) * (variance + 1e-5).rsqrt()


def two_layers(inputs: int, recipe: Recipe) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, recipe.projector_hidden, bias=False),
        nn.BatchNorm1d(recipe.projector_hidden),
        nn.ReLU(inplace=True),
        nn.Linear(recipe.projector_hidden, recipe.projector_output, bias=False),
    )
