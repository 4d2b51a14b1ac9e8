"""Self-supervised objectives: each scores the features of two views of one batch."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dualnet.recipe import Recipe


def barlow_twins_loss(a: Tensor, b: Tensor, redundancy_weight: float) -> Tensor:
    """Σᵢ (1 − Cᵢᵢ)² + λ Σᵢ≠ⱼ Cᵢⱼ², where C correlates the two views over the batch."""
    correlation = _standardize(a).T @ _standardize(b) / len(a)
    diagonal = correlation.diagonal()
    invariance = (1 - diagonal).square().sum()
    redundancy = correlation.square().sum() - diagonal.square().sum()
    return invariance + redundancy_weight * redundancy


def neighbour_loss(features: Tensor, centres: Tensor) -> Tensor:
    """The mean cosine distance of both views from the centre of their image's neighbourhood."""
    features = F.normalize(features)
    return 1 - F.cosine_similarity(features - features.mean(dim=0), centres.repeat(2, 1)).mean()


def _standardize(outputs: Tensor) -> Tensor:
    variance, mean = torch.var_mean(outputs, dim=0, correction=0)
    return (outputs - mean) * (variance + 1e-5).rsqrt()


class BarlowTwins(nn.Module):
    def __init__(self, feature_width: int, recipe: Recipe) -> None:
        super().__init__()
        self.redundancy_weight = recipe.redundancy_weight
        self.projector = nn.Sequential(
            nn.Linear(feature_width, recipe.projector_hidden, bias=False),
            nn.BatchNorm1d(recipe.projector_hidden),
            nn.ReLU(inplace=True),
            nn.Linear(recipe.projector_hidden, recipe.projector_output, bias=False),
        )

    def forward(self, features: Tensor) -> Tensor:
        """`features` holds all first views, then all second views."""
        first, second = self.projector(features).chunk(2)
        return barlow_twins_loss(first, second, self.redundancy_weight)
