"""What the rules share: a plain optimiser, and what the tasks so far have left of each weight."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.optim import Adam, Optimizer
from torch.optim.optimizer import ParamsT

from dualnet.errors import InputError
from dualnet.files import state_file
from dualnet.rules.importance import fisher_probe, mean_squared_gradients


class Rule(Optimizer):
    """By itself, it steps as `plain` does. That is an optimiser's class, or a partial of one.

    From the end of the first task on, a weight's state has its `importance` F and its `anchor`
    θ*. Each task adds its own importance to `decay` times that of the earlier ones.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        *,
        plain: Callable[..., Optimizer] = Adam,
        decay: float = 1,
    ) -> None:
        if not 0 <= decay <= 1:
            raise ValueError(f"decay must be from 0 to 1, and not {decay}.")
        self.plain, self.decay = plain(params, lr=lr), decay
        super().__init__(self.plain.param_groups, self.plain.defaults)
        self.plain.param_groups = self.param_groups
        self.tasks_ended = 0

    def __getstate__(self) -> dict[str, Any]:
        """For `copy.deepcopy`, to which torch gives only its own. A scheduler's `step` stays."""
        return {
            name: value for name, value in vars(self).items() if name[0] != "_" and name != "step"
        }

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        with torch.no_grad():
            if self.tasks_ended:
                self._step_keeping_tasks()
            else:
                self.plain.step()
        return loss

    def _step_keeping_tasks(self) -> None:
        self.plain.step()

    def probe(self, logits: Tensor) -> Tensor:
        """What to give `end_task` for a batch of a classifier's outputs."""
        return fisher_probe(logits)

    def end_task(self, losses: Iterable[Tensor]) -> None:
        """Store θ* and F. A generator of `losses` keeps one batch in memory at a time."""
        weights = [weight for weight in self._weights() if weight.requires_grad]
        for weight, squares in zip(weights, mean_squared_gradients(losses, weights), strict=True):
            self._state_of(weight)["importance"].mul_(self.decay).add_(squares)
        self.reanchor(weights)
        self.tasks_ended += 1

    def reanchor(self, weights: Iterable[Tensor]) -> None:
        """Hold these where they are now. One that was set from outside would be pulled back."""
        for weight in weights:
            if state := self.state.get(weight):
                state["anchor"].copy_(weight.detach())

    def restart(self) -> None:
        """Go on from weights that were loaded, with the importance and nothing else."""
        self.plain.state.clear()
        self.reanchor(self._weights())

    @contextlib.contextmanager
    def anchors_following(self) -> Iterator[None]:
        """What another learner does to the weights meanwhile is not pulled back."""
        anchors = [(each["anchor"], weight.detach()) for weight, each in self.state.items() if each]
        for anchor, weight in anchors:
            anchor -= weight
        try:
            yield
        finally:
            for anchor, weight in anchors:
                anchor += weight

    def _weights(self) -> list[Tensor]:
        return [weight for group in self.param_groups for weight in group["params"]]

    def _state_of(self, weight: Tensor) -> dict[str, Tensor]:
        """A weight that is newer than the last task did not matter to it."""
        state: dict[str, Tensor] = self.state[weight]
        if not state:
            state.update(importance=torch.zeros_like(weight), anchor=weight.detach().clone())
        return state

    def state_dict(self) -> dict[str, Any]:
        own = {"plain": self.plain.state_dict()["state"], "tasks_ended": self.tasks_ended}
        return super().state_dict() | own

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.plain.load_state_dict(state_dict | {"state": state_dict["plain"]})
        super().load_state_dict(state_dict)
        self.plain.param_groups = self.param_groups
        self.tasks_ended = state_dict["tasks_ended"]

    def save(self, path: Path | str) -> None:
        """Write `state_dict` as safetensors."""
        state_file.save(Path(path), self._kind(), self.state_dict() | {"shapes": self._shapes()})

    def load(self, path: Path | str) -> None:
        saved = state_file.load(Path(path), self._kind())
        if saved["shapes"] != self._shapes():
            raise InputError(f"{path} was saved for a model with other weights.")
        for part in ("state", "plain"):  # JSON has made text of the weights' numbers.
            saved[part] = {int(number): state for number, state in saved[part].items()}
        self.load_state_dict(saved)

    def _kind(self) -> str:
        return f"saved {type(self).__name__}"

    def _shapes(self) -> list[list[int]]:
        return [list(weight.shape) for weight in self._weights()]
