"""What is kept of each labelled photo, and the bank of patches that the good ones make."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.inspection.distances import Rows, edge_weights
from dualnet.inspection.patches import Look
from dualnet.runtime.hardware import Hardware
from dualnet.serving.near_duplicates import are_near
from dualnet.serving.readout import gaps

WORST, SAMPLED = 32, 64
"""An image is scored by so many of its most distant patches, and of its patches at random."""
RANDOM_ROWS = 5400
"""Good photos share these out, so that a few photos each give many more than `SAMPLED`."""


class Excerpt(NamedTuple):
    """Enough of an image to score it against any bank, in fp16."""

    whole: Tensor
    worst: Tensor
    """Its patches that were least like the good photos', the most distant first."""
    weights: Tensor
    """Of those patches, by `edge_weights`."""
    sample: Tensor
    """Patches at random."""


class Photo(NamedTuple):
    image: str
    label: str
    is_good: bool
    original: str
    """The id of the first of its near-duplicates, with which it shares one vote."""
    peers: int
    """The other good photos in the bank when it was examined."""
    excerpt: Excerpt | None
    """None for a good photo that has left a full bank."""
    varied: Excerpt | None = None
    """Of a copy in other light and a little off, with the patches that this changed most."""


@dataclass(frozen=True, eq=False, repr=False)
class Bank:
    hardware: Hardware
    photos: Mapping[str, Photo] = field(default_factory=dict)
    """By sample id."""

    @functools.cached_property
    def good(self) -> dict[str, Excerpt]:
        """Those that give patches."""
        return {id: it.excerpt for id, it in self.photos.items() if it.is_good and it.excerpt}

    @functools.cached_property
    def has_samples(self) -> bool:
        """Photos that were examined in format 3 have none."""
        return all(len(it.excerpt.sample) for it in self.photos.values() if it.excerpt)

    @functools.cached_property
    def rows(self) -> Rows:
        patches = []
        for id, own in self.good.items():
            varied = copy.worst if (copy := self.photos[id].varied) else own.worst[:0]
            some = [own.worst, varied[: self._share // 2], own.sample]
            patches.append(repeated(torch.cat(some), WORST + self._share))
        numbers: dict[str, int] = {}
        voters = [numbers.setdefault(self.photos[id].original, len(numbers)) for id in self.good]
        return Rows.of(torch.stack(patches), torch.tensor(voters), self.hardware)

    @functools.cached_property
    def wholes(self) -> Tensor:
        """Two for each good photo: its own, and its varied copy's."""
        pairs = [(it.whole, (self.photos[id].varied or it).whole) for id, it in self.good.items()]
        return F.normalize(torch.stack([torch.stack(each) for each in pairs]).float(), dim=2)

    def whole_distances(self, whole: Tensor) -> Tensor:
        """To each good photo."""
        apart = gaps(F.normalize(whole[None].float()), self.wholes.flatten(0, 1))
        return apart.view(-1, 2).amin(dim=1)

    def duplicates(self, id: str, whole: Tensor) -> Tensor:
        """Which good photos are this one or its near-duplicates."""
        is_it = torch.tensor([each == id for each in self.good])
        return are_near(gaps(F.normalize(whole[None].float()), self.wholes[:, 0]))[0] | is_it

    def examined(
        self, id: str, image: str, label: str, is_good: bool, look: Look, varied: Look | None = None
    ) -> Photo:
        own = self.duplicates(id, look.whole) if is_good and self.good else None
        alike = [] if own is None else [it for it, near in zip(self.good, own, strict=True) if near]
        original = self.photos[alike[0]].original if alike else id

        def excerpt(look: Look, worst: int, sampled: int) -> Excerpt:
            patches = look.patches.flatten(0, 1)
            apart = torch.rand(len(patches), generator=torch.Generator().manual_seed(0))
            if self.good and (own is None or not own.all()):
                apart = self.rows.vote(self.rows.distances(patches), own)
            return excerpt_of(look, apart.view(look.patches.shape[:2]), worst, sampled)

        return Photo(
            *(image, label, is_good, original, len(self.good) - (id in self.good)),
            excerpt(look, WORST, self._share if is_good else SAMPLED),
            varied and excerpt(varied, self._share // 2, 0),
        )

    def changed(self, changes: Mapping[str, Photo | None]) -> Self:
        """With these for these ids. None removes one."""
        photos = {id: each for id, each in {**self.photos, **changes}.items() if each}
        share = replace(self, photos=photos)._share
        return replace(self, photos={id: _trimmed(each, share) for id, each in photos.items()})

    @functools.cached_property
    def _share(self) -> int:
        return max(SAMPLED, RANDOM_ROWS // max(8, len(self.good)))

    def state(self) -> dict[str, Any]:
        return {"examined": list(self.photos.items())}

    @classmethod
    def restore(cls, hardware: Hardware, state: dict[str, Any]) -> Self:
        photos = {
            id: Photo._make([*facts, *(it and Excerpt(*it) for it in (own, varied))])
            for id, (*facts, own, varied) in state["examined"]
        }
        return cls(hardware, photos)


def excerpt_of(look: Look, apart: Tensor, worst: int = WORST, sampled: int = SAMPLED) -> Excerpt:
    """`apart` has a distance for each row and column of patches."""
    patches, weights = look.patches.flatten(0, 1).half(), edge_weights(apart[None]).flatten()
    # A varied copy is there for what its edges show.
    ranked = apart.flatten() * weights if sampled else apart.flatten()
    chosen = repeated(ranked.argsort(descending=True), worst)
    seed = torch.Generator().manual_seed(int(look.whole.abs().sum() * 1e4))
    sample = patches[repeated(torch.randperm(len(patches), generator=seed), sampled)]
    return Excerpt(look.whole.half(), patches[chosen], weights[chosen].half(), sample)


def repeated(rows: Tensor, count: int) -> Tensor:
    """The first so many. If there are fewer, they come round again."""
    return rows[torch.arange(count) % len(rows)]


def _trimmed(photo: Photo, share: int) -> Photo:
    own, varied = photo.excerpt, photo.varied
    if not own or len(own.sample) <= 1.25 * share:
        return photo
    return photo._replace(
        excerpt=own._replace(sample=own.sample[:share].clone()),
        varied=varied and varied._replace(worst=varied.worst[: share // 2].clone()),
    )
