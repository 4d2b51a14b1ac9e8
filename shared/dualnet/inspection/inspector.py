"""The part of a served model that finds defects."""

import functools
import hashlib
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from dualnet.images import PixelRange
from dualnet.inspection import places
from dualnet.inspection.bank import Bank
from dualnet.inspection.fit import Fit
from dualnet.inspection.patches import PatchEncoder
from dualnet.inspection.thresholds import Aim, Basis
from dualnet.inspection.view import View
from dualnet.model.network import DualNet
from dualnet.recipe import InspectionSettings
from dualnet.regions import WHOLE
from dualnet.runtime.cpu import Executor
from dualnet.schemas import Defect


class Finding(NamedTuple):
    defect: Defect
    types: dict[str, float] = {}  # noqa: RUF012
    """The logit of each type of defect, going by the worst place."""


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
        view, bank = View(settings.region or WHOLE), Bank(untrained.hardware)
        return cls(PatchEncoder(untrained), settings.good_classes, Aim.of(settings), view, bank)

    def continuing(self, earlier: Self | None) -> Self:
        """This blank one, with what an earlier one has learned that still holds."""
        if not earlier or earlier.view.region != self.view.region:
            return self
        photos = earlier.bank.photos.values()
        is_same = all(each.is_good == (each.label in self.good_classes) for each in photos)
        fit = earlier.fit if is_same else None
        return replace(self, view=earlier.view, bank=earlier.bank, fit=fit)

    @functools.cached_property
    def threshold(self) -> tuple[float, Basis]:
        assert self.fit
        return self.aim.threshold(self.fit.good.values(), self.fit.defective.values())

    @functools.cached_property
    def signature(self) -> str:
        """All that decides its answers."""
        photos = [(it.image, it.label, len(it.gaps)) for it in self.bank.photos.values()]
        fitted = self.fit and (self.fit.good, self.fit.defective)
        content = self.good_classes, self.aim, self.view, photos, fitted
        return hashlib.blake2b(ascii(content).encode(), digest_size=8).hexdigest()

    def inspect(
        self, file: bytes, heatmap: bool, executor: Executor, pixel_range: PixelRange | None
    ) -> Finding:
        answer = functools.partial(Defect, good_classes=list(self.good_classes))
        if not (fit := self.fit):
            return Finding(answer(score=None, verdict="not_ready", peak=None, box=None))
        framed = self.view.frame(file, self.encoder.patch_side, pixel_range)
        look, (threshold, _) = self.encoder.look(framed, executor), self.threshold
        patches, shards = look.patches.flatten(0, 1), self.bank.shards
        whole_apart = self.bank.whole_distances(look.whole).amin()
        shards = shards._replace(votes=1) if fit.is_known(whole_apart) else shards
        heat = fit.heat(patches, apart := shards.distances(patches))
        score = float(fit.severity(heat[None], whole_apart)) / threshold
        scores = (heat.view(look.patches.shape[:2]).float() / threshold).cpu().numpy()
        region = self.view.region
        peak, box = places.locate(scores, region)
        defect = answer(score=score, verdict=self.aim.verdict(score), peak=peak, box=box)
        defect.heatmap = places.heatmap(scores, region, framed.size) if heatmap else None
        logits = fit.type_logits(patches[None], apart[None])[0].tolist()
        return Finding(defect, dict(zip(fit.types, logits, strict=True)))

    def state(self) -> dict[str, Any]:
        return {
            "good_classes": self.good_classes,
            "aim": self.aim,
            "view": self.view,
            "bank": self.bank.state(),
            "fit": self.fit and self.fit.state(),
        }

    @classmethod
    def restore(cls, untrained: DualNet, state: dict[str, Any]) -> Self:
        region, size, *is_lossy = state["view"]  # Format 3 does not say, and kept only copies.
        return cls(
            PatchEncoder(untrained),
            tuple(state["good_classes"]),
            Aim(*state["aim"]),
            View(tuple(region), tuple(size), all(is_lossy)),
            Bank.restore(untrained.hardware, state["bank"]),
            state["fit"] and Fit.restore(state["fit"]),
        )
