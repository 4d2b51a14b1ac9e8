"""Batches follow the card's memory, and running out of it costs no restart."""

from unittest import mock

import pytest
import torch

from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.recipe import LARGE_TEACHER, Recipe
from dualnet.runtime.hardware import Hardware
from dualnet.settings import LearnerSettings
from tests.support import CPU, ids_of, load_pictures, taught_learner, tiny


@pytest.mark.parametrize(
    ("gigabytes", "is_large", "batch"),
    [(2, False, 32), (6, True, 32), (12, True, 64), (80, True, 128)],
)
def test_the_teacher_and_the_batches_follow_free_memory(gigabytes, is_large, batch):
    recipe = Recipe(fast_batch=5).for_gpu(gigabytes, gigabytes, larger_batches=True)
    assert (recipe.teacher == LARGE_TEACHER, recipe.slow_batch) == (is_large, batch)
    assert (recipe.fast_batch, recipe.replay_batch) == (5, batch // 2)
    assert Recipe().for_gpu(gigabytes, gigabytes).slow_batch == 32


def test_what_no_card_has_run_is_off_by_default():
    card = Hardware(torch.device("cuda"), bf16=True)
    with (
        mock.patch.object(Hardware, "detect", return_value=card),
        mock.patch.object(torch.cuda, "mem_get_info", return_value=(9e9, 24e9)),
    ):
        plain, filled = (Hardware.of(LearnerSettings(fill_gpu=it)) for it in (False, True))
    assert (plain.fills, plain.batch, filled.fills, filled.batch) == (False, 32, True, 64)
    assert plain.loaders
    on_cpu = Hardware.of(LearnerSettings(fill_gpu=True), device="cpu")
    assert (on_cpu.fills, on_cpu.loaders) == (False, 0)


def test_a_pass_that_does_not_fit_is_taken_in_halves():
    recipe, pixels, room = tiny(), load_pictures(ids_of("red", "blue")), 3
    network = DualNet(load_backbone(recipe), recipe, CPU).eval()
    whole = network.embed(pixels)

    def require_room(_, inputs):
        if len(inputs[0]) > room:
            raise torch.OutOfMemoryError

    network.register_forward_pre_hook(require_room)
    torch.testing.assert_close(network.embed(pixels), whole)
    room = 0
    with pytest.raises(torch.OutOfMemoryError):
        network.embed(pixels)


def test_training_goes_on_after_running_out_amid_the_optimisers_first_step():
    learner = taught_learner(tiny(), CPU)
    del learner.rule.plain.state[learner.network.head.rows[0]]["exp_avg_sq"]
    sizes = [learner.step_images for _ in iter(learner.shrink, False)]
    assert sizes == [16, 8, 4, 2]
    assert learner.step()
