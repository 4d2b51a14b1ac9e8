import io

import numpy as np
import pytest
import torch
from PIL import Image

from dualnet.client.inputs import is_one_image, to_bytes
from dualnet.client.items import sample_item, with_labels
from dualnet.errors import InputError
from dualnet.images import small_copy
from tests.support import encode, picture

FILE = picture("red")
RGB = np.asarray(Image.open(io.BytesIO(FILE)))


def stored(image):
    return np.asarray(Image.open(io.BytesIO(small_copy(to_bytes(image), 256))))


def test_every_form_of_an_image_gives_the_same_pixels(tmp_path):
    path = tmp_path / "red.png"
    path.write_bytes(FILE)
    arrays = [RGB, RGB.astype(np.int64), RGB / 255, np.asfortranarray(RGB), torch.tensor(RGB)]
    for image in [
        path,
        str(path),
        FILE,
        bytearray(FILE),
        io.BytesIO(FILE),
        Image.open(path),
        *arrays,
    ]:
        assert is_one_image(image)
        np.testing.assert_array_equal(stored(image), RGB)
    np.testing.assert_array_equal(stored(RGB[..., :1]), stored(RGB[..., 0]))
    assert not any(
        map(is_one_image, [[path], np.array([str(path)]), np.stack([RGB, RGB]), tmp_path.iterdir()])
    )


def test_a_pil_image_is_turned_upright_as_its_file_is():
    exif = Image.Exif()
    exif[0x0112] = 6
    file = encode(RGB[:20], exif=exif)
    np.testing.assert_array_equal(stored(Image.open(io.BytesIO(file))), stored(file))
    assert stored(file).shape == (32, 20, 3)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        ("nowhere.jpg", "Cannot read nowhere.jpg"),
        (RGB.transpose(2, 0, 1), "channels last"),
        (RGB.astype(float), "floats from 0 to 1"),
        (RGB * np.nan, "floats from 0 to 1"),
        (RGB.astype(int) + 256, "0 to 255"),
        (None, "NoneType is no path"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_image_is_explained(image, cause):
    with pytest.raises(InputError, match=cause):
        to_bytes(image)


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_an_array_of_a_files_bytes_is_that_file(shape):
    assert to_bytes(np.frombuffer(FILE, np.uint8).reshape(shape)) == FILE


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (torch.tensor(3), [3, 3]),
        (np.array("cat"), ["cat", "cat"]),
        (float("nan"), [None, None]),
        (np.array([1, np.nan]), [1, None]),
        (torch.tensor([[0], [1]]), [0, 1]),
        (iter(torch.tensor([0, 1])), [0, 1]),
    ],
)
def test_labels_may_come_from_arrays(labels, expected):
    items = [sample_item(image, label=label) for image, label in with_labels([FILE] * 2, labels)]
    assert [each.get("label") for each in items] == expected


@pytest.mark.parametrize(
    ("labels", "cause"),
    [(np.eye(2), "argmax"), ([0.5, 1], "not 0.5"), (iter("a"), "more images than labels")],
)
def test_what_is_no_label_is_explained(labels, cause):
    with pytest.raises(InputError, match=cause):
        list(with_labels([FILE] * 2, labels))
