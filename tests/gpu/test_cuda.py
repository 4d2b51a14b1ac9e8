"""The learners on an NVIDIA GPU. These need no Ray, no Redis and no download."""

import math
from pathlib import Path

import pytest
import torch

from dualnet.engine.compiling import compile_for
from dualnet.engine.engine import Engine
from dualnet.model.inference import Inference
from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.runtime.hardware import Hardware
from dualnet.schemas.messages import Labeled, Query
from dualnet.settings import LearnerSettings
from dualnet.training.finite_guard import all_finite
from dualnet_fast.classifier import Classifier, embedder_for
from dualnet_slow.learner import SlowLearner
from tests.support import CPU, ids_of, load_pictures, taught_learner, tiny
from tests.unit.support import finish, work

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no NVIDIA GPU.")


@pytest.fixture(params=[False, True], ids=["eager", "compiled"])
def gpu(request):
    torch.compiler.reset()
    return Hardware.detect(compile=request.param)


def test_features_agree_with_the_cpus():
    pixels, recipe = load_pictures(ids_of("red", "blue")), tiny()
    on_cpu, on_gpu = (
        DualNet(load_backbone(recipe), recipe, each).eval().embed(pixels).cpu()
        for each in (CPU, Hardware.detect())
    )
    assert torch.cosine_similarity(on_cpu, on_gpu).min() > 0.999


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_no_step_waits_for_the_gpu(gpu, preset):
    recipe, pixels = tiny(preset=preset, slow_batch=16), load_pictures(ids_of("red", "blue"))
    slow, fast = SlowLearner(load_backbone(recipe), recipe, gpu), taught_learner(recipe, gpu)
    for mode in 6 * ["default"] + ["error"]:  # Compiling waits.
        for id in ids_of("red", "blue"):
            fast.learn(id, id.partition("-")[0])
        torch.cuda.set_sync_debug_mode(mode)
        try:
            slow.step(pixels)
            assert fast.step()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert math.isfinite(slow.loss + fast.loss)
    assert slow.skipped == fast.skipped == 0


def test_updates_that_are_not_finite_are_left_out(gpu):
    recipe = tiny(slow_rate=1e20, projector_warmup=0)
    learner = SlowLearner(load_backbone(recipe), recipe, gpu)
    for _ in range(3):
        learner.step(load_pictures(ids_of("red")))
    assert learner.skipped == 2
    assert all_finite(learner.backbone.state_dict().values())


@pytest.mark.parametrize("changes", [{}, {"preset": "paper"}, {"update_rule": "learned"}])
def test_what_a_gpu_has_learned_predicts_there_and_on_a_cpu(gpu, changes):
    recipe = tiny(task_samples=20, **changes)
    first, second = (
        Classifier(
            DualNet(load_backbone(recipe), recipe, each),
            recipe,
            embedder_for(recipe, load_pictures),
        )
        for each in (gpu, CPU)
    )
    first.record([Labeled(f"{c}-{seed}", c) for seed in range(100) for c in ("red", "blue")])
    while work(first):
        pass
    second.restore(first.state())
    for classifier in (first, second):
        answers = classifier.predict(load_pictures(["red-999", "blue-999"]), 2 * [Query(1)])
        assert [each.label for each in answers] == ["red", "blue"]


def test_graphs_on_their_own_stream_agree_with_the_network_while_it_trains():
    recipe, pixels = tiny(), load_pictures(ids_of("red", "green", "blue"))
    gpu = Hardware.of(LearnerSettings(fill_gpu=True))
    learner = taught_learner(recipe, gpu)
    inference = Inference.of(learner.average.copy())
    finish(compile_for(Engine(gpu), inference, recipe, Path()))
    for count in (1, 3, 24):
        assert learner.step()
        ours, torchs = (
            it.embed(pixels[:count]).cpu() for it in (inference.graphs, inference.network)
        )
        assert torch.cosine_similarity(ours, torchs).min() > 0.999


def test_a_batch_too_large_for_the_card_is_halved_until_it_fits():
    recipe, gpu = tiny(width=64, image_size=224, slow_batch=1024), Hardware.detect()
    learner = SlowLearner(load_backbone(recipe), recipe, gpu)
    torch.cuda.set_per_process_memory_fraction(2e9 / torch.cuda.mem_get_info()[1])
    try:
        while learner.steps <= recipe.projector_warmup:
            try:
                learner.step(torch.randint(256, (learner.batch, 224, 224, 3), dtype=torch.uint8))
            except torch.OutOfMemoryError:
                assert learner.shrink()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert learner.batch < recipe.slow_batch
