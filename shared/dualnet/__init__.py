"""An image classifier that runs as a service and never stops learning."""

import os
from pathlib import Path

from dualnet.client import Client
from dualnet.client.inputs import Sample
from dualnet.errors import DualnetError, InputError
from dualnet.extras import advising_installs
from dualnet.serving.local import LocalModel
from dualnet.version import __version__

__all__ = ["Client", "DualnetError", "Sample", "__version__", "load_model"]


@advising_installs()
def load_model(path: str | os.PathLike[str]) -> LocalModel:
    """Read a file from `dualnet export model`, to use it with no service."""
    path = Path(path).expanduser()
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"  # Its JSON header follows a length.
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}") from error
    if is_safetensors:
        from dualnet.serving import local_torch, model_file

        return local_torch.TorchModel(model_file.load(path))
    from dualnet.serving.local_onnx import OnnxModel

    return OnnxModel(path)
