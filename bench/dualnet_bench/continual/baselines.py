"""The baselines that settings alone cannot make of the fast learner."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from dualnet.model.head import Class
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import PixelLoader
from dualnet_fast.training.learner import Batch, FastLearner, Plan


class Baseline(FastLearner):
    """By itself, it is the fast learner. Unlike the service's, it is told where tasks end."""

    def __init__(
        self, network: DualNet, recipe: Recipe, load: PixelLoader, strength: float
    ) -> None:
        super().__init__(network, recipe, load)
        self.strength = strength

    def end_task(self, task: str) -> None:
        pass

    def attend(self, task: str) -> None:
        """Get `average` ready to answer for a task that has ended."""


class DerPlusPlus(Baseline):
    """Buzzega et al.: replay also keeps a sample's logits near those that it had on arrival."""

    def _replay_loss(self, replayed: Batch) -> Tensor:
        logits, stored = replayed.logits, [example.logits for example in replayed.examples]
        teacher = pad_sequence(stored, batch_first=True, padding_value=-torch.inf).to(logits)
        drift = _squared_drift(logits[:, : teacher.shape[1]], teacher)
        return F.cross_entropy(logits, replayed.targets) + self.strength * drift

    def _take_soft_labels(self, plan: Plan, logits: Tensor) -> None:
        for example, row in zip(plan.new, logits, strict=False):
            example.logits = row.clone()


class ClsEr(Baseline):
    """Arani et al.: replay follows the surer of two moving averages. The slower one predicts."""

    PLASTIC_PACE = 3

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.plastic = self.network.copy()

    def _replay_loss(self, replayed: Batch) -> Tensor:
        tasks, targets = [example.task for example in replayed.examples], replayed.targets
        with torch.no_grad():
            stable, plastic = (
                network.head.within(tasks, network.head(network(replayed.images)))
                for network in (self.average, self.plastic)
            )
            doubts = [
                F.cross_entropy(each, targets, reduction="none") for each in (stable, plastic)
            ]
            teacher = torch.where((doubts[0] < doubts[1])[:, None], stable, plastic)
        drift = _squared_drift(replayed.logits, teacher)
        return F.cross_entropy(replayed.logits, targets) + self.strength * drift

    def _add_class(self, name: Class, mean_feature: Tensor) -> None:
        super()._add_class(name, mean_feature)
        self.plastic.head.add_class(name, mean_feature)

    def _follow_with_average(self) -> None:
        """Both start as plain means of the steps so far, or the random weights would linger."""
        decay, mean = self._recipe.average_decay, 1 - 1 / (self.steps + 1)
        self.average.follow(self.network, min(mean, decay))
        self.plastic.follow(self.network, min(mean, decay**self.PLASTIC_PACE))

    def state(self) -> dict[str, Any]:
        return super().state() | {"plastic": self.plastic.learned()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.plastic.load_learned(state["plastic"])


def _squared_drift(logits: Tensor, teacher: Tensor) -> Tensor:
    """The mean over the classes that the teacher has a logit for."""
    known = teacher.isfinite()
    return torch.where(known, logits - teacher, 0).square().sum() / known.sum().clamp(min=1)
