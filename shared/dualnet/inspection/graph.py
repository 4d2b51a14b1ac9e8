"""An inspector as a module that can be traced."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dualnet.errors import ConflictError
from dualnet.inspection.distances import edge_weights, vote
from dualnet.inspection.inspector import Inspector
from dualnet.inspection.thresholds import defect_share
from dualnet.schemas.inspection import ANY_DEFECT
from dualnet.serving.readout import gaps

VERDICTS = "pass", "review", "fail"


class InspectorGraph(nn.Module):
    """It takes each image in all of `sizes`, as (image, row, column, RGB) from 0 to 255."""

    def __init__(self, inspector: Inspector, classes: Sequence[str]) -> None:
        super().__init__()
        if not (fit := inspector.fit):
            raise ConflictError("Inspection is not ready. Send more good images, and then export.")
        bank, self._cuts = inspector.bank, inspector.view.cuts(inspector.encoder.patch_side)
        self.backbone, self._fit = inspector.encoder.network.backbone, fit
        self._threshold, self._band = inspector.threshold[0], inspector.band
        self.sizes = [each.whole for each in self._cuts]
        self.stretches = inspector.view.stretches
        """Otherwise the one size has each image's own shape."""
        self.classes = list(dict.fromkeys([*classes, *(fit.types or [ANY_DEFECT])]))
        """With the name for a failed part, if no type of defect is known."""

        self.rows = nn.Buffer(-bank.rows.matrix[:, : len(fit.probe) - 1].float().T.contiguous())
        self._ballot, self._has_background = bank.rows.ballot(), bank.has_samples
        self.wholes = nn.Buffer(bank.wholes.flatten(0, 1))
        self.is_good = nn.Buffer(
            torch.tensor([it in inspector.good_classes for it in self.classes])
        )
        types = [[float(kind == it) for it in self.classes] for kind in fit.types or [ANY_DEFECT]]
        self.types = nn.Buffer(torch.tensor(types))

    def forward(self, probabilities: Tensor, *resized: Tensor) -> tuple[Tensor, ...]:
        """The probabilities as the score bears on them, the score, the map and the verdict."""
        if self.stretches:
            looks = [self._look(cut.tiles(it)) for it, cut in zip(resized, self._cuts, strict=True)]
            cells, whole = self._cuts[0].grid.join(looks[0][0]), looks[-1][1]
        else:
            cells, whole = self._look(*resized)
        patches, grid = cells.flatten(1, 2), cells.shape[1:3]
        by_photo = 1 - (patches @ self.rows).unflatten(2, (len(self._ballot[0]), -1)).amax(dim=3)
        whole_apart = gaps(whole, self.wholes).amin(dim=1)
        is_known = self._fit.is_known(whole_apart)[:, None]
        apart = torch.where(is_known, by_photo.amin(dim=2), vote(by_photo, *self._ballot))
        background = apart.mean(dim=1) * self._has_background
        apart = apart * edge_weights(apart.unflatten(1, grid)).flatten(1)
        heat = self._fit.heat(patches, apart, background)
        score = self._fit.severity(heat, whole_apart) / self._threshold

        added = len(self.classes) - probabilities.shape[1]
        as_good = (F.pad(probabilities, [0, added]) + 1e-30) * self.is_good
        as_good = as_good / as_good.sum(dim=1, keepdim=True)
        as_defect: Tensor = self.types
        if self._fit.types:
            as_defect = self._fit.type_logits(patches, apart).softmax(dim=1) @ self.types
        share = defect_share(score, self._band)[:, None]
        verdict = (score > self._band.low).long() + (score > self._band.high).long()
        scores = heat.unflatten(1, grid) / self._threshold
        return (1 - share) * as_good + share * as_defect, score, scores, verdict

    def _look(self, levels: Tensor) -> tuple[Tensor, Tensor]:
        patches, whole = self.backbone.patch_features(levels.permute(0, 3, 1, 2) / 255)
        return F.normalize(patches, dim=3), F.normalize(whole)
