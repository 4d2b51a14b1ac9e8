"""Replay memories: samples of all that was learned, with soft labels."""

import heapq
import random
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from dualnet.model.head import Class
from dualnet.recipe import Recipe
from dualnet.serving.row import REPEAT_MASS

Key = tuple[Any, ...]


@dataclass(eq=False)
class Example:
    """A labelled sample as training sees it. Its image stays in the store."""

    id: str
    label: str
    task: str | None = None
    """None in a task-free model, whatever the sample's task."""
    repeat: bool = False
    progress: float = 0
    """The epochs that it has had, plus a fraction that shuffles it into the next."""
    logits: Tensor = field(default_factory=lambda: torch.empty(0))
    """The soft label, over the classes that existed when it was taken."""
    given_task: str | None = None
    """The sample's own, which tells the update rule where tasks end."""
    revisited: bool = False
    """Corrected, or released from being held out. It says nothing of where the stream is."""

    @property
    def name(self) -> Class:
        return Class(self.label, self.task)

    @property
    def mass(self) -> float:
        return REPEAT_MASS if self.repeat else 1

    def fields(self) -> list[Any]:
        """Those before the soft label, in the order of the arguments."""
        return [self.id, self.label, self.task, self.repeat, self.progress]


class Reservoir:
    """Keeps each example offered so far with the same chance."""

    def __init__(self, chance: random.Random) -> None:
        self.examples: list[Example] = []
        self.offered = 0
        self._slots: dict[str, int] = {}
        self._chance = chance

    def offer(self, example: Example, capacity: int) -> None:
        self.offered += 1
        if len(self.examples) < capacity or self._chance.randrange(self.offered) < capacity:
            self.shrink(capacity - 1)
            self.keep(example)

    def keep(self, example: Example) -> None:
        self._slots[example.id] = len(self.examples)
        self.examples.append(example)

    def shrink(self, size: int) -> None:
        while len(self.examples) > size:
            self.discard(self._chance.choice(self.examples).id)

    def discard(self, id: str) -> None:
        slot = self._slots.pop(id, None)
        if slot is None:
            return
        last = self.examples.pop()
        if last.id != id:
            self.examples[slot], self._slots[last.id] = last, slot


class Ring(Reservoir):
    """Keeps the latest examples."""

    def offer(self, example: Example, capacity: int) -> None:
        self.examples = [*self.examples, example][max(0, len(self.examples) + 1 - capacity) :]

    def discard(self, id: str) -> None:
        self.examples = [example for example in self.examples if example.id != id]

    def keep(self, example: Example) -> None:
        self.examples.append(example)


