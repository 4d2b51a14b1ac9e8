"""A served model as one file, with its recipe and its backbone, so that it loads anywhere."""

import tempfile
from pathlib import Path

import torch

from dualnet.files import state_file
from dualnet.files.formats import BEFORE_FORMAT_4
from dualnet.files.state_file import State, from_raw, to_raw
from dualnet.model import pretrained
from dualnet.model.loading import plain_network
from dualnet.presets import UNTRAINED
from dualnet.recipe import Recipe
from dualnet.serving.model import ServedModel

KIND = "dualnet model"


def on_cpu(recipe: Recipe, stored_side: int, backbone_dir: Path, state: State) -> ServedModel:
    """In fp32, whatever it was served with."""
    return ServedModel.first(plain_network(recipe, backbone_dir), recipe, stored_side).restored(
        state
    )


def save(model: ServedModel, backbone_dir: Path, path: Path) -> None:
    paths = [] if model.recipe.backbone in UNTRAINED else pretrained.files_in(backbone_dir)
    files = [from_raw(each.read_bytes(), torch.uint8) for each in paths]
    state = {
        "recipe": model.recipe.model_dump(
            mode="json", include=Recipe.model_fields.keys() - {"update_predictor"}
        ),
        "stored_side": model.stored_side,
        "backbone": files,
        "model": model.state(),
    }
    state_file.save(path, KIND, state)


def load(path: Path) -> ServedModel:
    state = state_file.load(path, KIND)
    with tempfile.TemporaryDirectory() as folder:  # timm reads a network only from files.
        for name, content in zip(pretrained.FILES, state["backbone"], strict=False):
            Path(folder, name).write_bytes(to_raw(content))
        recipe = Recipe.of(BEFORE_FORMAT_4 | state["recipe"])
        return on_cpu(recipe, state["stored_side"], Path(folder), state["model"])
