"""Deep pixels: one picture however they come, a scale that can be fixed, and no silent loss."""

import io
import re

import numpy as np
import pytest
from PIL import Image

from dualnet.client.inputs import to_bytes
from dualnet.errors import InputError
from dualnet.images import decode, within
from dualnet.images.decoding import range_for
from tests.support import encode, png
from tests.unit.images.test_images import PICTURE, RAMP, deep, in_rgb, scanlines, tiff

THERMAL = np.full((8, 8), 29_430, np.uint16)
THERMAL[2:4, 2:4] = 29_530
COLD = np.linspace(-25, -5, 64, dtype=np.float32).reshape(8, 8)
HOT_PIXEL = deep(RAMP, 4000)
HOT_PIXEL[0, 0] = 4100


def decoded(image, pixel_range=None):
    return decode(to_bytes(image), within(256), pixel_range)


def pixels(image, pixel_range=None):
    return np.asarray(decoded(image, pixel_range).image, int)


def netpbm(array, white):
    magic = b"P5" if array.ndim == 2 else b"P6"
    return b"%b %d %d %d\n" % (magic, *array.shape[1::-1], white) + array.astype(">u2").tobytes()


GREY, COLOUR = deep(RAMP, 4095), deep(PICTURE, 4095)
FILES = {
    "big-endian TIFF": (GREY, tiff(GREY, byteorder=">")),
    "grey PNG": (GREY, encode(GREY)),
    "PGM": (GREY, netpbm(GREY, 4095)),
    "full PGM": (GREY, netpbm(GREY, 65535)),
    "signed": (GREY.astype(np.int16), tiff(GREY.astype(np.int16), byteorder=">")),
    "32 bits": (GREY.astype(np.uint32), tiff(GREY.astype(np.uint32))),
    "floats": (GREY / 4095, tiff((GREY / 4095).astype(">f4"), byteorder=">", compression="zlib")),
    "PFM": (GREY / 1, encode(GREY.astype(np.float32), "PPM")),
    "colour TIFF": (COLOUR, tiff(COLOUR, byteorder=">")),
    "colour PNG": (COLOUR, png(64, 48, scanlines(COLOUR.astype(">u2")), bits=16)),
    "PPM": (COLOUR, netpbm(COLOUR, 4095)),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_a_pil_image_and_an_array_give_one_picture(name, tmp_path):
    array, file = FILES[name]
    (tmp_path / "file").write_bytes(file)
    (loaded := Image.open(tmp_path / "file")).load()
    expected, top = in_rgb(RAMP if array.ndim == 2 else PICTURE).astype(int), float(array.max())
    for image in (file, Image.open(io.BytesIO(file)), loaded, array):
        assert abs(pixels(image) - expected).max() == 0
        assert abs(pixels(image, (0, 2 * top)) - expected / 2).max() <= 1
        assert decoded(image).warning is None


def test_a_big_endian_picture_that_was_cropped_is_not_white():
    cropped = Image.open(io.BytesIO(tiff(GREY, byteorder=">"))).crop((0, 0, 64, 8))
    assert np.array_equal(pixels(cropped), in_rgb(RAMP[:8]))


def test_the_top_bit_of_32_is_no_sign():
    assert np.array_equal(pixels(tiff(RAMP.astype(np.uint32) << 24), (0, 255 << 24)), in_rgb(RAMP))


def test_a_tiff_of_doubles_is_refused_for_that():
    with pytest.raises(InputError, match="64-bit"):
        decoded(tiff(RAMP / 255))


def test_a_range_gives_all_images_one_scale():
    assert np.array_equal(pixels(HOT_PIXEL, (0, 4095))[1:], pixels(deep(RAMP, 4000), (0, 4095))[1:])
    assert set(pixels(THERMAL, (29_400, 29_655)).flat) == {30, 130}
    assert np.ptp(pixels(COLD, (-25, -5))) == 255
    assert decoded(THERMAL, (29_000, 31_000)).warning is None


@pytest.mark.parametrize("picture", [RAMP, PICTURE], ids=["grey", "colour"])
@pytest.mark.parametrize(("white", "hot"), [(255, 256), (4095, 4096), (4095, 65535)])
def test_a_hot_pixel_changes_no_other(picture, white, hot):
    frame = deep(picture, white)
    (spoiled := frame.copy())[0, 0] = hot
    assert np.array_equal(pixels(spoiled)[1:], pixels(frame)[1:])
    assert range_for([to_bytes(spoiled)]) == (0, white)


def test_shares_keep_their_scale_when_they_overshoot_and_beside_counts():
    shares = RAMP / 255
    (over := shares.copy())[0, 0] = 1.02
    assert np.array_equal(pixels(over)[1:], pixels(shares)[1:])
    assert np.array_equal(pixels(shares, (0, 4095)), in_rgb(RAMP))


def test_only_deep_images_that_show_something_suggest_a_range():
    lens_cap = deep(RAMP, 20)
    assert range_for([b"", b"text", *map(to_bytes, [PICTURE, lens_cap, RAMP / 255])]) is None
    assert range_for(map(to_bytes, [GREY, deep(PICTURE, 65535)])) == (0, 65535)
    assert range_for([netpbm(deep(RAMP, 1023), 1023)]) == (0, 1023)


@pytest.mark.parametrize("no_jp2", [False, True], ids=["JP2", "codestream"])
def test_deep_jpeg_2000(no_jp2):
    assert np.array_equal(pixels(file := encode(GREY, "JPEG2000", no_jp2=no_jp2)), in_rgb(RAMP))
    assert range_for([file]) == (0, 4095)


def pages(format):
    return encode(RAMP, format, save_all=True, append_images=[Image.fromarray(~RAMP)])


WHITE_SHAPE = np.dstack([np.full_like(PICTURE, 255), RAMP])
LOSSES = {
    "6000, become only 24 of 256": deep(RAMP, 6000),
    "29430 to 29530.*set the setting pixel_range": THERMAL,
    "29530, become only": np.dstack([THERMAL] * 3),
    "-25 to -5, are clipped": COLD,
    "0 to 2.2, become only 3 of": np.linspace(0, 2.2, 64).reshape(8, 8),
    "is a number": COLD * np.nan,
    "leaves it blank": WHITE_SHAPE,
    "several pages": pages("TIFF"),
    "pages or frames": pages("GIF"),
}


@pytest.mark.parametrize("warning", LOSSES)
def test_a_loss_is_never_silent(warning):
    assert re.search(warning, decoded(LOSSES[warning]).warning)


@pytest.mark.parametrize(
    "image",
    [PICTURE, np.dstack([PICTURE, RAMP]), np.zeros((8, 8, 4), np.uint8), RAMP // 20 + np.uint16(0)],
)
def test_an_ordinary_image_gets_no_warning(image):
    assert decoded(image).warning is None
