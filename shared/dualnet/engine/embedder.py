"""Turns a project's stored images into features."""

import itertools
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from torch import Tensor

from dualnet.engine.engine import Engine
from dualnet.engine.feature_cache import FeatureCache, Features
from dualnet.runtime.hardware import PixelLoader
from dualnet.serving.encoder import Encoder

CHUNK = 16
"""The fewest images that a long job embeds in one step."""

Images = Mapping[str, str]
"""By sample id, a name for the image that no later sample takes over."""
Pauses = Generator[None, None, None]
"""A long job, which pauses after each short step."""


class Embedder(NamedTuple):
    """It has no thread. With no `engine`, the passes run on the caller's."""

    load: PixelLoader
    cache: FeatureCache
    engine: Engine | None = None

    def features(self, encoder: Encoder, images: Images) -> Features:
        """By id. It computes those that are missing at once."""
        found = self.cache.get(encoder, images.values())
        for chunk in self._compute(
            encoder, images, [it for it in images if images[it] not in found]
        ):
            found.update(chunk)
        return {id: found[image] for id, image in images.items()}

    def ready(self, encoder: Encoder, images: Images) -> Features:
        """By id, those that have been computed."""
        found = self.cache.get(encoder, images.values())
        return {id: found[image] for id, image in images.items() if image in found}

    def missing(self, encoder: Encoder, images: Images) -> Iterator[str]:
        known = self.cache.of(encoder)
        return (id for id, image in images.items() if image not in known)

    def prepare(self, encoder: Encoder, images: Images) -> Pauses:
        for _ in self._compute(encoder, images, list(self.missing(encoder, images))):
            yield

    def prepare_some(self, encoder: Encoder, images: Images) -> bool:
        """One step of `prepare`, for images that keep changing. False if none is missing."""
        ids = list(itertools.islice(self.missing(encoder, images), self._chunk))
        return bool(list(self._compute(encoder, images, ids)))

    @property
    def _chunk(self) -> int:
        return max(CHUNK, self.engine.batch if self.engine else 0)

    def _compute(self, encoder: Encoder, images: Images, ids: Sequence[str]) -> Iterator[Features]:
        """It loads each chunk's pixels while the engine computes the chunk before."""
        chunks = [ids[start : start + self._chunk] for start in range(0, len(ids), self._chunk)]
        loaded = map(self.load, chunks)
        pixels = next(loaded, None)
        for chunk in chunks:
            assert pixels is not None
            result, pixels = self._start(encoder, pixels), next(loaded, None)
            features = {images[id]: each for id, each in zip(chunk, result(), strict=True)}
            self.cache.put(encoder, features)
            yield features

    def _start(self, encoder: Encoder, pixels: Tensor) -> Callable[[], Tensor]:
        if self.engine:
            return self.engine.start(encoder.embed, pixels)
        return partial(encoder.embed, pixels)
