"""Contextual Transformation Networks (Pham, Liu, Sahoo and Hoi, 2021)."""

import zlib
from collections import Counter
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dualnet.model.head import Class, Head
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import PixelLoader
from dualnet_bench.continual.baselines import Baseline
from dualnet_fast.training.replay import Example

EMBEDDING = 64
SEMANTIC_SHARE = 0.2
"""Of each task's memory, which trains the controller and nothing else."""
SET_ASIDE_EVERY = 10


class ContextualHead(Head):
    """Task t's classes see h + ReLU(γₜ ⊙ h + βₜ), where a controller makes γₜ and βₜ from t."""

    def __init__(self, kind: str, width: int) -> None:
        super().__init__(kind)
        self.tasks: list[str | None] = []
        self.embeddings = nn.ParameterList()
        self.controller = nn.Linear(EMBEDDING, 2 * width)

    def add_class(self, name: Class, mean_feature: Tensor) -> nn.Parameter:
        if name.task not in self.tasks:
            # The averaged network has to make the same draw.
            draw = torch.randn(EMBEDDING, generator=torch.Generator().manual_seed(len(self.tasks)))
            self.embeddings.append(nn.Parameter(draw.to(mean_feature.device)))
            self.tasks.append(name.task)
        return super().add_class(name, mean_feature)

    def forward(self, features: Tensor) -> Tensor:
        contexts = self.controller(torch.stack(list(self.embeddings)))
        scales, shifts = (F.normalize(each)[:, None] for each in contexts.chunk(2, dim=1))
        seen = features + F.relu(scales * features + shifts)
        logits: Tensor = super().forward(seen.flatten(0, 1)).unflatten(0, seen.shape[:2])
        owners = [self.tasks.index(name.task) for name in self.classes]
        return logits[owners, :, range(len(owners))].T


class Ctn(Baseline):
    """After each update, the controller takes a step on samples that the rest never trains on.

    `strength` is the controller's learning rate.
    """

    def __init__(
        self, network: DualNet, recipe: Recipe, load: PixelLoader, strength: float
    ) -> None:
        network.head = self._head = ContextualHead(recipe.head, network.feature_width)
        super().__init__(network.hardware.place(network), recipe, load, strength)
        self.semantic: list[Example] = []
        self._room = round(recipe.memory_per_task * SEMANTIC_SHARE / (1 - SEMANTIC_SHARE))

    def learn(self, id: str, label: str, task: str | None = None, *rest: Any, **more: Any) -> None:
        is_drawn = zlib.crc32(id.encode()) % SET_ASIDE_EVERY == 0
        if is_drawn and Counter(each.task for each in self.semantic)[task] < self._room:
            self.semantic.append(Example(id, label, task))
        else:
            super().learn(id, label, task, *rest, **more)

    def _update(self, new: list[Example], replayed: list[Example]) -> None:
        super()._update(new, replayed)
        known = [each for each in self.semantic if each.name in self._head.classes]
        if known:
            drawn = torch.randperm(len(known))[: self._recipe.fast_batch]
            self._update_controller([known[row] for row in drawn])

    def _update_controller(self, examples: list[Example]) -> None:
        head = self._head
        with torch.no_grad():
            features = self.network.eval()(self._images(examples))
        self.network.train()
        logits = head.within([each.task for each in examples], head(features))
        targets = torch.tensor([head.classes[each.name] for each in examples], device=logits.device)
        weights = [*head.controller.parameters(), *head.embeddings]
        gradients = torch.autograd.grad(F.cross_entropy(logits, targets), weights)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.data -= self.strength * gradient
            weight.grad = None  # The main loss leaves one, which no optimiser clears.

    def state(self) -> dict[str, Any]:
        return super().state() | {"semantic": [each.fields() for each in self.semantic]}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.semantic = [Example(*fields) for fields in state["semantic"]]
