"""Avalanche's online replay on our Split MNIST: the same images, order and network.

It needs `pip install avalanche-lib`. Usage: python bench/avalanche_replay.py SEED [ROOT]
"""

import itertools
import random
import sys
import time
from pathlib import Path

import torch
from avalanche.benchmarks import benchmark_from_datasets, split_online_stream
from avalanche.benchmarks.utils import _make_taskaware_classification_dataset as wrap
from avalanche.training.plugins import EvaluationPlugin, ReplayPlugin
from avalanche.training.storage_policy import ClassBalancedBuffer
from avalanche.training.supervised import Naive
from torch import Tensor, nn
from torch.utils.data import TensorDataset

from dualnet.model.loading import load_backbone
from dualnet.recipe import Recipe
from dualnet_bench.continual.campaign import plan_of
from dualnet_bench.continual.catalogue import Catalogue
from dualnet_bench.continual.setups import SPLIT_MNIST
from dualnet_bench.continual.streams import batches
from dualnet_bench.pictures import Picture, pixels


class Network(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.backbone, self.head = load_backbone(recipe), nn.Linear(recipe.width, 10)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.backbone.features(images))
        return logits


class Digits(TensorDataset):
    def __init__(self, pictures: list[Picture]) -> None:
        self.targets = [int(str(picture.label)) for picture in pictures]
        super().__init__(pixels(pictures, 28).permute(0, 3, 1, 2) / 255, torch.tensor(self.targets))


def main(seed: int, root: Path | None) -> None:
    plan = plan_of(SPLIT_MNIST, seed)
    recipe, tasks = plan.recipe, Catalogue(root).tasks(plan.stream, seed, plan.recipe)
    stream = []
    for number, task in enumerate(tasks):
        chance = random.Random(f"{seed} {number}")
        chance.getrandbits(32)  # As in a run of ours, where this seeds torch.
        dealt = batches(task.train, recipe.fast_batch, 1, chance)
        stream.append(wrap(Digits(list(itertools.chain(*dealt))), task_labels=0))
    network, memory = Network(recipe), ClassBalancedBuffer(recipe.max_memory, adaptive_size=True)
    strategy = Naive(
        model=network,
        optimizer=torch.optim.SGD(network.parameters(), lr=2 * recipe.fast_rate),
        train_mb_size=recipe.fast_batch,
        plugins=[ReplayPlugin(recipe.max_memory, storage_policy=memory)],
        evaluator=EvaluationPlugin(loggers=[]),
    )
    lessons, start = benchmark_from_datasets(train=stream).train_stream, time.monotonic()
    for experience in split_online_stream(lessons, recipe.fast_batch, shuffle=False):
        strategy.train(experience, eval_streams=[], num_workers=0)
    seconds = time.monotonic() - start
    tests = (Digits(task.test).tensors for task in tasks)
    hits = [(network(images).argmax(dim=1) == labels).float().mean() for images, labels in tests]
    print(f"ACC {100 * torch.stack(hits).mean():.1f}, {seconds:.0f} s of training")


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2:] else None)
