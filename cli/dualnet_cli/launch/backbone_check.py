"""Tries a backbone out before Ray starts, in another process, so that this one needs no torch."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from dualnet.errors import SetupError
from dualnet.files import model_folder
from dualnet.recipe import UNTRAINED, Recipe
from dualnet.settings import Settings


def check(settings: Settings) -> None:
    """Unless it is known to work: it is the default, or the data folder was made with it."""
    settings = model_folder.for_next(settings) or settings
    is_chosen = {"backbone", "image_size"} & settings.model_fields_set
    if not is_chosen or settings.backbone in UNTRAINED or model_folder.epoch(settings) is not None:
        return
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            pool.submit(try_out, settings.recipe, settings.backbone_dir, settings.device).result()
        except BrokenProcessPool as error:
            raise SetupError(
                f"The backbone {settings.backbone} crashed its process. Is there memory for it?"
            ) from error


def try_out(recipe: Recipe, folder: Path, device: str = "auto") -> None:
    import torch

    from dualnet.model.loading import load_backbone
    from dualnet.model.network import DualNet
    from dualnet.runtime.hardware import Hardware

    backbone, side = load_backbone(recipe, folder), recipe.image_size
    try:
        network = DualNet(backbone, recipe, Hardware.detect(recipe.precision, device=device))
        network.copy().packed().embed(torch.zeros(2, side, side, 3, dtype=torch.uint8))
    except Exception as error:  # timm has a thousand networks, each with its own ways to fail.
        raise SetupError(
            f"The backbone {recipe.backbone} does not work at {side} px: {error!r}"
        ) from error
