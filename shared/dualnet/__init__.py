"""An image classifier that runs as a service and never stops learning."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from dualnet.client import Client
from dualnet.client.inputs import Sample
from dualnet.errors import DualnetError

if TYPE_CHECKING:
    from dualnet.serving.local import LocalModel

__all__ = ["Client", "DualnetError", "Sample", "load_model"]


def load_model(path: str | os.PathLike[str]) -> "LocalModel":
    """Read a file from `dualnet export model FILE.safetensors`, to use it with no service."""
    from dualnet.serving import local, model_file  # A client alone should not load torch.

    return local.LocalModel(model_file.load(Path(path).expanduser()))
