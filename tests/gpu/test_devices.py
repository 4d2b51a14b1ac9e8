"""What can be known of the GPU path with no GPU."""

import dataclasses
from unittest import mock

import pytest
import torch
from torch._dynamo.testing import CompileCounter

from dualnet.model.loading import load_backbone
from dualnet.runtime.hardware import Hardware, cuda_trouble
from dualnet.schemas.messages import Query
from dualnet_slow.distillation import Target
from dualnet_slow.learner import SlowLearner
from dualnet_slow.teacher import Teacher
from tests.gpu.pretend import MixedDevices, pretend_gpu
from tests.support import CPU, ids_of, load_pictures, picture, save_timm, tiny
from tests.unit.support import colours, hold_trial, make, settle


@pytest.fixture
def gpu():
    with pretend_gpu() as hardware:
        yield hardware


@pytest.mark.parametrize(
    "slip",
    [lambda it: it + torch.ones(2), lambda it: it.numpy(), lambda it: torch.ones(9)[it.long()]],
)
def test_the_stand_in_finds_a_slip(gpu, slip):
    with pytest.raises(MixedDevices):
        slip(2 * torch.ones(2).to(gpu.device))


@pytest.mark.parametrize("preset", ["default", "paper", "scratch"])
def test_the_slow_learner_mixes_no_devices(gpu, preset, monkeypatch):
    monkeypatch.setattr("dualnet_slow.distillation.MIN_PAIRS", 4)
    monkeypatch.setattr("dualnet_slow.neighbours.MIN_DRAWS", 4)
    recipe, ids = tiny(preset=preset), ids_of("red")
    learner = SlowLearner(load_backbone(recipe), recipe, gpu)
    for step in range(4):
        targets = {at: Target(f"{step} {at}", torch.randn(8).half()) for at in range(4)}
        learner.step(load_pictures(ids), ids, targets)
    assert (learner.skipped, learner.backbone.mean.is_cuda) == (0, True)


def test_the_teacher_mixes_no_devices(tmp_path):
    save_timm(tmp_path, "test_resnet")
    with pretend_gpu() as gpu:
        teacher = Teacher(tiny(teacher=str(tmp_path), teacher_image_size=32), gpu)
        assert teacher.embed([picture("red")]).numpy().any()


@pytest.mark.parametrize("changes", [{}, {"preset": "paper"}, {"update_rule": "ewc"}])
def test_the_fast_learner_mixes_no_devices(gpu, changes):
    first, second = (make(hardware=gpu, task_samples=4, **changes) for _ in range(2))
    first.record(colours("red", 12) + colours("blue", 12))
    settle(first)
    if not changes:
        hold_trial(first)
    second.restore(first.state())
    pixels, queries = load_pictures(["red-99"]), [Query()]
    assert first.learner.steps
    assert second.predict(pixels, queries)[0].label == first.predict(pixels, queries)[0].label


def test_a_card_that_torch_has_no_kernels_for_is_passed_over():
    failure = RuntimeError("CUDA error: no kernel image is available\nAnd so on")
    with (
        mock.patch.object(torch.cuda, "is_available", return_value=True),
        mock.patch.object(torch, "ones", side_effect=failure),
    ):
        assert "is available. If the card is an old one" in cuda_trouble()
        assert Hardware.detect().device.type == "cpu"


def test_the_cpu_can_be_forced():
    with mock.patch("dualnet.runtime.hardware.cuda_trouble", return_value=None):
        assert Hardware.detect(mps=True, device="cpu").device.type == "cpu"


def test_small_batches_do_not_use_up_the_compilations():
    counter = CompileCounter()
    double = dataclasses.replace(CPU, compiler=counter).compiled(lambda it: 2 * it, batch=12)
    assert [int(double(torch.ones(size)).sum()) for size in range(1, 13)] == [*range(2, 25, 2)]
    assert counter.frame_count == 1
