"""Builds the backbone that a recipe names."""

from pathlib import Path

import timm
import torch
from safetensors import SafetensorError

from dualnet.errors import SetupError
from dualnet.model.backbone import Backbone
from dualnet.model.convnets import ResNet18, TimmNetwork
from dualnet.model.dinov2 import Dinov2
from dualnet.model.network import DualNet
from dualnet.model.perceptron import Perceptron
from dualnet.model.pretrained import locate, read_config
from dualnet.model.transformers import FAMILIES, TimmTransformer
from dualnet.presets import PERCEPTRON, SCRATCH
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import Hardware


def load_backbone(recipe: Recipe, folder: Path | None = None) -> Backbone:
    """Read a pretrained backbone from `folder`, or else from wherever the recipe says."""
    torch.manual_seed(recipe.seed)
    if recipe.backbone == SCRATCH:
        return ResNet18(recipe.width, recipe.stem_pool)
    if recipe.backbone == PERCEPTRON:
        return Perceptron(recipe.width, recipe.image_size)
    backbone = load_pretrained(recipe.backbone, recipe.image_size, folder, recipe.smooth_positions)
    return backbone.freeze_below(recipe.trainable_share)


def plain_network(recipe: Recipe, folder: Path) -> DualNet:
    """Untrained, on the CPU, in fp32 and with no packed layer."""
    with torch.random.fork_rng(devices=[]):  # Building it seeds torch, which is the caller's too.
        hardware = Hardware(torch.device("cpu"), bf16=False)
        return DualNet(load_backbone(recipe, folder), recipe, hardware).eval()


def load_pretrained(
    name: str, image_size: int, folder: Path | None = None, smooth: bool = False
) -> Backbone:
    folder = folder or locate(name)
    try:
        config = read_config(name, folder)
        if "architecture" not in config:
            return Dinov2(folder, config, image_size, smooth)
        with torch.device("meta"):
            is_transformer = isinstance(timm.create_model(f"local-dir:{folder}"), FAMILIES)
        if not is_transformer:
            return TimmNetwork(folder)
        network = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0)
        return TimmTransformer(network, image_size)
    except (KeyError, OSError, RuntimeError, SafetensorError, ValueError) as error:
        raise SetupError(f"Cannot load the backbone {name}: {error!r}") from error
