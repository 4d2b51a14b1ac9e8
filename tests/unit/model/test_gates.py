import pytest
import torch

from dualnet.model.backbone import Stage
from dualnet.model.gates import Gates


def test_each_gate_reads_the_gated_map_before_it():
    gates = Gates([Stage(1, 2), Stage(1, 4)], "paper", dropout=0).eval()
    for (convolution, norm, *_), weight in zip(gates.gates, [1, 0.5], strict=True):
        convolution.weight.data.zero_()
        convolution.weight.data[0, 0, 1, 1] = weight
        norm.running_var.fill_(1 - norm.eps)
    image = torch.zeros(1, 3, 4, 4)
    image[0, 0] = torch.tensor([[1, 0, 2, 0], [0, 0, 0, 0], [-3, -1, 0, 0], [-1, -1, 0, 4]])
    first, second = torch.tensor([[[[5.0, 3], [9, 1]]]]), torch.tensor([[[[7.0]]]])
    # m₁ = [[1, 2], [0, 4]], so h′₁ = [[5, 6], [0, 4]]. Then m₂ = 0.5 × 6, and h′₂ = 7 × 3.
    assert gates(image, [first, second])[-1].item() == pytest.approx(21)


def test_identity_gate_by_hand():
    gates = Gates([Stage(2, 1)], "identity", dropout=0)
    image, slow = torch.tensor([4.0, 2, 0]).view(1, 3, 1, 1), torch.full((1, 2, 1, 1), 10.0)
    assert torch.equal(*gates(image, [slow]), slow)

    [gate] = gates.gates
    gate.convolution.weight.data = torch.eye(2, 3).view(2, 3, 1, 1)
    gate.norm.weight.data.fill_(0.5)
    # (4, 2) standardises to (1, −1), so the gate is 1 ± 0.5.
    assert gates(image, [slow])[0].flatten().tolist() == pytest.approx([15, 5], abs=1e-3)


def test_dropout_takes_whole_channels_in_training_only():
    gates = Gates([Stage(500, 1)], "identity", dropout=0.2)
    images, slow = torch.rand(4, 3, 3, 3), torch.ones(4, 500, 3, 3)
    gated = gates(images, [slow])[0].flatten(2)
    assert torch.equal(gated.amin(2), gated.amax(2))
    assert gated.unique().tolist() == [0, 1.25]
    assert (gated == 0).float().mean() == pytest.approx(0.2, abs=0.03)
    assert not torch.equal(gated[0], gated[1])
    assert torch.equal(*gates.eval()(images, [slow]), slow)
