"""Contextual Transformation Networks (Pham, Liu, Sahoo and Hoi, 2021)."""

import zlib
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dualnet.model.head import Class, Head
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import PixelLoader
from dualnet_bench.continual.baselines import Baseline
from dualnet_fast.training.learner import Plan
from dualnet_fast.training.replay import Example

EMBEDDING = 64
SEMANTIC_SHARE = 0.2
"""Of `memory_per_task`, for the *semantic* memory, which trains the controller alone."""
SET_ASIDE_EVERY = 10
"""One sample in so many passes through the semantic memory: one of each of the paper's batches."""
CONTROLLER_BATCH = 64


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
        # Every class is scored in every context, as (task, image, class), and keeps its own task's.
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
        """The semantic memory is a queue, and what leaves it is trained on as new."""
        example = Example(id, label, task)
        taught = {*self._head.classes, *(each.name for each in self._backlog.values())}
        if example.name in taught and zlib.crc32(id.encode()) % SET_ASIDE_EVERY == 0:
            self.semantic.append(example)
            example, *others = (each for each in self.semantic if each.task == task)
            if len(others) < self._room:
                return
            self.semantic.remove(example)
        super().learn(example.id, example.label, task, *rest, **more)

    def _update(self, plan: Plan) -> None:
        super()._update(plan)
        self._head.zero_grad()  # No optimiser clears what the main loss leaves the controller.
        known = [each for each in self.semantic if each.name in self._head.classes]
        if known:
            self._update_controller(
                [known[row] for row in torch.randperm(len(known))[:CONTROLLER_BATCH]]
            )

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
            weight.data -= self.strength * gradient.nan_to_num().clamp(-1, 1)

    def state(self) -> dict[str, Any]:
        return super().state() | {"semantic": [each.fields() for each in self.semantic]}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.semantic = [Example(*fields) for fields in state["semantic"]]
