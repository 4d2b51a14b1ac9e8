import io
import struct

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from PIL.PngImagePlugin import PngInfo

from dualnet.errors import InputError
from dualnet.images import FORMATS, decode, small_copy, to_pixels, to_square, within
from dualnet_bench.speed.photos import Photos
from tests.support import encode, png

RAMP = np.tile(np.linspace(0, 255, 64), (48, 1)).astype(np.uint8)
PICTURE = np.stack([RAMP, RAMP[:, ::-1], np.tile(np.linspace(0, 255, 48), (64, 1)).T], 2)
PICTURE = PICTURE.astype(np.uint8)
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
ADAM7 += [(1, 0, 2, 1)]


def decoded(posted):
    return np.asarray(decode(posted, within(256)).image, int)


def in_rgb(picture):
    return np.asarray(Image.fromarray(picture).convert("RGB"))


def deep(picture, white):
    return (picture * (white / 255)).round().astype(np.uint16)


def tiff(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return file.getvalue()


def scanlines(array):
    return b"".join(b"\0" + row.tobytes() for row in array)


def test_a_small_copy_holds_only_the_picture():
    note = PngInfo()
    note.add_text("Author", "secret")
    for posted in (encode(PICTURE, pnginfo=note), encode(PICTURE) + b"secret"):
        assert b"secret" not in (copy := small_copy(posted, 256))
        assert np.array_equal(decoded(copy), PICTURE)


def test_the_networks_pixels_come_from_the_file_with_no_lossy_step():
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8))
    expected = np.asarray(noise.resize((224, 224)))
    assert np.array_equal(to_square(encode(noise), 224).image, expected)
    assert np.array_equal(to_pixels([encode(noise)], 224)[0], expected)


def test_a_large_jpeg_comes_out_as_a_full_decode_would():
    file = Photos().from_camera()
    full = np.asarray(Image.open(io.BytesIO(file)).resize((112, 112)), int)
    assert abs(to_pixels([file], 112)[0] - full).mean() < 2


@pytest.mark.parametrize("format", FORMATS)
def test_formats_give_the_same_picture(format):
    assert abs(decoded(encode(PICTURE, format)) - PICTURE).mean() < 6


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_kinds_of_jpeg(mode, progressive):
    posted = encode(Image.fromarray(PICTURE).convert(mode), "JPEG", progressive=progressive)
    assert abs(decoded(posted) - PICTURE).mean() < 3


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA"])
@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_lossless_kinds_are_stored_alike_when_shrunk(format, mode):
    grey = Image.fromarray(np.random.default_rng(0).integers(0, 256, (300, 400), np.uint8))
    plain = small_copy(encode(grey.convert("RGB")), 256)
    assert small_copy(encode(grey.convert(mode), format), 256) == plain


def test_interlaced_png():
    passes = [PICTURE[top::down, left::across] for top, left, down, across in ADAM7]
    posted = png(64, 48, b"".join(map(scanlines, passes)), interlaced=True)
    assert np.array_equal(decoded(posted), PICTURE)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(format, orientation):
    turned = PICTURE.swapaxes(0, 1)
    as_stored = [PICTURE, PICTURE[:, ::-1], PICTURE[::-1, ::-1], PICTURE[::-1]]
    as_stored += [turned, turned[::-1], turned[::-1, ::-1], turned[:, ::-1]]
    exif = Image.Exif()
    exif[0x0112] = orientation
    posted = encode(as_stored[orientation - 1], format, exif=exif.tobytes())
    assert abs(decoded(posted) - PICTURE).mean() < 6


def test_an_odd_exif_tag_does_no_harm():
    upside_down, resolution_as_text = (0x112, 3, 1, b"\3\0\0\0"), (0x11A, 2, 3, b"72\0\0")
    tags = b"".join(struct.pack("<2HI4s", *tag) for tag in (upside_down, resolution_as_text))
    exif = b"Exif\0\0II*\0\x08\0\0\0\2\0" + tags + bytes(4)
    assert abs(decoded(encode(PICTURE[::-1, ::-1], "JPEG", exif=exif)) - PICTURE).mean() < 6


