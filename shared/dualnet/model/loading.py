"""Builds the backbone that a recipe names."""

import json
from pathlib import Path

import torch
from safetensors import SafetensorError

from dualnet.errors import SetupError
from dualnet.model.backbone import Backbone
from dualnet.model.convnets import ResNet18, TimmNetwork
from dualnet.model.dinov2 import Dinov2
from dualnet.model.perceptron import Perceptron
from dualnet.model.pretrained import locate
from dualnet.recipe import PERCEPTRON, SCRATCH, Recipe


def load_backbone(recipe: Recipe, folder: Path | None = None) -> Backbone:
    """Read a pretrained backbone from `folder`, or else from wherever the recipe says."""
    torch.manual_seed(recipe.seed)
    if recipe.backbone == SCRATCH:
        return ResNet18(recipe.width, recipe.stem_pool)
    if recipe.backbone == PERCEPTRON:
        return Perceptron(recipe.width, recipe.image_size)
    folder = folder or locate(recipe.backbone)
    try:
        config = json.loads((folder / "config.json").read_bytes())
        if config.get("model_type") in ("dinov2", "dinov2_with_registers"):
            return Dinov2(folder, config, recipe.image_size).freeze_below(recipe.trainable_share)
        if "architecture" in config:
            return TimmNetwork(folder).freeze_below(recipe.trainable_share)
    except (KeyError, OSError, RuntimeError, SafetensorError, ValueError) as error:
        raise SetupError(f"Cannot load the backbone {recipe.backbone}: {error!r}") from error
    raise SetupError(
        f"{recipe.backbone} is neither a DINOv2 nor a timm model. "
        "Set backbone to one such as facebook/dinov2-small or timm/resnet50.a1_in1k."
    )