class Memory:
    """One reservoir for all classes, which mirrors the stream: the paper's task-free memory."""

    _part = Reservoir

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._classes: set[Class] = set()
        self._chance = random.Random(recipe.seed)
        self._parts: defaultdict[Key, Reservoir] = defaultdict(lambda: self._part(self._chance))

    def __len__(self) -> int:
        return sum(len(part.examples) for part in self._parts.values())

    def __iter__(self) -> Iterator[Example]:
        return (example for part in self._parts.values() for example in part.examples)

    def offer(self, example: Example) -> None:
        """The memory must not hold its id."""
        self._classes.add(example.name)
        self._parts[self._key(example)].offer(example, self._capacity())
        if len(self) > self._recipe.max_memory:
            largest = max(self._parts.values(), key=lambda part: len(part.examples))
            largest.shrink(len(largest.examples) - 1)

    def discard(self, id: str) -> None:
        for part in self._parts.values():
            part.discard(id)

    def discard_all(self, ids: Container[str]) -> None:
        for part in self._parts.values():
            for id in [example.id for example in part.examples if example.id in ids]:
                part.discard(id)

    def keep_classes(self, names: Collection[Class]) -> None:
        """Give the room of all others, which must have no example here, to these."""
        self._classes.intersection_update(names)
        for key in [key for key, part in self._parts.items() if not part.examples]:
            del self._parts[key]

    def draw(self, count: int, beside: Iterable[Example] = ()) -> list[Example]:
        """Choose examples to replay beside some new ones."""
        return self._sample(self._parts[()].examples, count)

    def pick(self, waiting: Iterable[Example], count: int) -> list[Example]:
        """Choose which new examples to train on next."""
        return heapq.nsmallest(count, waiting, key=lambda example: example.progress)

    def _key(self, example: Example) -> Key:
        return ()

    def _capacity(self) -> int:
        """Of each part."""
        return min(self._recipe.memory_per_class * len(self._classes), self._recipe.max_memory)

    def _limits(self) -> list[int]:
        recipe = self._recipe
        sizes = recipe.memory_per_class, recipe.memory_per_task, recipe.max_memory
        return [*sizes, recipe.balanced_replay]

    def _sample(self, examples: list[Example], count: int) -> list[Example]:
        return self._chance.sample(examples, min(count, len(examples)))

    def state(self) -> dict[str, Any]:
        logits = pad_sequence([each.logits for each in self] or [torch.empty(0)], batch_first=True)
        return {
            "limits": self._limits(),
            "classes": list(self._classes),
            "chance": self._chance.getstate(),
            "offered": [(key, part.offered) for key, part in self._parts.items()],
            "examples": [(each.fields(), len(each.logits)) for each in self],
            "logits": logits.nan_to_num_(),  # A checkpoint holds no infinity.
        }

    def restore(self, state: dict[str, Any]) -> None:
        """If the settings have changed, the examples are offered anew."""
        unchanged = state["limits"] == self._limits()
        self._classes = {Class(*name) for name in state["classes"]}
        logits = state["logits"]
        logits = logits.masked_fill(logits == torch.finfo(logits.dtype).min, -torch.inf)
        for row, (fields, known) in enumerate(state["examples"]):
            example = Example(*fields)
            example.logits = logits[row, :known].clone()
            (self._parts[self._key(example)].keep if unchanged else self.offer)(example)
        for key, offered in state["offered"]:
            if part := self._parts.get(tuple(key)):
                part.offered = offered
        version, numbers, gauss = state["chance"]
        self._chance.setstate((version, tuple(numbers), gauss))


class TaskMemory(Memory):
    """A ring buffer for each task: the paper's task-aware memory."""

    _part = Ring

    def draw(self, count: int, beside: Iterable[Example] = ()) -> list[Example]:
        """The tasks that are being learned need no replay."""
        current = {example.task for example in beside}
        return self._sample([example for example in self if example.task not in current], count)

    def _key(self, example: Example) -> Key:
        return (example.task,)

    def _capacity(self) -> int:
        return self._recipe.memory_per_task


class BalancedMemory(Memory):
    """Keeps and draws all classes alike, and lets no flood of repeats push out other samples."""

    def draw(self, count: int, beside: Iterable[Example] = ()) -> list[Example]:
        parts = [each.examples for each in self._parts.values() if each.examples]
        if not parts:
            return []
        weights = _balance([(part[0].name, part[0].mass * len(part)) for part in parts])
        chosen = self._chance.choices(parts, weights, k=min(count, len(self)))
        return [self._chance.choice(part) for part in chosen]

    def pick(self, waiting: Iterable[Example], count: int) -> list[Example]:
        examples = list(waiting)
        weights = _balance([((each.label, each.task), each.mass) for each in examples])
        # The first to finish a race of exponential clocks are a weighted draw with no repeats.
        times = dict(zip(examples, map(self._chance.expovariate, weights), strict=True))
        return heapq.nsmallest(count, times, key=lambda each: (int(each.progress), times[each]))

    def _key(self, example: Example) -> Key:
        return *example.name, example.repeat

    def _capacity(self) -> int:
        fair_share = -(-self._recipe.max_memory // len(self._classes))
        return min(self._recipe.memory_per_class, fair_share)


def make_memory(recipe: Recipe) -> Memory:
    if recipe.balanced_replay:
        return BalancedMemory(recipe)
    return TaskMemory(recipe) if recipe.task_aware else Memory(recipe)


def _balance(masses: Collection[tuple[Key, float]]) -> list[float]:
    """Scale masses so that each class's add up to 1."""
    totals: defaultdict[Key, float] = defaultdict(float)
    for name, mass in masses:
        totals[name] += mass
    return [mass / totals[name] for name, mass in masses]
