"""Says what to install when the light client is asked for more than it has."""

import contextlib
from collections.abc import Iterator

from dualnet.errors import SetupError

EXTRAS = {
    "av": "camera",
    "paho": "camera",
    "pillow_heif": "heic",
    "onnxruntime": "onnx",
    "pyarrow": "parquet",
    "fastapi": "label-studio",
    "uvicorn": "label-studio",
}
"""The extra of dualnet-client that brings each package."""


@contextlib.contextmanager
def advising_installs() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if extra := EXTRAS.get(package):
            needs, path = f"dualnet-client's extra `{extra}`", f"'./client[{extra}]'"
        else:
            needs, path = "the whole of dualnet, and not only its client", "."
        raise SetupError(
            f"This needs {needs} ({package} is missing). In a clone: pip install {path}"
        ) from error
