"""How tensors are stored: with JSON values as safetensors, or alone as their bare numbers."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from dualnet.errors import InputError
from dualnet.files import atomic
from dualnet.files.formats import FORMAT, refuse_newer
from dualnet.training.finite_guard import require_finite

State = dict[str, Any]
"""JSON values, with tensors anywhere among them. Users' text must not be used as a key."""


def take_apart(state: State) -> tuple[State, dict[str, Tensor]]:
    """Plain JSON values, and the tensors that they name."""
    tensors: dict[str, Tensor] = {}
    keys: dict[object, str] = {}

    def set_aside(tensor: Tensor) -> dict[str, str]:
        """One that occurs twice, as a pin's weights may, is written once."""
        tensor = tensor.detach().cpu().contiguous()
        key = keys.setdefault((tensor.data_ptr(), tensor.shape, tensor.dtype), str(len(keys)))
        tensors.setdefault(key, tensor)
        return {"$tensor": key}

    described = json.loads(json.dumps(state, default=set_aside, allow_nan=False))
    require_finite(tensors.values())
    return described, tensors


def put_together(described: State, tensors: dict[str, Tensor]) -> State:
    def put_back(value: dict[str, Any]) -> Any:
        return tensors[value["$tensor"]] if "$tensor" in value else value

    state: State = json.loads(json.dumps(described), object_hook=put_back)
    return state


def to_raw(tensor: Tensor) -> bytes:
    """For a flat tensor whose reader knows its type."""
    return tensor.detach().cpu().numpy().tobytes()


def from_raw(data: bytes, dtype: torch.dtype) -> Tensor:
    return torch.frombuffer(bytearray(data), dtype=dtype)


def to_bytes(state: State) -> bytes:
    """For another process, and not for a file: it has no kind and no checksum."""
    described, tensors = take_apart(state)
    text = from_raw(json.dumps(described).encode(), torch.uint8)
    return safetensors.torch.save(tensors | {"state": text})


def from_bytes(data: bytes) -> State:
    tensors = safetensors.torch.load(data)
    return put_together(json.loads(to_raw(tensors["state"])), tensors)


def save(path: Path, kind: str, state: State) -> None:
    described, tensors = take_apart(state)
    label = {"format": FORMAT, "sha256": digest(described, tensors), "state": described}
    draft = path.with_name(f"{path.name}.draft")
    draft.write_bytes(safetensors.torch.save(tensors, {kind: json.dumps(label)}))
    atomic.commit(draft, path)


def load(path: Path, kind: str) -> State:
    try:
        path.open("rb").close()  # Its errors are plainer than those of safetensors.
        with safe_open(path, "pt") as file:
            if kind not in (metadata := file.metadata() or {}):
                raise InputError(f"{path} is a safetensors file, but not a {kind}.")
            label = json.loads(metadata[kind])
            refuse_newer(label["format"], path)
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
        if label["sha256"] != digest(label["state"], tensors):
            raise InputError(f"{path} is damaged: it does not match its checksum.")
    except OSError as error:
        raise InputError(f"Cannot read the {kind} {path}: {error.strerror}") from error
    except (LookupError, SafetensorError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a {kind} in safetensors.") from error
    return put_together(label["state"], tensors)


def digest(described: State, tensors: dict[str, Tensor]) -> str:
    total = hashlib.sha256(json.dumps(described).encode())
    for key, tensor in sorted(tensors.items()):
        total.update(safetensors.torch.save({key: tensor}))
    return total.hexdigest()
