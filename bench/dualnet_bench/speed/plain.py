"""The paper's method as a plain eager loop: the baseline for speed, and a check on the learners."""

import copy
import random
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import Hardware
from dualnet.training.augment import augment
from dualnet_slow.objectives import BarlowTwins, barlow_twins_loss


class PlainLoop:
    """In fp32, with a pass for each view, and Lookahead by copying the state."""

    def __init__(self, recipe: Recipe, device: torch.device, classes: int) -> None:
        self._recipe, self._device = recipe, device
        backbone = load_backbone(recipe)
        self.network = DualNet(backbone, recipe, Hardware(device, bf16=False))
        self._projector = BarlowTwins(backbone, recipe).projector
        self._head = nn.Linear(self.network.feature_width, classes)
        nn.init.zeros_(self._head.weight)
        nn.init.zeros_(self._head.bias)
        self._slow = nn.ModuleList([backbone, self._projector])
        fast = nn.ModuleList([self.network, self._head])
        for each in (self._slow, fast):
            each.to(device, memory_format=torch.contiguous_format).train()  # type: ignore[call-overload]
        self._slow_optimizer = torch.optim.SGD(self._slow.parameters(), recipe.slow_rate)
        self._fast_optimizer = torch.optim.SGD(fast.parameters(), recipe.fast_rate)
        self._memory: list[tuple[Tensor, Tensor, Tensor]] = []

    def slow_round(self, batches: Sequence[Tensor]) -> None:
        recipe, before = self._recipe, copy.deepcopy(self._slow.state_dict())
        for pixels in batches:
            images = self._images(pixels)
            first, second = (
                self._projector(self.network.backbone.features(view.contiguous()))
                for view in (
                    augment(images, recipe, recipe.blur_first_view),
                    augment(images, recipe, recipe.blur_second_view),
                )
            )
            _descend(
                self._slow_optimizer, barlow_twins_loss(first, second, recipe.redundancy_weight)
            )
        after = self._slow.state_dict()
        for name, _ in self._slow.named_parameters():
            after[name] = before[name] + recipe.lookahead_rate * (after[name] - before[name])
        self._slow.load_state_dict(after)

    def fast_step(self, pixels: Tensor, labels: Sequence[int]) -> None:
        recipe, images = self._recipe, self._images(pixels)
        targets = torch.tensor(labels, device=self._device)
        for _ in range(recipe.updates_per_batch):
            logits = self._head(self.network(images))
            loss = F.cross_entropy(logits, targets)
            if self._memory:
                loss = loss + self._replay_loss()
            _descend(self._fast_optimizer, loss)
        self._memory += zip(images, targets, logits.detach(), strict=True)

    def _replay_loss(self) -> Tensor:
        recipe = self._recipe
        drawn = random.choices(self._memory, k=recipe.replay_batch)
        images, targets, stored = map(torch.stack, zip(*drawn, strict=True))
        logits, heat = self._head(self.network(images)), recipe.soft_label_temperature
        soft = (logits / heat).log_softmax(dim=1), (stored / heat).softmax(dim=1)
        drift = F.kl_div(*soft, reduction="batchmean")
        return F.cross_entropy(logits, targets) + recipe.soft_label_weight * drift

    def _images(self, pixels: Tensor) -> Tensor:
        return pixels.to(self._device).permute(0, 3, 1, 2).contiguous() / 255


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
