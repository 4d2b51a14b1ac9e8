import io

import numpy as np
import pytest
from PIL import Image

from dualnet.errors import InputError
from dualnet.images import standardize, to_pixels
from tests.support import encode

RAMP = np.tile(np.linspace(0, 255, 64), (48, 1))
PICTURE = np.stack([RAMP, RAMP[:, ::-1], np.tile(np.linspace(0, 255, 48), (64, 1)).T], 2)
PICTURE = PICTURE.astype(np.uint8)


def decoded(posted):
    return np.asarray(Image.open(io.BytesIO(standardize(posted, 256)))).astype(int)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF"])
def test_formats_give_the_same_picture(format):
    assert abs(decoded(encode(PICTURE, format)) - PICTURE).mean() < 6


def test_cmyk():
    posted = encode(Image.fromarray(PICTURE).convert("CMYK"), "JPEG")
    assert abs(decoded(posted) - PICTURE).mean() < 3


def test_exif_orientation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(decoded(encode(np.rot90(PICTURE), exif=exif)), PICTURE)


@pytest.mark.parametrize("white", [4095, 65535])
def test_deep_grey_is_scaled(white):
    posted = encode((RAMP * white / 255).astype(np.uint16), "TIFF")
    assert abs(decoded(posted)[..., 0] - RAMP).max() <= 1


def test_transparency_becomes_white():
    assert (decoded(encode(np.zeros((8, 8, 4), np.uint8))) == 255).all()


@pytest.mark.parametrize(("size", "stored"), [((2000, 500), (512, 128)), ((100, 300), (100, 300))])
def test_the_area_is_bounded_and_the_shape_kept(size, stored):
    standardized = standardize(encode(Image.new("RGB", size), "JPEG"), 256)
    assert Image.open(io.BytesIO(standardized)).size == stored
    assert to_pixels([standardized], 112).shape == (1, 112, 112, 3)


@pytest.mark.parametrize(
    ("posted", "cause"),
    [(b"", "empty"), (b"hello", "not an image"), (encode(PICTURE, "JPEG")[:-99], "cut short")],
    ids=["empty", "text", "truncated"],
)
def test_bad_images_are_explained(posted, cause):
    with pytest.raises(InputError, match=cause):
        standardize(posted, 256)
