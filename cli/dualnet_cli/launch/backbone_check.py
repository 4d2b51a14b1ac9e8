"""Tries a backbone out before Ray starts, in another process, so that this one needs no torch."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from dualnet.errors import SetupError
from dualnet.files import model_folder
from dualnet.presets import UNTRAINED
from dualnet.recipe import Recipe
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
    from dualnet.model import untrained
    from dualnet.runtime.hardware import Hardware

    untrained.try_out(recipe, folder, Hardware.detect(recipe.precision, device=device))
