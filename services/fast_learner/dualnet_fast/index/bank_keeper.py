"""Keeps the current model's inspector in step with its labels."""

import time
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from dualnet.images import within
from dualnet.inspection.bank import Bank, Photo
from dualnet.inspection.detail import details_of
from dualnet.inspection.fit import fit
from dualnet.inspection.inspector import Inspector
from dualnet.inspection.patches import Look
from dualnet.schemas import InspectionStatus
from dualnet.serving.labels import Entry, Labels
from dualnet_fast.index.index import LabelIndex

NEWEST_GOOD, OLDER_GOOD = 150, 50
"""The bank has the newest good photos, which set the thresholds, and the rarest of the others."""
SCORED_OF_A_TYPE, SCORED_DEFECTS = 50, 300
"""Only so many of the newest are kept, so a fit takes no longer with ten thousand images."""
VARIED = 24
"""So many good photos also give a copy in other light and a little off."""
ENOUGH_PEERS = 12
SIZES_COMPARED = 16
FIT_SHARE = 0.15
"""Of the time, while many images wait."""

Images = Callable[[Sequence[str]], list[bytes]]
"""Gives the stored files by sample id. One that is gone is empty."""


class Plan(NamedTuple):
    changes: dict[str, Photo | None]
    """Those that need no look at an image."""
    to_examine: list[str]
    """The newest first, as somebody may be waiting for a false alarm to end."""
    newest: set[str]
    """Of the good photos."""


class BankKeeper:
    """A pass takes a third of a second, so it works on a snapshot, and the index does not wait."""

    def __init__(self, index: LabelIndex, images: Images) -> None:
        self._index, self._images = index, images
        self._fit_seconds = 0.0
        self._planned: tuple[Labels, Inspector, Plan] | None = None

    def status(self) -> InspectionStatus:
        _, inspector, plan = self._plan()
        good = sum(each.is_good for each in inspector.bank.photos.values())
        return InspectionStatus(
            ready=inspector.fit is not None,
            odd=inspector.fit.odd if inspector.fit else [],
            good=good,
            defective=len(inspector.bank.photos) - good,
            waiting=len({*plan.changes, *plan.to_examine}),
            side=round(inspector.view.side),
        )

    def has_work(self) -> bool:
        *_, plan = self._plan()
        return bool(plan.changes or plan.to_examine)

    def follow_settings(self) -> None:
        """Start the bank again if the good images are now to be inspected in other detail."""
        labels, inspector, _ = self._plan()
        if (suited := self._suiting(labels, inspector)) is not inspector:
            self._index.inspect_with(suited)

    def step(self) -> bool:
        """Examine some images, fit, and publish. False means that there was nothing to do."""
        if not self.has_work():
            return False
        labels, inspector, plan = self._plan()
        inspector = self._suiting(
            labels, replace(inspector, bank=inspector.bank.changed(plan.changes))
        )
        end = time.monotonic() + self._fit_seconds / FIT_SHARE
        while (plan := _plan(labels, inspector)).to_examine:
            photo = self._examine(inspector, id := plan.to_examine[0], labels.entries[id])
            inspector = replace(inspector, bank=inspector.bank.changed({id: photo}))
            if time.monotonic() >= end or len(inspector.bank.good) > NEWEST_GOOD + 2 * OLDER_GOOD:
                break
        began, bank = time.monotonic(), inspector.bank
        fitted = fit(bank, plan.newest)
        if fitted and len(older := fitted.good.keys() - plan.newest) > OLDER_GOOD:
            ordinary = sorted(older, key=fitted.good.__getitem__)[:-OLDER_GOOD]
            left = {id: bank.photos[id]._replace(excerpt=None, varied=None) for id in ordinary}
            fitted = fit(bank := bank.changed(left), plan.newest)
        self._index.inspect_with(replace(inspector, bank=bank, fit=fitted))
        self._fit_seconds = time.monotonic() - began
        return True

    def _examine(self, inspector: Inspector, id: str, entry: Entry) -> Photo:
        bank, encoder, [file] = inspector.bank, inspector.encoder, self._images([id])
        pixel_range = self._index.current().recipe.pixel_range

        def look(variation: int | None = None) -> Look:
            return encoder.look(
                inspector.view.frame(file, encoder.patch_side, pixel_range, variation)
            )

        is_good = entry.label in inspector.good_classes
        varied = sum(bool(bank.photos[it].varied) for it in bank.good if it != id)
        copy = look(zlib.crc32(file)) if is_good and varied < VARIED else None
        return bank.examined(id, entry.image, entry.label, is_good, look(), copy)

    def _suiting(self, labels: Labels, inspector: Inspector) -> Inspector:
        """With a view that suits the good images. In another view, nothing learned holds."""
        good = [id for id, each in labels.entries.items() if each.label in inspector.good_classes]
        model, view = self._index.current(), inspector.view
        files = (self._images([id])[0] for id in good[:: max(1, len(good) // SIZES_COMPARED)])
        if details := details_of(files, within(model.stored_side, model.recipe.least_scale)):
            view = view.suiting(details, bool(inspector.bank.good))
        if view == inspector.view:
            return inspector
        return replace(inspector, view=view, bank=Bank(inspector.bank.hardware), fit=None)

    def _plan(self) -> tuple[Labels, Inspector, Plan]:
        model, planned = self._index.current(), self._planned
        assert model.inspector
        if not planned or planned[:2] != (model.labels, model.inspector):
            planned = model.labels, model.inspector, _plan(model.labels, model.inspector)
            self._planned = planned
        return planned


def _plan(labels: Labels, inspector: Inspector) -> Plan:
    bank, good_classes = inspector.bank, inspector.good_classes
    newest, counts = set[str](), Counter[str | bool]()
    new, outdated, changes = [], [], dict[str, Photo | None].fromkeys(bank.photos)
    for id, entry in reversed(list(labels.entries.items())):
        if is_good := entry.label in good_classes:
            newest.update([id] * (len(newest) < NEWEST_GOOD))
        elif counts[entry.label] < SCORED_OF_A_TYPE and counts[False] < SCORED_DEFECTS:
            counts.update([entry.label, False])
        else:
            continue
        photo = bank.photos.get(id)
        if not photo or (photo.image, photo.is_good) != (entry.image, is_good):
            new.append(id)
            continue
        if photo.label == entry.label:
            del changes[id]
        else:
            changes[id] = photo._replace(label=entry.label)
        if _is_outdated(photo, bank) if photo.excerpt else id in newest or not is_good:
            outdated.append(id)
    if len(bank.good) < ENOUGH_PEERS:  # A defect's worst patches mean nothing without good ones.
        new.sort(key=lambda id: labels.entries[id].label not in good_classes)
    return Plan(changes, new + outdated, newest)


def _is_outdated(photo: Photo, bank: Bank) -> bool:
    """Its worst patches were chosen against a bank that was far smaller, or in format 3."""
    has_grown = photo.peers < ENOUGH_PEERS and len(bank.good) - photo.is_good > 2 * photo.peers
    return has_grown or not (photo.excerpt and len(photo.excerpt.sample))
