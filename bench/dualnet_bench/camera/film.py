"""A film made from photos: one in the region, and distractions all around it."""

import io
import random
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from dualnet.images.frames import cut
from dualnet_bench.pictures import SENSOR_NOISE, Picture

REGION = 0.3, 0.25, 0.7, 0.75
NOISES = 7
ODD_SHARE = 0.03
"""Of the frames, which show a photo of another class in the region."""


class Film:
    def __init__(self, photos: Sequence[Picture], size: tuple[int, int], seed: int = 0) -> None:
        self.photos, self._size, self._chance = photos, size, random.Random(seed)
        self._images = {it.id: Image.open(io.BytesIO(it.image)).convert("RGB") for it in photos}
        self._background = Image.new("RGB", size, "grey")
        draws = np.random.default_rng(seed).normal(0, SENSOR_NOISE, (NOISES, *size[::-1], 3))
        self._noises = draws.round().astype(np.int16)

    def frame(self, shown: Picture) -> Image.Image:
        """Each call drops another photo somewhere on the background."""
        (width, height), chance = self._size, self._chance
        passer = self._images[chance.choice(self.photos).id].resize((width // 5, height // 4))
        self._background.paste(passer, (chance.randrange(width), chance.randrange(height)))
        image = self._background.copy()
        corner = round(REGION[0] * width), round(REGION[1] * height)
        image.paste(self._images[shown.id].resize(cut(image, REGION).size), corner)
        noisy = np.asarray(image) + self._noises[chance.randrange(NOISES)]
        return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))


class Cut(NamedTuple):
    at: float
    """When its first frame was made, by `time.monotonic`."""
    label: str | None


class Performance:
    """Shows the photos in turn, and notes when. It stays on the first until `start`."""

    def __init__(self, film: Film, seconds: tuple[float, float]) -> None:
        self._film, self._seconds, self._chance = film, seconds, random.Random(0)
        self._shown, self._was_odd, self._until = film.photos[0], False, float("inf")
        self.cuts: list[Cut] = []
        self.odd_frames = self._wanted = 0

    def start(self, changes: int) -> None:
        self._wanted, self._until = changes, 0

    @property
    def is_over(self) -> bool:
        return len(self.cuts) == self._wanted and time.monotonic() > self._until

    def __call__(self) -> Image.Image:
        now, chance = time.monotonic(), self._chance
        other = chance.choice([it for it in self._film.photos if it.label != self._shown.label])
        if now > self._until and len(self.cuts) < self._wanted:
            self._shown, self._until = other, now + chance.uniform(*self._seconds)
            self.cuts.append(Cut(now, other.label))
        self._was_odd = not self._was_odd and chance.random() < ODD_SHARE
        self.odd_frames += self._was_odd
        return self._film.frame(other if self._was_odd else self._shown)
