"""A learner's state on disk: numbered folders, each with safetensors and a JSON manifest."""

import hashlib
import json
import logging
import os
import shutil
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from dualnet.errors import SetupError

FORMAT = 1
MANIFEST = "manifest.json"
TENSORS = "tensors.safetensors"

log = logging.getLogger(__name__)

State = dict[str, Any]
"""JSON values, with tensors anywhere among them. Users' text must not be used as a key."""


class Checkpoints:
    """Keeps the newest checkpoint, and the whole one before it to fall back on."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._newest_whole: Path | None = None

    def save(self, state: State) -> None:
        draft = self._folder / "draft"
        draft.mkdir(parents=True, exist_ok=True)
        tensors: dict[str, Tensor] = {}

        def set_aside(tensor: Tensor) -> dict[str, str]:
            key = str(len(tensors))
            tensors[key] = tensor.detach().cpu().contiguous()
            return {"$tensor": key}

        described = json.loads(json.dumps(state, default=set_aside))
        safetensors.torch.save_file(tensors, draft / TENSORS)
        manifest = {"format": FORMAT, "sha256": _digest(draft / TENSORS), "state": described}
        (draft / MANIFEST).write_text(json.dumps(manifest))
        for path in (draft / TENSORS, draft / MANIFEST, draft):
            _flush(path)

        older = self._newest_first()
        saved = draft.rename(self._folder / f"{int(older[0].name) + 1 if older else 1:08}")
        _flush(self._folder)
        for path in older:
            if path != self._newest_whole:
                shutil.rmtree(path)
        self._newest_whole = saved

    def load(self) -> State | None:
        """The newest whole checkpoint, if there is any."""
        for path in self._newest_first():
            try:
                state = _read(path)
            except (FileNotFoundError, KeyError, ValueError) as error:
                log.warning("Passing over the damaged checkpoint %s: %s", path, error)
                continue
            self._newest_whole = path
            return state
        return None

    def _newest_first(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]" * 8), reverse=True)


def _read(path: Path) -> State:
    text = (path / MANIFEST).read_bytes()
    manifest = json.loads(text)
    if manifest["format"] > FORMAT:
        raise SetupError(f"The checkpoint {path} was written by a newer dualnet. Upgrade this one.")
    if manifest["sha256"] != _digest(path / TENSORS):
        raise ValueError("its tensors do not match their checksum")
    tensors = safetensors.torch.load_file(path / TENSORS)

    def put_back(value: dict[str, Any]) -> Any:
        return tensors[value["$tensor"]] if "$tensor" in value else value

    state: State = json.loads(text, object_hook=put_back)["state"]
    return state


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
