"""Finds the files of a pretrained backbone, in a folder or on the Hugging Face hub."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from dualnet.errors import SetupError

CONFIG, WEIGHTS, PREPROCESSOR = "config.json", "model.safetensors", "preprocessor_config.json"
NEEDED = CONFIG, WEIGHTS
FILES = *NEEDED, PREPROCESSOR
DINOV2 = ("dinov2", "dinov2_with_registers")
IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
ORIGINAL_DINOV2 = "facebook/dinov2-"
"""These models normalise as for ImageNet, so they need no `PREPROCESSOR` to say so."""


def locate(backbone: str) -> Path:
    """Return a folder that holds the `NEEDED` files. A hub name with no owner is one of timm's."""
    folder = Path(backbone).expanduser()
    if not folder.is_dir():
        folder = _download(backbone)
    if missing := [name for name in NEEDED if not (folder / name).is_file()]:
        raise SetupError(f"The backbone {backbone} lacks {' and '.join(missing)}.")
    return folder


def files_in(folder: Path) -> list[Path]:
    return [folder / name for name in FILES if (folder / name).is_file()]


def read_config(name: str, folder: Path) -> dict[str, Any]:
    """Raises if the model is of a kind that cannot be used."""
    try:
        config = dict(json.loads((folder / CONFIG).read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise SetupError(f"Cannot read the {CONFIG} of the backbone {name}: {error}") from error
    if "architecture" not in config and config.get("model_type") not in DINOV2:
        raise SetupError(
            f"{name} is neither a DINOv2 nor a timm model. Most models have a copy among timm's, "
            "such as timm/vit_small_patch16_224.augreg_in21k or timm/resnet50.a1_in1k."
        )
    return config


def normalization(folder: Path) -> dict[str, list[float]]:
    """The `mean` and `std` of each colour, which are ImageNet's unless the model gives others."""
    if not (file := folder / PREPROCESSOR).is_file():
        return IMAGENET
    try:
        given = json.loads(file.read_bytes())
        if not given.get("do_normalize", True):
            given = {"image_mean": 0, "image_std": 1}
        return {
            name: np.broadcast_to(np.array(given.get(f"image_{name}", usual), float), 3).tolist()
            for name, usual in IMAGENET.items()
        }
    except (AttributeError, OSError, TypeError, ValueError) as error:
        raise SetupError(f"Cannot read the colours' mean and std in {file}: {error}") from error


def _download(name: str) -> Path:
    """Files that are in the hub's cache cost no request."""
    if not (config := _fetch(name, CONFIG)):
        raise SetupError(f"The backbone {name} lacks {CONFIG}.")
    folder = config.parent
    is_dinov2 = "architecture" not in read_config(name, folder)  # Before the large weights.
    if is_dinov2 and not name.startswith(ORIGINAL_DINOV2):
        _fetch(name, PREPROCESSOR, commit=folder.name)
    _fetch(name, WEIGHTS, commit=folder.name)
    return folder


def _fetch(name: str, file: str, commit: str | None = None) -> Path | None:
    """None if the model has no such file."""
    # The hub's client is slow to import, and must not be until it has been told to keep quiet.
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    repository = name if "/" in name else f"timm/{name}"
    try:
        found = try_to_load_from_cache(repository, file, revision=commit)
        found = found or hf_hub_download(repository, file, revision=commit)
    except errors.GatedRepoError as error:
        raise SetupError(
            f"The backbone {name} is gated. Accept its terms on the model hub, and set HF_TOKEN."
        ) from error
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise SetupError(
            f"The backbone {name} is neither a folder nor a model on the hub."
        ) from error
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        is_answer = not isinstance(error, errors.LocalEntryNotFoundError)
        if is_answer and isinstance(error, errors.EntryNotFoundError):
            return None
        raise SetupError(
            f"Cannot download the backbone {name} from the model hub ({file} is missing). Check "
            "the name and the network, or name a folder with the model's files."
        ) from error
    return Path(found) if isinstance(found, str) else None
