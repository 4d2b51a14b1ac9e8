"""Problems for the service's own model: a source's classes, a few at a time."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from dualnet.errors import InputError
from dualnet.model.head import Class
from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import Hardware
from dualnet.sources import Source
from dualnet.training.augment import augment_labeled
from dualnet.training.optimizers import optimizer_kind
from dualnet_bench.meta.problem import Curriculum, Examples, Model, Problem, Regime, RuleT, Task
from dualnet_bench.meta.reading import read_task
from dualnet_fast.training.losses import masked_cross_entropy
from dualnet_fast.training.task_rules import PROBE_BATCH, weight_groups

PER_CLASS = 200
VALIDATION_SHARE = 0.15
MOST_CLASSES = 20
MOST_TASKS = 3
PROBES = 16


class ServiceModel(Model):
    """It learns as the fast learner does with replay off. Classes come in their numbers' order."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.network = DualNet(load_backbone(recipe), recipe, Hardware.detect(recipe.precision))

    def forward(self, pixels: Tensor) -> Tensor:
        images = self.network.hardware.images(pixels)
        images = augment_labeled(images, self.recipe) if self.training else images
        logits: Tensor = self.network.head(self.network(images))
        return logits

    def step_loss(self, batch: Examples) -> Tensor:
        if not self.recipe.mask_absent_classes:
            return self.loss(batch)
        logits = self(batch.inputs)
        return masked_cross_entropy(logits, batch.targets.to(logits.device))

    def optimizer(self, kind: Callable[..., RuleT], **options: Any) -> RuleT:
        plain = optimizer_kind(self.recipe.fast_optimizer, self.recipe.weight_decay)
        return kind(weight_groups(self.network, self.recipe), plain=plain, **options)

    def begin(self, task: Task) -> list[nn.Parameter]:
        """A row starts from as many images as its class would have in a first batch."""
        numbers, rows = task.train.targets.unique().tolist(), []
        for number in numbers:
            few = task.train.of_classes([number]).draw(-(-self.recipe.fast_batch // len(numbers)))
            mean = self.network.eval().embed(few.inputs).mean(dim=0)
            rows.append(self.network.head.add_class(Class(str(number)), mean))
        return rows


def curriculum(source: Source, recipe: Recipe, task_steps: int) -> Curriculum:
    classes = len(source.classes)
    if classes < 4:
        raise InputError(f"Two tasks need at least 4 classes, and this source has {classes}.")
    whole = read_task(source.at_most(PER_CLASS), recipe.image_size, VALIDATION_SHARE)
    regime = Regime(
        batch=recipe.fast_batch,
        first_steps=task_steps,
        steps=task_steps,
        tapered=False,
        probes=PROBES,
        probe_batch=PROBE_BATCH,
        strength=recipe.learned_strength,
    )

    def draw() -> Problem:
        numbers, used = torch.randperm(classes), min(classes, MOST_CLASSES)
        renamed = [Examples(inputs, numbers[targets]) for inputs, targets in whole]
        groups = torch.arange(used).tensor_split(min(MOST_TASKS, used // 2))
        tasks = [Task(*(part.of_classes(each.tolist()) for part in renamed)) for each in groups]
        model = ServiceModel(recipe.replace(seed=int(torch.randint(2**31, ()))))
        return Problem(model, tasks, regime)

    return Curriculum(lanes=[draw, draw], trials=[draw])
