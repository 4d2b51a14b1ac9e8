"""Finds the files of a pretrained backbone, in a folder or on the Hugging Face hub."""

import functools
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

from dualnet.errors import SetupError

FILES = ("config.json", "model.safetensors")


def locate(backbone: str) -> Path:
    """Return a folder that holds `FILES`. A hub name with no owner is one of timm's."""
    folder = Path(backbone).expanduser()
    if not folder.is_dir():
        folder = _download(backbone)
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise SetupError(f"The backbone {backbone} lacks {' and '.join(missing)}.")
    return folder


@functools.cache
def _download(name: str) -> Path:
    repository = name if "/" in name else f"timm/{name}"
    try:
        return Path(snapshot_download(repository, allow_patterns=list(FILES)))
    except (HFValidationError, RepositoryNotFoundError) as error:
        raise SetupError(
            f"The backbone {name} is neither a folder nor a model on the hub."
        ) from error
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        raise SetupError(
            f"Cannot download the backbone {name} from the model hub. Check the name and the "
            f"network, or set DUALNET_BACKBONE to a folder with its {' and '.join(FILES)}."
        ) from error
