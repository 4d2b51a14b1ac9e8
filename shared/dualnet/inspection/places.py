"""Shows where a defect is: its peak, a box around it, and a heat map."""

import base64
import io
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from dualnet.images import Size
from dualnet.schemas.cameras import Box

BOX_LEVEL = 0.6
"""Of the way from the median patch to the peak."""
MAP_AREA, KEPT_AREA = 256 * 256, 36 * 36
AT_THRESHOLD = 128


def locate(heat: NDArray[np.float32], region: Box) -> tuple[tuple[float, float], Box]:
    """The peak and the box, in shares of the whole image. The heat covers the region."""
    (rows, columns), (left, top, right, bottom) = heat.shape, region
    # A hot patch among hot ones is likelier the flaw than a lone one.
    heat = heat + _sum_around(heat) / _sum_around(np.ones_like(heat))
    row, column = divmod(int(heat.argmax()), columns)
    median = np.quantile(heat, 0.5, method="lower")
    is_hot = heat >= median + BOX_LEVEL * (heat.max() - median)
    blob = np.zeros_like(is_hot)
    blob[row, column] = True
    while (grown := blob | (is_hot & (_sum_around(blob) > 0))).sum() > blob.sum():
        blob = grown

    def share(y: float, x: float) -> tuple[float, float]:
        across, down = (right - left) * x / columns, (bottom - top) * y / rows
        return round(left + across, 4), round(top + down, 4)

    first, last = np.argwhere(blob).min(axis=0), np.argwhere(blob).max(axis=0)
    return share(row + 0.5, column + 0.5), (*share(*first.tolist()), *share(*(last + 1).tolist()))


def heatmap(scores: NDArray[np.float32], region: Box, size: Size) -> str:
    """A base64 PNG of the whole image. Its values are 128 times the score, under a hot palette."""
    whole = Image.new("L", _with_area(size, min(MAP_AREA, size[0] * size[1])))
    left, top, right, bottom = (round(it) for it in np.multiply(region, 2 * whole.size))
    levels = Image.fromarray((AT_THRESHOLD * scores).clip(0, 255).round().astype(np.uint8))
    inside = max(1, right - left), max(1, bottom - top)
    whole.paste(levels.resize(inside, Image.Resampling.BILINEAR), (left, top))
    return _coloured(whole)


def shrunk(heatmap: str) -> str:
    """For the history: its values alone, in under a kilobyte."""
    levels = Image.fromarray(np.asarray(_opened(heatmap)) & 0b11111100)
    size = _with_area(levels.size, KEPT_AREA)
    return _encoded(levels.filter(ImageFilter.MaxFilter(3)).resize(size, Image.Resampling.NEAREST))


def enlarged(kept: str) -> str:
    """A map from the history, as `heatmap` gives one."""
    levels = _opened(kept)
    return _coloured(levels.resize(_with_area(levels.size, MAP_AREA), Image.Resampling.BILINEAR))


def _coloured(levels: Image.Image) -> str:
    values = np.arange(256) / AT_THRESHOLD
    ramps = [(0, 1), (1, 1.6), (1.4, 2), (0.8, 1.3)]  # Red, green, blue and opacity.
    palette = np.stack([np.interp(values, ramp, (0, 1)) for ramp in ramps], axis=1)
    levels.putpalette((palette * [255, 255, 255, 170]).astype(np.uint8).tobytes(), "RGBA")
    return _encoded(levels)


def _with_area(size: Size, area: int) -> Size:
    scale = (area / (size[0] * size[1])) ** 0.5
    return max(1, round(scale * size[0])), max(1, round(scale * size[1]))


def _opened(png: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(png)), formats=["PNG"])


def _encoded(image: Image.Image) -> str:
    image.save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def _sum_around(cells: NDArray[Any]) -> NDArray[Any]:
    """Each cell's sum with its eight neighbours."""
    return np.asarray(sliding_window_view(np.pad(cells, 1), (3, 3)).sum(axis=(2, 3)))
