"""From a video's high dynamic range (ITU-R BT.2100) to the sRGB of photos."""

import functools

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

PQ, HLG = 16, 18
"""The curves' numbers in a video's header."""
WHITE_NITS = 203
KNEE = 0.8
"""Light up to this share of white stays as it is. All that is brighter shares the rest."""
TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
TABLE_SIDE = 65

Levels = NDArray[np.floating]


def tone_mapped(image: Image.Image, curve: int) -> Image.Image:
    """FFmpeg can do this too, but takes seconds to prepare."""
    return image.filter(_table(curve)) if curve in (PQ, HLG) else image


@functools.cache
def _table(curve: int) -> ImageFilter.Color3DLUT:
    signal = np.indices((TABLE_SIDE,) * 3).reshape(3, -1).T[:, ::-1] / (TABLE_SIDE - 1)
    nits = _pq_nits(signal) if curve == PQ else _hlg_nits(signal)
    light = (nits / WHITE_NITS @ TO_BT709.T).clip(0)
    peak = light.max(axis=1, keepdims=True).clip(KNEE)
    light *= (KNEE + (1 - KNEE) * (peak - KNEE) / (peak - 2 * KNEE + 1)) / peak
    srgb = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return ImageFilter.Color3DLUT(TABLE_SIDE, srgb.astype(np.float32).ravel())


def _pq_nits(signal: Levels) -> Levels:
    root = signal ** (1 / 78.84375)
    light: Levels = ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
    return 10_000 * light


def _hlg_nits(signal: Levels) -> Levels:
    """On a display of 1,000 nits. Its gamma applies to each channel, as in FFmpeg's zscale."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return 1000 * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
