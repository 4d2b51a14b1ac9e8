import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet_bench.continual.campaign import plan_of
from dualnet_bench.continual.flops import FlopCounter
from dualnet_bench.continual.report import transfer
from dualnet_bench.continual.results import Result
from dualnet_bench.continual.setups import SPLIT_MNIST
from tests.support import CPU, tiny


def result(*matrix):
    return Result(matrix=matrix, data_digest="", plan=plan_of(SPLIT_MNIST, seed=0))


@pytest.mark.parametrize(
    ("matrix", "acc", "fm", "bwt", "la"),
    [
        # The first task peaks after the second, so forgetting is more than −BWT.
        ([[80], [90, 70], [60, 50, 100]], 70, (30 + 20) / 2, (-20 - 20) / 2, 250 / 3),
        # A task that ends at its best has negative forgetting.
        ([[50], [70, 90]], 80, -20, 20, 70),
        ([[100], [0, 100], [0, 0, 100], [0, 0, 0, 100]], 25, 100, -100, 100),
        # Joint training has no earlier moment to compare with.
        ([[60, 80]], 70, None, None, None),
    ],
)
def test_measures_by_hand(matrix, acc, fm, bwt, la):
    found = result(*matrix)
    assert (found.acc, found.fm, found.bwt, found.la) == pytest.approx((acc, fm, bwt, la))


def test_transfer_by_hand():
    ours = [result([60], [55, 70]), result([60], [45, 50])]
    table = transfer(ours, independent=[result([65], [65, 40])])
    assert [series.values for series in table.values()] == [[55, 45], [70, 50], [30]]


@pytest.mark.parametrize("backward", [False, True])
def test_operations_are_counted_as_torch_counts_them(backward):
    recipe = tiny(preset="paper")
    network = DualNet(load_backbone(recipe), recipe, CPU)
    with FlopCounter() as ours, FlopCounterMode(display=False) as theirs:
        with torch.set_grad_enabled(backward):
            features = network(torch.rand(4, 3, 32, 32))
        if backward:
            features.sum().backward()
    assert ours.flops == theirs.get_total_flops() > 0
