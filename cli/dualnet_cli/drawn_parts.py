"""Pictures of small metal parts on a belt, which need no download and no licence."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SIDE = 256
MIDDLE = SIDE // 2
BELT = 45, 70, 60


def _washer(pen: ImageDraw.ImageDraw) -> None:
    pen.circle((MIDDLE, MIDDLE), 80, fill=255, outline=190, width=4)
    pen.circle((MIDDLE, MIDDLE), 38, fill=0, outline=170, width=4)


def _screw(pen: ImageDraw.ImageDraw) -> None:
    pen.polygon([(60, 112), (200, 112), (232, 128), (200, 144), (60, 144)], fill=200)
    for x in range(84, 200, 13):
        pen.line([(x, 106), (x + 9, 150)], fill=255, width=5)
    pen.chord((26, 88, 100, 168), 90, 270, fill=255)
    pen.line([(26, 128), (44, 128)], fill=0, width=7)


def _nut(pen: ImageDraw.ImageDraw) -> None:
    pen.regular_polygon((MIDDLE, MIDDLE, 80), 6, fill=205)
    pen.circle((MIDDLE, MIDDLE), 66, fill=255)
    for radius, level in ((40, 150), (35, 230), (30, 0)):
        pen.circle((MIDDLE, MIDDLE), radius, fill=level)


PARTS: dict[str, tuple[Callable[[ImageDraw.ImageDraw], None], tuple[int, int, int]]] = {
    "washer": (_washer, (200, 205, 215)),
    "screw": (_screw, (190, 105, 70)),
    "nut": (_nut, (215, 185, 85)),
}
"""Each part's outline, and the colour of its metal."""


def draw(part: str, seed: int) -> Image.Image:
    """The seed decides the part's place, size and angle, and the light."""
    chance, (outline, metal) = np.random.default_rng(seed), PARTS[part]
    shape = Image.new("L", (SIDE, SIDE))
    outline(ImageDraw.Draw(shape))
    margin = int(chance.integers(0, 30))
    shape = shape.crop((-margin, -margin, SIDE + margin, SIDE + margin)).resize(shape.size)
    across, down = chance.uniform(-22, 22, 2)
    shape = shape.rotate(chance.uniform(0, 360), Image.Resampling.BICUBIC, translate=(across, down))

    shadow = shape.rotate(0, translate=(5, 7)).filter(ImageFilter.GaussianBlur(5))
    cover, shade = (np.asarray(each)[..., None] / 255 for each in (shape, shadow))
    ribs = 1 + 0.08 * np.sin(np.arange(SIDE) / 3 + chance.uniform(0, 7))[:, None]
    scene = cover * metal + (1 - cover) * (1 - 0.7 * shade) * ribs * BELT
    light = np.linspace(chance.uniform(0.75, 1.15), chance.uniform(0.75, 1.15), SIDE)[:, None, None]
    return Image.fromarray(chance.normal(scene * light, 4).clip(0, 255).astype(np.uint8))
