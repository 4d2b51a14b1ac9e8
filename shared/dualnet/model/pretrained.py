"""Finds the files of a pretrained backbone, in a folder or on the Hugging Face hub."""

import functools
import json
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError

from dualnet.errors import SetupError

CONFIG = "config.json"
FILES = (CONFIG, "model.safetensors")
DINOV2 = ("dinov2", "dinov2_with_registers")


def locate(backbone: str) -> Path:
    """Return a folder that holds `FILES`. A hub name with no owner is one of timm's."""
    folder = Path(backbone).expanduser()
    if not folder.is_dir():
        folder = _download(backbone)
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise SetupError(f"The backbone {backbone} lacks {' and '.join(missing)}.")
    return folder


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


@functools.cache
def _download(name: str) -> Path:
    read_config(name, _fetch(name, [CONFIG]))  # Before the weights, which are large.
    return _fetch(name, list(FILES))


def _fetch(name: str, files: list[str]) -> Path:
    try:
        return Path(
            snapshot_download(name if "/" in name else f"timm/{name}", allow_patterns=files)
        )
    except GatedRepoError as error:
        raise SetupError(
            f"The backbone {name} is gated. Accept its terms on the model hub, and set HF_TOKEN."
        ) from error
    except (HFValidationError, RepositoryNotFoundError) as error:
        raise SetupError(
            f"The backbone {name} is neither a folder nor a model on the hub."
        ) from error
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        raise SetupError(
            f"Cannot download the backbone {name} from the model hub. Check the name and the "
            f"network, or name a folder with its {' and '.join(FILES)}."
        ) from error
