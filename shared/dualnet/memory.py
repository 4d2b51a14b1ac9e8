"""Replay memories: samples of all that was learned, with soft labels."""

import heapq
import itertools
import random
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

REPEAT_MASS = 0.05
"""What a sample counts for when its class already has many that are near-identical to it."""


@dataclass(eq=False)
class Example:
    """A labelled sample as training sees it. Its image stays in the store."""

    id: str
    label: str
    repeat: bool = False
    logits: Tensor = field(default_factory=lambda: torch.empty(0))
    """The soft label, over the classes that existed when it was taken."""

    @property
    def mass(self) -> float:
        return REPEAT_MASS if self.repeat else 1


class Reservoir:
    """Keeps each example offered so far with the same chance."""

    def __init__(self, chance: random.Random) -> None:
        self.examples: list[Example] = []
        self.offered = 0
        self._slots: dict[str, int] = {}
        self._chance = chance

    def offer(self, example: Example, capacity: int) -> None:
        self.offered += 1
        if len(self.examples) >= capacity:
            if self._chance.randrange(self.offered) >= capacity:
                return
            self.discard(self._chance.choice(self.examples).id)
        self._slots[example.id] = len(self.examples)
        self.examples.append(example)

    def discard(self, id: str) -> None:
        slot = self._slots.pop(id, None)
        if slot is None:
            return
        last = self.examples.pop()
        if last.id != id:
            self.examples[slot], self._slots[last.id] = last, slot


class Memory:
    """One reservoir for all classes, which mirrors the stream, as in the paper."""

    def __init__(self, per_class: int, seed: int) -> None:
        self._per_class = per_class
        self._labels: set[str] = set()
        self._reservoirs: dict[tuple[Any, ...], Reservoir] = {}
        self._chance = random.Random(seed)

    def __len__(self) -> int:
        return sum(len(reservoir.examples) for reservoir in self._reservoirs.values())

    def offer(self, example: Example) -> None:
        """The memory must not hold its id."""
        self._labels.add(example.label)
        key, capacity = self._place(example)
        self._reservoirs.setdefault(key, Reservoir(self._chance)).offer(example, capacity)

    def discard(self, id: str) -> None:
        for reservoir in self._reservoirs.values():
            reservoir.discard(id)

    def draw(self, count: int) -> list[Example]:
        examples = self._reservoirs[()].examples if self._reservoirs else []
        return self._chance.sample(examples, min(count, len(examples)))

    def pick(self, waiting: Iterable[Example], count: int) -> list[Example]:
        """Choose which new examples to train on next."""
        return list(itertools.islice(waiting, count))

    def _place(self, example: Example) -> tuple[tuple[Any, ...], int]:
        """The key and the capacity of an example's reservoir."""
        return (), self._per_class * len(self._labels)

    def state(self) -> dict[str, Any]:
        examples = [each for part in self._reservoirs.values() for each in part.examples]
        return {
            "labels": list(self._labels),
            "offered": [(key, reservoir.offered) for key, reservoir in self._reservoirs.items()],
            "examples": [(each.id, each.label, each.repeat, len(each.logits)) for each in examples],
            "logits": pad_sequence([each.logits for each in examples] or [torch.empty(0)]).T,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._labels = set(state["labels"])
        for row, (id, label, repeat, known) in enumerate(state["examples"]):
            self.offer(Example(id, label, repeat, state["logits"][row, :known].clone()))
        for key, offered in state["offered"]:
            if reservoir := self._reservoirs.get(tuple(key)):
                reservoir.offered = offered


class BalancedMemory(Memory):
    """Keeps and draws all classes alike, and lets no flood of repeats push out other samples."""

    def draw(self, count: int) -> list[Example]:
        parts = [each.examples for each in self._reservoirs.values() if each.examples]
        if not parts:
            return []
        weights = _balance([(part[0].label, part[0].mass * len(part)) for part in parts])
        chosen = self._chance.choices(parts, weights, k=min(count, len(self)))
        return [self._chance.choice(part) for part in chosen]

    def pick(self, waiting: Iterable[Example], count: int) -> list[Example]:
        examples = list(waiting)
        weights = _balance([(example.label, example.mass) for example in examples])
        # The first to finish a race of exponential clocks are a weighted draw with no repeats.
        times = dict(zip(examples, map(self._chance.expovariate, weights), strict=True))
        return heapq.nsmallest(count, times, key=times.__getitem__)

    def _place(self, example: Example) -> tuple[tuple[Any, ...], int]:
        return (example.label, example.repeat), self._per_class


def _balance(masses: Collection[tuple[str, float]]) -> list[float]:
    """Scale masses so that each label's add up to 1."""
    totals: defaultdict[str, float] = defaultdict(float)
    for label, mass in masses:
        totals[label] += mass
    return [mass / totals[label] for label, mass in masses]
