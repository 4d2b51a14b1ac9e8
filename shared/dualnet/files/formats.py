"""The one version number of all that dualnet stores: samples, checkpoints, folders and backups."""

import hashlib
import json
from typing import Any

from dualnet.errors import SetupError

FORMAT = 4
BEFORE_FORMAT_4 = {"multi_label": False, "smooth_positions": False}
"""The settings that a model was made with, if its record does not have them."""
NUMBERED = "[0-9]" * 8
"""The pattern of a whole checkpoint's folder."""
MANIFEST, TENSORS = "manifest.json", "tensors.safetensors"
"""A checkpoint's files."""
VERSION_LIST = "versions.json"
MODEL_SETTINGS = "dualnet-model.json"
"""Beside a model that is on its own. A pin's folder is whole once it has this."""


def refuse_newer(format: int, what: object) -> None:
    if format > FORMAT:
        raise SetupError(
            f"{what} was written by a newer dualnet, in format {format}. This one reads up to "
            f"format {FORMAT}. Upgrade it."
        )


def checksum(tensors: Any, state: object) -> str:
    """Of a checkpoint, from its open file of tensors and the state in its manifest."""
    digest = hashlib.file_digest(tensors, "sha256")
    digest.update(json.dumps(state).encode())
    return digest.hexdigest()


def checked_state(manifest: bytes, tensors: Any, what: object) -> Any:
    content = json.loads(manifest)
    refuse_newer(content["format"], what)
    if content["sha256"] != checksum(tensors, content["state"]):
        raise ValueError("it does not match its checksum")
    return content["state"]
