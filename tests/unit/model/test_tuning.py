"""What was done for speed gives the results of the plain way."""

import dataclasses

import pytest
import torch
from torch.nn.utils import parameters_to_vector
from torch.utils._python_dispatch import TorchDispatchMode

from dualnet.engine.engine import Engine
from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.model.packed import PackedBlock
from dualnet.runtime.cpu import use_cores
from dualnet.runtime.hardware import Hardware
from dualnet_bench.speed.plain import PlainLoop
from dualnet_fast.training.learner import FastLearner
from dualnet_slow.learner import SlowLearner
from dualnet_slow.objectives import OBJECTIVES
from tests.support import CPU, ids_of, load_pictures, taught_learner, tiny
from tests.unit.model.test_backbones import save_dinov2

NO_CHANCE = dict.fromkeys(["flip", "jitter", "grey", "blur_first_view", "blur_second_view"], 0)
NO_CHANCE |= {"crop_min": 1, "crop_max": 1, "gate_dropout": 0, "projector_warmup": 0}
PIXELS = load_pictures(ids_of("red", "blue"))

packing = pytest.mark.skipif(not Hardware.detect().packs, reason="This processor does not pack.")


def weights_of(network):
    weights = [*network.backbone.parameters(), *network.gates.parameters()]
    return parameters_to_vector(each.contiguous() for each in weights).detach()


@packing
@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_packed_layers_give_the_plain_features(tmp_path, precision):
    save_dinov2(tmp_path)
    recipe, hardware = tiny(backbone=str(tmp_path), image_size=28), Hardware.detect(precision)
    plain, tuned = (DualNet(load_backbone(recipe), recipe, each).eval() for each in (CPU, hardware))
    pixels, served = PIXELS[:, :28, :28], tuned.packed()
    for network, blocks in [(plain, 0), (served, 12), (tuned, 8)]:
        assert sum(isinstance(each, PackedBlock) for each in network.modules()) == blocks
        error = (network.embed(pixels) - plain.embed(pixels)).norm() / plain.embed(pixels).norm()
        assert error < (0.01 if hardware.bf16 else 1e-5)
    assert tuned.learned().keys() == plain.learned().keys()


@packing
@pytest.mark.parametrize("objective", ["barlow-twins", "byol"])
def test_training_goes_on_alike_between_packed_and_plain_layers(tmp_path, objective):
    save_dinov2(tmp_path)
    recipe = tiny(backbone=str(tmp_path), image_size=28, objective=objective, projector_warmup=0)
    plain, tuned = (
        SlowLearner(load_backbone(recipe), recipe, each) for each in (CPU, Hardware.detect("fp32"))
    )
    tuned.restore(plain.state())
    plain.restore(tuned.state())
    for learner in (plain, tuned):
        torch.manual_seed(0)
        for _ in range(3):
            learner.step(PIXELS)
    assert tuned.loss == pytest.approx(plain.loss, rel=1e-3)


@pytest.mark.parametrize("compiler", [None, "aot_eager"])
def test_the_learners_take_the_steps_of_the_plain_loop(compiler):
    full = {"fast_batch": len(PIXELS), "replay_batch": 0, "slow_batch": len(PIXELS)}
    recipe = tiny(preset="paper", **full, **NO_CHANCE)
    hardware, backbone = dataclasses.replace(CPU, compiler=compiler), load_backbone(recipe)
    network = DualNet(backbone, recipe, hardware)
    slow, fast = (
        SlowLearner(backbone, recipe, hardware),
        FastLearner(network, recipe, load_pictures),
    )
    plain, before = PlainLoop(recipe, CPU.device, classes=2), weights_of(network)

    def assert_alike():
        ours, theirs = weights_of(network) - before, weights_of(plain.network) - before
        assert (ours - theirs).norm() < 0.02 * theirs.norm()

    plain.slow_round(recipe.lookahead_steps * [PIXELS])
    for _ in range(recipe.lookahead_steps):
        slow.step(PIXELS)
    assert_alike()
    plain.fast_step(PIXELS, [0, 1] * 8)
    for id in ids_of("red", "blue"):
        fast.learn(id, id.partition("-")[0])
    fast.step()
    assert_alike()


@pytest.mark.parametrize("count", [1, len(PIXELS)])
def test_all_cores_give_the_features_of_one(count):
    recipe, pixels = tiny(), PIXELS[:count]
    plain, tuned = (
        DualNet(load_backbone(recipe), recipe, each).eval()
        for each in (CPU, Hardware.detect("fp32"))
    )
    features = Engine(CPU).run(tuned.embed, pixels)
    use_cores(1)
    torch.testing.assert_close(features.cpu(), plain.embed(pixels), atol=1e-3, rtol=1e-3)


class Reads(TorchDispatchMode):
    """Notes the operations that would make a host wait for a GPU."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        if function._schema.name in ("aten::_local_scalar_dense", "aten::nonzero"):
            self.names.append(function._schema.name)
        return function(*arguments, **options or {})


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_slow_step_reads_no_value(objective):
    recipe = tiny(objective=objective, projector_warmup=0, blur_first_view=1)
    learner = SlowLearner(load_backbone(recipe), recipe, CPU)
    with Reads() as reads:
        learner.step(PIXELS, ["red", None] * 8)
    assert reads.names == []
    assert learner.loss > 0


@pytest.mark.parametrize("changes", [{}, {"preset": "paper"}, {"update_rule": "ewc"}])
def test_a_fast_update_reads_only_the_logits_that_it_fetched(changes):
    learner = taught_learner(tiny(updates_per_batch=1, **changes), CPU)
    learner.learn("red-99", "red")
    with Reads() as reads:
        assert learner.step()
    assert len(reads.names) == 1
