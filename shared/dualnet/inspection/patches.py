"""The features of an image's patches, from the backbone as it was before any training."""

from operator import call
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.inspection.view import Framed
from dualnet.model.inference import Inference
from dualnet.model.network import DualNet
from dualnet.runtime.cpu import Executor, use_team
from dualnet.runtime.hardware import within_memory


class Look(NamedTuple):
    patches: Tensor
    """(row, column, feature), each of unit length."""
    whole: Tensor


class PatchEncoder:
    """Training never changes it, so a bank outlasts every promotion."""

    def __init__(self, untrained: DualNet) -> None:
        self.network, self.hardware = untrained, untrained.hardware
        self._inference = Inference.of(untrained)
        self.patch_side = untrained.backbone.patch_side

    def look(self, framed: Framed, executor: Executor = call) -> Look:
        grid, width = framed.grid, self.network.backbone.feature_width
        rows = executor(self._embed, framed.tiles)
        overview = rows if framed.overview is None else executor(self._embed, framed.overview)
        patches = rows[:, width:].unflatten(1, (grid.rows, grid.columns, -1))
        return Look(grid.join(patches)[0], overview[0, :width].clone())

    @torch.no_grad()
    def _embed(self, tiles: Tensor) -> Tensor:
        """A row for each tile: its whole feature, and then those of its patches."""
        use_team(True)
        parts = tiles.split(1 if self.hardware.device.type == "cpu" else len(tiles))
        return torch.cat([within_memory(self._rows, each) for each in parts]).nan_to_num().cpu()

    def _rows(self, tiles: Tensor) -> Tensor:
        with self.hardware.autocast():
            images = self.hardware.images(tiles)
            patches, whole = self._inference.packed.backbone.patch_features(images)
        return torch.cat([F.normalize(whole), F.normalize(patches, dim=3).flatten(1)], 1)
