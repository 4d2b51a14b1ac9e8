"""The fast network: gates that rescale each stage's map, cell by cell (Equations 5 and 7)."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from dualnet.model.backbone import Stage


class Gates(nn.Module):
    """h′ₗ = Dₗ ⊙ hₗ ⊙ gₗ(h′ₗ₋₁), where h′₀ is the image and D drops whole channels."""

    def __init__(self, stages: Sequence[Stage], kind: str, dropout: float) -> None:
        super().__init__()
        make = {"identity": IdentityGate, "paper": PaperGate}[kind]
        inputs = [Stage(channels=3, reduction=1), *stages[:-1]]
        self.gates = nn.ModuleList(
            make(before.channels, stage.channels, stage.reduction // before.reduction)
            for before, stage in zip(inputs, stages, strict=True)
        )
        self.dropout = nn.Dropout2d(dropout)

    def forward(self, images: Tensor, maps: Sequence[Tensor]) -> list[Tensor]:
        gated = [images]
        for gate, slow in zip(self.gates, maps, strict=True):
            # Gates round odd sizes up, and some backbones round them down.
            rows, columns = slow.shape[2:]
            gated.append(self.dropout(slow * gate(gated[-1])[..., :rows, :columns]))
        return gated[1:]


class NoGates(nn.Module):
    """Leaves the slow network alone."""

    def forward(self, images: Tensor, maps: Sequence[Tensor]) -> Sequence[Tensor]:
        return maps


class PaperGate(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(stride, ceil_mode=True),
        )


class IdentityGate(nn.Module):
    """Starts as all ones, so that pretrained features pass unchanged until it has learned."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.convolution = nn.Conv2d(inputs, outputs, stride, stride=stride, bias=False)
        self.norm = nn.GroupNorm(1, outputs)
        nn.init.zeros_(self.norm.weight)
        nn.init.ones_(self.norm.bias)

    def forward(self, maps: Tensor) -> Tensor:
        rows, columns = maps.shape[2:]
        maps = F.pad(maps, [0, -columns % self.stride, 0, -rows % self.stride])
        # Near 1, bf16 moves in steps of 1/128, which would round a young gate's work away.
        gate: Tensor = self.norm(self.convolution(maps).float())
        return gate
