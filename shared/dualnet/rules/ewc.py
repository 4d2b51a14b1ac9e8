"""Elastic weight consolidation (Kirkpatrick et al.), with one anchor for all earlier tasks."""

from typing import Any

from torch import Tensor
from torch.optim.optimizer import ParamsT

from dualnet.rules.importance import fisher_probe
from dualnet.rules.rule import Rule


class Ewc(Rule):
    """The plain optimiser's steps, on the loss plus strength / 2 · Σ F (θ − θ*)²."""

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        *,
        strength: float,
        temperature: float = 1,
        **options: Any,
    ) -> None:
        if not strength >= 0:
            raise ValueError(f"strength must be at least 0, and not {strength}.")
        if not temperature > 0:
            raise ValueError(f"temperature must be above 0, and not {temperature}.")
        super().__init__(params, lr, **options)
        self.strength, self.temperature = strength, temperature

    def probe(self, logits: Tensor) -> Tensor:
        return fisher_probe(logits, self.temperature)

    def _step_keeping_tasks(self) -> None:
        for weight, state in self.state.items():
            if state and weight.grad is not None:
                drift = weight - state["anchor"]
                weight.grad.addcmul_(state["importance"], drift, value=self.strength)
        self.plain.step()
