"""Hard Attention to the Task (Serrà, Surís, Miron and Karatzoglou, 2018), on the ResNet-18."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import PixelLoader
from dualnet_bench.continual.baselines import Baseline
from dualnet_fast.training.learner import Batch, Plan

STEEPEST = 400
LARGEST_EMBEDDING, EMBEDDING_RATE = 6, 0.05
CYCLE = 25
"""Steps over which the masks harden. The paper takes an epoch, which a stream does not have."""


class Attention(nn.Module):
    """Which channels of a map the task uses: sigmoid(s · e) in training, and e > 0 afterwards."""

    taken: Tensor
    steepness: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.embedding = nn.Parameter(torch.randn(channels))
        self.register_buffer("taken", torch.zeros(channels, dtype=torch.bool))
        self.register_buffer("steepness", torch.ones(()), persistent=False)

    def mask(self) -> Tensor:
        return (self.steepness * self.embedding).sigmoid() if self.training else self.embedding > 0

    @torch.no_grad()
    def descend(self) -> None:
        """Plain SGD whatever trains the rest, as Adam would undo the gradient compensation."""
        e, s = self.embedding, self.steepness
        assert e.grad is not None
        compensation = STEEPEST / s * ((s * e).clamp(-50, 50).cosh() + 1) / (e.cosh() + 1)
        e.sub_((e.grad * compensation).nan_to_num(0, 0, 0), alpha=EMBEDDING_RATE)
        e.clamp_(-LARGEST_EMBEDDING, LARGEST_EMBEDDING).grad = None

    def forward(self, maps: Tensor) -> Tensor:
        return maps * self.mask().to(maps.dtype)[:, None, None]


class Link(NamedTuple):
    convolution: nn.Conv2d
    inputs: Attention | None
    outputs: Attention

    def taken(self) -> Tensor:
        """The weights that join two channels of earlier tasks."""
        inputs = self.inputs.taken if self.inputs else True
        return (self.outputs.taken[:, None] & inputs)[..., None, None]


class Hat(Baseline):
    """Each task has its own masks and normalisation layers, so nothing is forgotten.

    `strength` is the price of taking channels that no task has yet.
    """

    def __init__(
        self, network: DualNet, recipe: Recipe, load: PixelLoader, strength: float
    ) -> None:
        self._links = _add_masks(network.backbone)
        super().__init__(network.hardware.place(network), recipe, load, strength)
        self._attentions = list(dict.fromkeys(link.outputs for link in self._links))
        embeddings, group = {each.embedding for each in self._attentions}, self.rule.param_groups[0]
        group["params"] = [each for each in group["params"] if each not in embeddings]
        self._ended: dict[str, dict[str, Tensor]] = {}
        """Each task's masks and normalisation layers, which are the tensors of one dimension."""
        self._begin_task()

    def attend(self, task: str) -> None:
        self.average.backbone.load_state_dict(self._ended[task], strict=False)

    @torch.no_grad()
    def end_task(self, task: str) -> None:
        weights = self.network.backbone.state_dict().items()
        self._ended[task] = {name: each.clone() for name, each in weights if each.dim() == 1}
        for attention in self._attentions:
            attention.taken |= attention.embedding > 0
            attention.embedding.normal_()
        self.rule.restart()
        self._begin_task()

    def _begin_task(self) -> None:
        self._first_step = self.steps
        self._protected = [
            (link.convolution.weight.data, link.taken(), link.convolution.weight.data.clone())
            for link in self._links
        ]

    def _update(self, plan: Plan) -> None:
        phase = (self.steps - self._first_step) % CYCLE / (CYCLE - 1)
        for attention in self._attentions:
            attention.steepness.fill_(max(1 / STEEPEST, STEEPEST * phase))
        super()._update(plan)
        # Masking the gradients instead would not hold against weight decay.
        for weight, taken, value in self._protected:
            weight.copy_(value.where(taken, weight))
        for attention in self._attentions:
            attention.descend()

    def _loss(self, new: Batch, replayed: Batch) -> Tensor:
        free = torch.cat([~each.taken for each in self._attentions])
        claimed = torch.cat([each.mask() for each in self._attentions]) * free
        return super()._loss(new, replayed) + self.strength * claimed.sum() / free.sum().clamp(1)

    def state(self) -> dict[str, Any]:
        return super().state() | {"ended": self._ended}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._ended = state["ended"]
        self._begin_task()


def _add_masks(resnet: Any) -> list[Link]:
    """One follows each normalisation. Maps that a shortcut adds together share theirs."""
    links = []

    def masked(
        convolution: nn.Conv2d, norm: nn.Module, inputs: Attention | None, outputs: Attention
    ) -> nn.Module:
        links.append(Link(convolution, inputs, outputs))
        return nn.Sequential(norm, outputs)

    trunks = [Attention(stage.channels) for stage in resnet.stages]
    resnet.stem[1] = masked(resnet.stem[0], resnet.stem[1], None, before := trunks[0])
    for layer, trunk in zip(resnet.layers, trunks, strict=True):
        for block in layer:
            inner = Attention(block.conv1.out_channels)
            block.bn1 = masked(block.conv1, block.bn1, before, inner)
            block.bn2 = masked(block.conv2, block.bn2, inner, trunk)
            if shortcut := block.downsample:
                shortcut[2] = masked(shortcut[1], shortcut[2], before, trunk)
            before = trunk
    return links
