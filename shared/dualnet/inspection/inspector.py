"""The part of a served model that finds defects."""

import functools
import hashlib
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from dualnet.images import PixelRange
from dualnet.inspection import places
from dualnet.inspection.bank import Bank, Excerpt, excerpt_of
from dualnet.inspection.distances import edge_weights
from dualnet.inspection.fit import Fit
from dualnet.inspection.left_out import Measured, patches_of
from dualnet.inspection.patches import Look, PatchEncoder
from dualnet.inspection.thresholds import Aim, Band, Basis
from dualnet.inspection.upgrade import upgraded
from dualnet.inspection.view import View
from dualnet.model.network import DualNet
from dualnet.recipe import InspectionSettings
from dualnet.regions import WHOLE
from dualnet.runtime.cpu import Executor
from dualnet.schemas import Defect
from dualnet.schemas.cameras import Box


class Finding(NamedTuple):
    defect: Defect
    types: dict[str, float] = {}  # noqa: RUF012
    """The logit of each type of defect, going by the worst place."""


class Sighting(NamedTuple):
    """What to keep of an image that will be scored again whenever the bank has changed."""

    excerpt: Excerpt
    peak: tuple[float, float]
    box: Box


@dataclass(frozen=True, eq=False, repr=False)
class Inspector:
    """It holds its own settings, so that a pin freezes them too."""

    encoder: PatchEncoder
    good_classes: tuple[str, ...]
    aim: Aim
    view: View
    bank: Bank
    fit: Fit | None = None
    """None until there are enough good images."""

    @classmethod
    def blank(cls, untrained: DualNet, settings: InspectionSettings) -> Self:
        view = View(settings.region or WHOLE, any_shape=untrained.backbone.exports_any_shape)
        bank = Bank(untrained.hardware)
        return cls(PatchEncoder(untrained), settings.good_classes, Aim.of(settings), view, bank)

    def continuing(self, earlier: Self | None) -> Self:
        """This blank one, with what an earlier one has learned that still holds."""
        if not earlier or earlier.view.region != self.view.region:
            return self
        photos = earlier.bank.photos.values()
        is_same = all(each.is_good == (each.label in self.good_classes) for each in photos)
        fit = earlier.fit if is_same else None
        return replace(self, view=earlier.view, bank=earlier.bank, fit=fit)

    @property
    def usual(self) -> list[float]:
        """The severities that set the threshold."""
        assert self.fit
        return [self.fit.good[id] for id in self.fit.usual]

    @functools.cached_property
    def threshold(self) -> tuple[float, Basis]:
        assert self.fit
        return self.aim.threshold(self.usual, self.fit.defective.values())

    @functools.cached_property
    def band(self) -> Band:
        assert self.fit
        return self.aim.band([each / self.threshold[0] for each in self.fit.familiar])

    @functools.cached_property
    def signature(self) -> str:
        """All that decides its answers."""
        photos = [(it.image, it.label, bool(it.excerpt)) for it in self.bank.photos.values()]
        fitted = self.fit and (self.fit.good, self.fit.defective, self.fit.usual)
        content = self.good_classes, self.aim, self.view, photos, fitted
        return hashlib.blake2b(ascii(content).encode(), digest_size=8).hexdigest()

    def inspect(
        self, file: bytes, heatmap: bool, executor: Executor, pixel_range: PixelRange | None
    ) -> Finding:
        if not self.fit:
            return Finding(self._defect(None, None, None))
        framed = self.view.frame(file, self.encoder.patch_side, pixel_range)
        look = self.encoder.look(framed, executor)
        measured = self._measure(look)[0]
        heat = self.fit.heat(*measured[:3])
        scores = (heat.view(look.patches.shape[:2]) / self.threshold[0]).numpy()
        finding = self._finding(measured, heat, *places.locate(scores, self.view.region))
        if heatmap:
            finding.defect.heatmap = places.heatmap(scores, self.view.region, framed.size)
        return finding

    def sight(self, file: bytes, executor: Executor, pixel_range: PixelRange | None) -> Sighting:
        look = self.encoder.look(
            self.view.frame(file, self.encoder.patch_side, pixel_range), executor
        )
        measured, apart = self._measure(look)
        found = places.locate(measured.apart.view_as(apart).numpy(), self.view.region)
        return Sighting(excerpt_of(look, apart), *found)

    def judge(self, sighting: Sighting) -> Finding:
        """As `inspect` would, to a few percent, and with no pass."""
        assert self.fit
        excerpt, bank = sighting.excerpt, self.bank
        measured = Measured.of(bank, excerpt, *self._distances(patches_of(excerpt), excerpt.whole))
        return self._finding(measured, self.fit.heat(*measured[:3]), sighting.peak, sighting.box)

    def _distances(self, patches: Tensor, whole: Tensor) -> tuple[Tensor, Tensor]:
        assert self.fit
        rows, whole_apart = self.bank.rows, self.bank.whole_distances(whole).amin()
        by_photo = rows.distances(patches)
        is_known = self.fit.is_known(whole_apart)
        return by_photo.amin(dim=1) if is_known else rows.vote(by_photo), whole_apart

    def _measure(self, look: Look) -> tuple[Measured, Tensor]:
        """With the distances by row and column, before the edges are weighed."""
        apart, whole_apart = self._distances(patches := look.patches.flatten(0, 1), look.whole)
        cells = apart.view(look.patches.shape[:2])
        background = apart.mean() if self.bank.has_samples else torch.zeros(())
        weighed = apart * edge_weights(cells[None]).flatten()
        return Measured(patches, weighed, background, whole_apart), cells

    def _finding(
        self, image: Measured, heat: Tensor, peak: tuple[float, float], box: Box
    ) -> Finding:
        assert self.fit
        score = float(self.fit.severity(heat[None], image.whole_apart)) / self.threshold[0]
        logits = self.fit.type_logits(image.patches[None], image.apart[None])[0].tolist()
        return Finding(
            self._defect(score, peak, box), dict(zip(self.fit.types, logits, strict=True))
        )

    def _defect(
        self, score: float | None, peak: tuple[float, float] | None, box: Box | None
    ) -> Defect:
        verdict = "not_ready" if score is None else self.band.verdict(score)
        return Defect(
            score=score, verdict=verdict, peak=peak, box=box, good_classes=list(self.good_classes)
        )

    def state(self) -> dict[str, Any]:
        return {
            "good_classes": self.good_classes,
            "aim": self.aim,
            "view": self.view[:3],
            "bank": self.bank.state(),
            "fit": self.fit and self.fit.state(),
        }

    @classmethod
    def restore(cls, untrained: DualNet, state: dict[str, Any]) -> Self:
        region, size, is_lossy = (state := upgraded(state, untrained.hardware))["view"]
        return cls(
            PatchEncoder(untrained),
            tuple(state["good_classes"]),
            Aim(*state["aim"]),
            View(tuple(region), tuple(size), is_lossy, untrained.backbone.exports_any_shape),
            Bank.restore(untrained.hardware, state["bank"]),
            state["fit"] and Fit.restore(state["fit"]),
        )
