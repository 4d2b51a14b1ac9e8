"""The replay memory: a uniform sample of all that was learned, with soft labels."""

import random
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


@dataclass(eq=False)
class Example:
    """A labelled sample as training sees it. Its image stays in the store."""

    id: str
    label: str
    logits: Tensor = field(default_factory=lambda: torch.empty(0))
    """The soft label, over the classes that existed when it was taken."""


class Reservoir:
    """Keeps each example offered so far with the same chance."""

    def __init__(self, seed: int) -> None:
        self._examples: list[Example] = []
        self._slots: dict[str, int] = {}
        self._offered = 0
        self._random = random.Random(seed)

    def __len__(self) -> int:
        return len(self._examples)

    def offer(self, example: Example, capacity: int) -> None:
        self.discard(example.id)
        self._offered += 1
        if len(self) >= capacity:
            if self._random.randrange(self._offered) >= capacity:
                return
            self.discard(self._random.choice(self._examples).id)
        self._slots[example.id] = len(self)
        self._examples.append(example)

    def discard(self, id: str) -> None:
        slot = self._slots.pop(id, None)
        if slot is None:
            return
        last = self._examples.pop()
        if last.id != id:
            self._examples[slot], self._slots[last.id] = last, slot

    def draw(self, count: int) -> list[Example]:
        return self._random.sample(self._examples, min(count, len(self)))

    def state(self) -> dict[str, Any]:
        return {
            "offered": self._offered,
            "examples": [(each.id, each.label, len(each.logits)) for each in self._examples],
            "logits": pad_sequence([each.logits for each in self._examples] or [torch.empty(0)]).T,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._offered = state["offered"]
        self._examples = [
            Example(id, label, state["logits"][slot, :known].clone())
            for slot, (id, label, known) in enumerate(state["examples"])
        ]
        self._slots = {example.id: slot for slot, example in enumerate(self._examples)}