def test_a_small_tiff_with_vast_tiles_is_refused():
    posted = tiff(RAMP, tile=(48, 48), compression="zlib")
    small, vast = (struct.pack("<HII", 4, 1, side) for side in (48, 16_384))
    with pytest.raises(InputError, match="Shrink it"):
        decoded(posted.replace(small, vast))


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("white", [4095, 65535])
@pytest.mark.parametrize("picture", [RAMP, PICTURE], ids=["grey", "colour"])
def test_deep_tiff(picture, white, byteorder, compression):
    posted = tiff(deep(picture, white), byteorder=byteorder, compression=compression)
    assert abs(decoded(posted) - in_rgb(picture)).max() == 0


@pytest.mark.parametrize("white", [4095, 65535])
@pytest.mark.parametrize(("picture", "kind"), [(RAMP, 0), (PICTURE, 2)], ids=["grey", "colour"])
def test_deep_png(picture, kind, white):
    posted = png(64, 48, scanlines(deep(picture, white).astype(">u2")), bits=16, kind=kind)
    assert abs(decoded(posted) - in_rgb(picture)).max() == 0


@pytest.mark.parametrize(
    "posted",
    [
        tiff(deep(~RAMP, 65535), photometric="miniswhite"),
        tiff(RAMP.astype(np.float32) / 255, byteorder=">", compression="zlib"),
        tiff(deep(in_rgb(RAMP), 4095).transpose(2, 0, 1), photometric="rgb", planarconfig=2),
        tiff(deep(in_rgb(np.rot90(RAMP)), 4095), extratags=[(0x0112, "H", 1, 6)]),
    ],
    ids=["white is zero", "floating point", "planes", "12-bit colour on its side"],
)
def test_instruments_tiff(posted):
    assert abs(decoded(posted) - in_rgb(RAMP)).max() == 0


def test_a_dark_8_bit_picture_stays_dark():
    assert np.array_equal(decoded(encode(PICTURE // 20)), PICTURE // 20)


@pytest.mark.parametrize(
    "posted",
    [
        encode(np.zeros((8, 8, 4), np.uint8)),
        encode(np.zeros((8, 8), np.uint16), transparency=0),
        encode(Image.new("P", (8, 8)), "GIF", transparency=0),
    ],
    ids=["alpha", "16-bit", "palette"],
)
def test_transparency_becomes_white(posted):
    assert (decoded(posted) == 255).all()


def test_a_colour_profile_is_applied_and_a_broken_one_passed_over():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    assert abs(decoded(encode(PICTURE[..., ::-1], icc_profile=swapped)) - PICTURE).max() <= 1
    assert np.array_equal(decoded(encode(PICTURE, icc_profile=b"broken")), PICTURE)


@pytest.mark.parametrize(
    ("size", "stored"),
    [((8160, 6144), (295, 222)), ((2000, 500), (512, 128)), ((100, 300), (100, 300))],
)
def test_the_area_is_bounded_and_the_shape_kept(size, stored):
    copy = small_copy(encode(Image.new("L", size), "JPEG"), 256)
    assert Image.open(io.BytesIO(copy)).size == stored
    assert to_pixels([copy], 112).shape == (1, 112, 112, 3)


BAD = {
    "empty": b"",
    "not an image": b"hello",
    "cut short": encode(PICTURE, "JPEG")[:-99],
    "over 120,000,000 pixels": png(11_000, 11_000, b""),
    "pixels. Shrink it": png(100_000, 100_000, b""),
}


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("cause", BAD)
def test_bad_images_are_explained(cause):
    with pytest.raises(InputError, match=cause):
        small_copy(BAD[cause], 256)


SMALL = [encode(PICTURE[:16, :16], format) for format in FORMATS]


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.sampled_from(SMALL), st.integers(0, 10**4), st.binary(min_size=1, max_size=4))
def test_a_damaged_file_is_refused_or_stored_fit_to_learn_from(file, at, junk):
    at %= len(file)
    try:
        stored = small_copy(file[:at] + junk + file[at + len(junk) :], 256)
    except InputError:
        return
    image = Image.open(io.BytesIO(stored))
    assert np.asarray(image).shape == (image.height, image.width, 3)


def test_a_lost_or_damaged_stored_image_counts_as_grey(caplog):
    assert (to_pixels([b"", small_copy(encode(PICTURE), 256)[:99]], 8) == 128).all()
    assert "is damaged" in caplog.text
