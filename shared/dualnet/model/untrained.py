"""The untrained networks of a process, which its projects share."""

import hashlib
import json
import weakref
from pathlib import Path

import torch

from dualnet.errors import SetupError
from dualnet.model import pretrained
from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import Hardware


class UntrainedNetworks:
    """Each stays while a model uses it, and never changes. Its copies share its frozen layers."""

    def __init__(self, hardware: Hardware) -> None:
        self.hardware = hardware
        self._networks = weakref.WeakValueDictionary[str, DualNet]()

    def get(self, recipe: Recipe, folder: Path) -> DualNet:
        digests = [_digest(folder / name) for name in pretrained.FILES]
        key = json.dumps([digests, recipe.architecture(), recipe.seed, recipe.gate_dropout])
        if (network := self._networks.get(key)) is None:
            network = DualNet(load_backbone(recipe, folder), recipe, self.hardware).eval()
            self._networks[key] = network
        return network


def try_out(recipe: Recipe, folder: Path, hardware: Hardware) -> None:
    backbone, side = load_backbone(recipe, folder), recipe.image_size
    try:
        network = DualNet(backbone, recipe, hardware)
        network.copy().packed().embed(torch.zeros(2, side, side, 3, dtype=torch.uint8))
    except Exception as error:  # timm has a thousand networks, each with its own ways to fail.
        raise SetupError(
            f"The backbone {recipe.backbone} does not work at {side} px: {error!r}"
        ) from error


def _digest(path: Path) -> str | None:
    try:
        stat = path.stat()
        if (file := (stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns)) not in _digests:
            with path.open("rb") as opened:
                _digests[file] = hashlib.file_digest(opened, "sha1").hexdigest()
    except OSError:  # Some backbones have no files. For the others, loading says what is wrong.
        return None
    return _digests[file]


_digests: dict[object, str] = {}
"""Projects have links to one file, which takes longer to read than they take to load."""
