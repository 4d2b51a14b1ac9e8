"""Any number of different photos, cut from the two that come with scikit-learn."""

import io
from typing import Any

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images

from dualnet.client.inputs import Sample
from dualnet.images import small_copy
from dualnet.recipe import STORED_SIDE
from dualnet_bench.pictures import Picture

SIDE = 224
CAMERA_SIZE = 4000, 3000


class Photos:
    def __init__(self) -> None:
        self._scenes, self._chance = load_sample_images().images, np.random.default_rng(0)

    def samples(self, count: int, side: int = SIDE, kind: str = "JPEG") -> list[Sample]:
        """Each is labelled with the scene that it is from, and which half of that."""
        samples = []
        for number in self._chance.integers(len(self._scenes), size=count):
            scene = self._scenes[number]
            rooms = np.array(scene.shape[:2]) - side
            top, left = self._chance.integers(rooms)
            image = _encode(Image.fromarray(scene[top : top + side, left : left + side]), kind)
            samples.append(Sample(image, f"scene {number}, half {2 * left // rooms[1]}"))
        return samples

    def files(self, count: int, side: int = SIDE, kind: str = "JPEG") -> list[bytes]:
        return [file_of(each) for each in self.samples(count, side, kind)]

    def pictures(self, count: int) -> list[Picture]:
        return [
            Picture(str(number), str(each.label), small_copy(file_of(each), STORED_SIDE))
            for number, each in enumerate(self.samples(count))
        ]

    def from_camera(self, size: tuple[int, int] = CAMERA_SIZE) -> bytes:
        """By default twelve megapixels in about 3 MB, as a phone saves them."""
        mosaic = Image.fromarray(np.tile(np.concatenate(self._scenes), (2, 4, 1)))
        return _encode(mosaic.resize(size), "JPEG", quality=92)


def file_of(sample: Sample) -> bytes:
    assert isinstance(sample.image, bytes)
    return sample.image


def _encode(image: Image.Image, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()
