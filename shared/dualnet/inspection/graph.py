"""An inspector as a module that can be traced, for images of the good ones' shape."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dualnet.errors import ConflictError
from dualnet.images import Size
from dualnet.inspection.inspector import Inspector
from dualnet.inspection.view import Grid
from dualnet.serving.readout import gaps

VERDICTS = "pass", "review", "fail"


class InspectorGraph(nn.Module):
    """It takes each image in all of `sizes`, as (image, row, column, RGB) from 0 to 255."""

    def __init__(self, inspector: Inspector, classes: Sequence[str]) -> None:
        super().__init__()
        if not (fit := inspector.fit):
            raise ConflictError("Inspection is not ready. Send more good images, and then export.")
        view, shards = inspector.view, inspector.bank.shards
        self.backbone, self._fit = inspector.encoder.network.backbone, fit
        self._threshold, self._band = inspector.threshold[0], inspector.aim.review_band
        self.region, self._patch = view.region, inspector.encoder.patch_side
        self._grids = [each for each in view.grids(view.size, self._patch) if each]
        self.sizes = [self._whole_size(each) for each in self._grids]

        by_shard = [
            -each[:, : len(fit.probe) - 1].float().T.contiguous() for each in shards.matrices
        ]
        self.shards, self._votes = nn.ParameterList(by_shard).requires_grad_(False), shards.votes
        self.wholes = nn.Buffer(inspector.bank.wholes)
        self.is_good = nn.Buffer(torch.tensor([each in inspector.good_classes for each in classes]))
        types = [[float(kind == each) for each in classes] for kind in fit.types]
        self.types = nn.Buffer(torch.tensor(types)) if types else None

    def forward(self, probabilities: Tensor, *resized: Tensor) -> tuple[Tensor, ...]:
        """The probabilities as the score bears on them, the score, the map and the verdict."""
        looks = [self._look(*each) for each in zip(resized, self._grids, strict=True)]
        cells, whole = self._grids[0].join(looks[0][0]), looks[-1][1]
        patches = cells.flatten(1, 2)
        nearest = torch.stack([1 - (patches @ rows).amax(dim=2) for rows in self.shards], dim=2)
        voted, whole_apart = (
            nearest.topk(self._votes, largest=False).values,
            gaps(whole, self.wholes).amin(dim=1),
        )
        apart = torch.where(self._fit.is_known(whole_apart)[:, None], voted[..., 0], voted[..., -1])
        heat = self._fit.heat(patches, apart)
        score = self._fit.severity(heat, whole_apart) / self._threshold

        as_good, as_defect = (probabilities + 1e-30) * self.is_good, probabilities
        as_good = as_good / as_good.sum(dim=1, keepdim=True)
        if self.types is not None:
            as_defect = self._fit.type_logits(patches, apart).softmax(dim=1) @ self.types
        verdict = torch.where((score - 1).abs() < self._band, 1, 2 * (score > 1).long())
        scores = heat.unflatten(1, cells.shape[1:3]) / self._threshold
        return torch.where(score[:, None] > 1, as_defect, as_good), score, scores, verdict

    def _whole_size(self, grid: Grid) -> Size:
        """At which the region has the grid's size."""
        (width, height), (left, top, right, bottom) = grid.size(self._patch), self.region
        return round(width / (right - left)), round(height / (bottom - top))

    def _look(self, levels: Tensor, grid: Grid) -> tuple[Tensor, Tensor]:
        (width, height), (columns, rows) = grid.size(self._patch), self._whole_size(grid)
        left = min(round(self.region[0] * columns), columns - width)
        top = min(round(self.region[1] * rows), rows - height)
        tiles = grid.cut(levels[:, top : top + height, left : left + width])
        patches, whole = self.backbone.patch_features(tiles.permute(0, 3, 1, 2) / 255)
        return F.normalize(patches, dim=3), F.normalize(whole)
