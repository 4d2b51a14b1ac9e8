"""Convolutional backbones: the paper's ResNet-18, and timm's pretrained networks."""

import threading
from pathlib import Path
from typing import Any, Self

import timm
from torch import Tensor, nn
from torchvision.models.resnet import BasicBlock

from dualnet.errors import SetupError
from dualnet.model.backbone import STAGES, Backbone, Stage


class ResNet18(Backbone):
    """With a stem for small images: one 3×3 convolution and, if asked, a max-pool."""

    def __init__(self, width: int, pool: bool = True) -> None:
        reduction = 2 if pool else 1
        super().__init__([Stage(width << depth, reduction << depth) for depth in range(STAGES)])
        self.stem = nn.Sequential(
            nn.Conv2d(3, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
            nn.MaxPool2d(3, stride=2, padding=1) if pool else nn.Identity(),
            nn.ReLU(),  # After the pool it gives the same, for a quarter of the work.
        )
        self.layers = nn.ModuleList(
            [nn.Sequential(BasicBlock(width, width), BasicBlock(width, width))]
            + [_halving_layer(stage.channels) for stage in self.stages[1:]]
        )

    def forward(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        maps = [self.stem(images)]
        for layer in self.layers:
            maps.append(layer(maps[-1]))
        return maps[1:], images.new_empty(images.shape[0], 0)


def _halving_layer(channels: int) -> nn.Module:
    # This equals a strided 1×1 convolution, whose channels-last backward pass corrupts memory
    # in oneDNN when it has fewer than 16 input channels.
    shortcut = nn.Sequential(
        nn.AvgPool2d(1, stride=2),
        nn.Conv2d(channels // 2, channels, 1, bias=False),
        nn.BatchNorm2d(channels),
    )
    return nn.Sequential(
        BasicBlock(channels // 2, channels, stride=2, downsample=shortcut),
        BasicBlock(channels, channels),
    )


class _ByThread:
    """Some of timm's networks collect their maps by device, which two passes at once would mix."""

    def __init__(self) -> None:
        self._maps: dict[int, dict[str, Tensor]] = {}

    def __getitem__(self, device: object) -> dict[str, Tensor]:
        return self._maps.setdefault(threading.get_ident(), {})

    def __setitem__(self, device: object, empty: object) -> None:
        del self._maps[threading.get_ident()]

    def __deepcopy__(self, memo: object) -> Self:
        return type(self)()


class TimmNetwork(Backbone):
    """The last stages of a network saved in timm's hub layout."""

    def __init__(self, folder: Path) -> None:
        network: Any = timm.create_model(f"local-dir:{folder}", pretrained=True, features_only=True)
        info, config = network.feature_info, network.pretrained_cfg
        if config.get("fixed_input_size") or getattr(network, "output_fmt", "NCHW") != "NCHW":
            raise SetupError(
                f"{config['architecture']} cannot be the backbone. Of timm's models, take a "
                "convolutional network or a plain vision transformer."
            )
        stages = list(map(Stage, info.channels(), info.reduction()))
        super().__init__(stages[-STAGES:], mean=config["mean"], std=config["std"])
        self.network = network
        if hooks := getattr(network, "hooks", None):
            hooks._feature_outputs = _ByThread()

    def forward(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        return self.network(images)[-STAGES:], images.new_empty(images.shape[0], 0)
