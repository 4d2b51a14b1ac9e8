"""A bounded bank of good patches, chosen for coverage, and what is kept of each labelled image."""

import functools
import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.inspection.patches import Look
from dualnet.inspection.shards import FAR, Shards
from dualnet.runtime.hardware import Hardware
from dualnet.serving.near_duplicates import are_near
from dualnet.serving.readout import gaps

SHARDS, SHARD_ROWS = 8, 2048
WORST = 48
"""An image's worst patches against a small bank include its few worst against a larger one."""
LEAST_GAP = 1e-3


class Photo(NamedTuple):
    """What is kept of a labelled image. Features are in fp16."""

    image: str
    label: str
    shard: int | None
    """None for a defective image."""
    peers: int
    """The other good images in the bank when it was examined."""
    lost: int
    """The bank's `lost` at that time."""
    whole: Tensor
    rows: Tensor
    """Its patches on the shard."""
    gaps: Tensor
    """How far each of them was from the shard when it was added."""
    worst: Tensor
    """Its patches that are least like other images', to score it by. Only newer ones keep these."""

    @property
    def is_good(self) -> bool:
        return self.shard is not None


@dataclass(frozen=True, eq=False, repr=False)
class Bank:
    """The good images are dealt into shards, and each shard covers its own as a greedy k-centre.

    An image adds the patches that are farthest from its shard. On a full shard, the rows that
    added the least make room.
    """

    hardware: Hardware
    photos: Mapping[str, Photo] = field(default_factory=dict)
    """By sample id."""
    lost: int = 0
    """Rows that have left with their images. Later images may have relied on them."""

    @functools.cached_property
    def good(self) -> dict[str, Photo]:
        """Shard by shard."""
        good = ((id, each) for id, each in self.photos.items() if each.is_good)
        return dict(sorted(good, key=lambda pair: pair[1].shard or 0))

    @functools.cached_property
    def size(self) -> int:
        return sum(len(each.gaps) for each in self.good.values())

    @functools.cached_property
    def wholes(self) -> Tensor:
        return F.normalize(torch.stack([each.whole for each in self.good.values()]).float())

    @functools.cached_property
    def shards(self) -> Shards:
        good = self.good.values()
        owners = torch.repeat_interleave(torch.tensor([len(each.gaps) for each in good]))
        sizes = {shard: len(each) for shard, each in enumerate(self._gaps) if len(each)}
        return Shards.of(
            [torch.cat(self._rows_on(shard)) for shard in sizes],
            list(owners.split(list(sizes.values()))),
            len(good),
            self.hardware,
        )

    def whole_distances(self, whole: Tensor) -> Tensor:
        return gaps(F.normalize(whole[None].float()), self.wholes)[0]

    def own(self, id: str, whole: Tensor) -> Tensor:
        """Which good images are this one or its near-duplicates, and so cannot vouch for it."""
        is_it = torch.tensor([each == id for each in self.good])
        return are_near(self.whole_distances(whole)[None])[0] | is_it

    def examined(self, id: str, image: str, label: str, is_good: bool, look: Look) -> Photo:
        """An image that is examined again keeps its rows, as others rely on them."""
        patches, peers = look.patches.flatten(0, 1), len(self.good) - (id in self.good)
        own = self.own(id, look.whole) if is_good and self.good else None
        apart = self.shards.distances(patches, own) if self.size else torch.zeros(len(patches))
        worst = patches[apart.argsort(descending=True)[:WORST]].half()
        shard, rows, sizes = None, patches[:0].half(), torch.empty(0)
        if is_good:
            shard = self._shard_for(id, own)
            rows, sizes = _farthest_first(patches, self._rows_on(shard), self._radii[shard])
        if old := self.good.get(id):
            rows, sizes = torch.cat([old.rows, rows]), torch.cat([old.gaps, sizes])
        return Photo(image, label, shard, peers, self.lost, look.whole.half(), rows, sizes, worst)

    def changed(self, changes: Mapping[str, Photo | None]) -> Self:
        """With these for these ids. None removes one."""
        lost = sum(len(self.photos[id].gaps) for id, each in changes.items() if not each)
        photos = {id: each for id, each in {**self.photos, **changes}.items() if each}
        radii, touched = (
            replace(self, photos=photos)._radii,
            {it.shard for it in changes.values() if it},
        )
        for id, each in photos.items():
            if each.shard is not None and each.shard in touched and len(each.gaps):
                is_kept = each.gaps >= radii[each.shard]
                photos[id] = each._replace(rows=each.rows[is_kept], gaps=each.gaps[is_kept])
        return replace(self, photos=photos, lost=self.lost + lost)

    def scored_only(self, ids: Collection[str]) -> Self:
        """The other images give up their worst patches."""
        bare = {
            id: each._replace(worst=each.worst[:0].clone())
            for id, each in self.photos.items()
            if len(each.worst) and id not in ids
        }
        return replace(self, photos={**self.photos, **bare}) if bare else self

    def state(self) -> dict[str, Any]:
        """In a few tensors, however many images there are."""
        photos = self.photos.values()
        listed = [(id, *it[:5], len(it.gaps), len(it.worst)) for id, it in self.photos.items()]
        parts = zip(*((it.whole[None], it.rows, it.gaps, it.worst) for it in photos), strict=True)
        return {"lost": self.lost, "photos": listed, "tensors": list(map(torch.cat, parts))}

    @classmethod
    def restore(cls, hardware: Hardware, state: dict[str, Any]) -> Self:
        photos, row, patch = {}, 0, 0
        for at, (id, *facts, row_count, patch_count) in enumerate(state["photos"]):
            wholes, rows, sizes, worst = state["tensors"]
            own, scored = (
                slice(row, row := row + row_count),
                slice(patch, patch := patch + patch_count),
            )
            tensors = wholes[at], rows[own], sizes[own], worst[scored]
            photos[id] = Photo._make([*facts, *(each.clone() for each in tensors)])
        return cls(hardware, photos, state["lost"])

    @functools.cached_property
    def _gaps(self) -> list[Tensor]:
        """Of each shard's rows."""
        filled = [each for each in self.good.values() if len(each.gaps)]
        return [
            torch.cat([torch.empty(0), *(each.gaps for each in filled if each.shard == shard)])
            for shard in range(SHARDS)
        ]

    @functools.cached_property
    def _radii(self) -> list[float]:
        return [
            float(each.topk(SHARD_ROWS).values[-1]) if len(each) >= SHARD_ROWS else LEAST_GAP
            for each in self._gaps
        ]

    def _rows_on(self, shard: int) -> list[Tensor]:
        return [each.rows for each in self.good.values() if each.shard == shard and len(each.gaps)]

    def _shard_for(self, id: str, own: Tensor | None) -> int:
        """Near-duplicates share one, so that a burst of frames has a single vote."""
        shards = [each.shard or 0 for each in self.good.values()]
        if id in self.good:
            return self.good[id].shard or 0
        if own is not None and own.any():
            return shards[int(own.byte().argmax())]
        return min(range(SHARDS), key=Counter(shards).__getitem__)


def _farthest_first(patches: Tensor, rows: list[Tensor], least: float) -> tuple[Tensor, Tensor]:
    """The patches to add to these rows, and each one's gap."""
    apart = torch.full([len(patches)], FAR)
    if rows:
        apart = 1 - (patches @ F.normalize(torch.cat(rows).float()).T).amax(dim=1)
    shuffled = torch.randperm(len(apart), generator=torch.Generator().manual_seed(0))  # For ties.
    wanted = shuffled[apart[shuffled].argsort(descending=True, stable=True)[:SHARD_ROWS]]
    patches, left = patches[wanted], apart[wanted].numpy()
    between, chosen, sizes = (1 - patches @ patches.T).numpy(), [], []
    while (size := left[at := int(left.argmax())]) > least:
        chosen.append(at)
        sizes.append(float(size))
        left = left.clip(max=between[at])
        left[at] = -math.inf
    return patches[chosen].half(), torch.tensor(sizes)
