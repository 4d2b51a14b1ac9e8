"""One labelled batch at the paper's settings: the slow rounds, then the fast step."""

import dataclasses
import random
from collections.abc import Iterator, Sequence

import torch

from dualnet.recipe import Recipe
from dualnet.runtime.hardware import Hardware
from dualnet_bench.continual.flops import FlopCounter
from dualnet_bench.continual.methods import make_plan
from dualnet_bench.continual.plan import Method, Schedule, Stream
from dualnet_bench.continual.setups import PAPER_ROUNDS
from dualnet_bench.continual.student import Student
from dualnet_bench.pictures import Gallery, Picture
from dualnet_bench.speed.photos import Photos
from dualnet_bench.speed.plain import PlainLoop
from dualnet_bench.speed.rows import Row, at_least
from dualnet_bench.speed.timing import Job, race

IMAGES = 64
MATRIX_SIDE = 2048
WARM_UPS_TO_COMPILE = 4


def measure(recipe: Recipe, seconds: float) -> Iterator[Row]:
    pictures, hardware = Photos().pictures(IMAGES), Hardware.detect(recipe.precision, compile=True)
    eager = _ours(recipe, dataclasses.replace(hardware, compiler=None), pictures)
    plain, name = _plain(recipe, hardware, pictures), "Labelled batches at the paper's settings"
    if hardware.compiler:
        jobs = plain, eager, _ours(recipe, hardware, pictures)
        baseline, *ours = race(*jobs, seconds=seconds, warm_ups=WARM_UPS_TO_COMPILE)
        for kind, each in zip(["GPU", "GPU, compiled"], ours, strict=True):
            yield at_least(10, f"{name}, {kind}", "1/s", 1 / each, "A plain loop", 1 / baseline)
        return
    with FlopCounter() as counter:
        eager()
    matrix = torch.randn(MATRIX_SIDE, MATRIX_SIDE, dtype=hardware.dtype)
    baseline, own, product = race(plain, eager, lambda: matrix @ matrix, seconds=seconds)
    target = 2.3 if hardware.bf16 else 1
    yield at_least(target, name, "1/min", 60 / own, "A plain loop", 60 / baseline)
    rate, peak = counter.flops / own / 1e9, 2 * MATRIX_SIDE**3 / product / 1e9
    yield at_least(0.75, "Their arithmetic", "GFLOP/s", rate, "A large matrix product", peak)


def _ours(recipe: Recipe, hardware: Hardware, pictures: Sequence[Picture]) -> Job:
    plan = make_plan(Stream(data=""), Method.dualnet_plus, recipe, Schedule(rounds=PAPER_ROUNDS))
    student, chance = Student(plan, hardware, Gallery(pictures)), random.Random(0)
    for id, label, *_ in pictures:  # With a full memory, every batch has its whole size.
        student.fast.learn(id, str(label))
    while student.fast.step():
        pass
    return lambda: student.learn(chance.sample(pictures, recipe.fast_batch), chance, lambda: None)


def _plain(recipe: Recipe, hardware: Hardware, pictures: Sequence[Picture]) -> Job:
    labels = sorted({str(each.label) for each in pictures})
    loop, gallery = PlainLoop(recipe, hardware.device, len(labels)), Gallery(pictures)

    def draw(count: int, side: int) -> tuple[torch.Tensor, list[int]]:
        drawn = random.sample(pictures, count)
        targets = [labels.index(str(each.label)) for each in drawn]
        return gallery.pixels([each.id for each in drawn], side), targets

    def learn() -> None:
        for _ in range(PAPER_ROUNDS):
            steps = range(recipe.lookahead_steps)
            loop.slow_round([draw(recipe.slow_batch, recipe.slow_image_size)[0] for _ in steps])
        loop.fast_step(*draw(recipe.fast_batch, recipe.image_size))

    return learn
