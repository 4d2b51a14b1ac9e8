"""Samples that are parts of an image, and many answers for one image."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from dualnet import Sample
from dualnet.errors import InputError
from dualnet.images import boxes
from dualnet.images.decoding import open_header
from tests.service.support import empty
from tests.support import encode, picture

ROW = ["red", "blue", "red", "green"]
BOXES = [(at / 4, 0, (at + 1) / 4, 1) for at in range(4)]


def strip(seed):
    return Image.fromarray(
        np.hstack([Image.open(io.BytesIO(picture(it, seed + at))) for at, it in enumerate(ROW)])
    )


def samples(seed):
    file = encode(strip(seed))
    return [Sample(file, label, box=box) for label, box in zip(ROW, BOXES, strict=True)]


@pytest.fixture
def taught(client):
    empty(client)
    client.learn([each for seed in (0, 10, 20) for each in samples(seed)])
    client.wait()
    return client


def test_boxes_are_named_in_order_and_counted_from_one_decoding(taught, monkeypatch):
    calls, whole = [], boxes.whole
    monkeypatch.setattr(boxes, "whole", lambda *given: calls.append(1) or whole(*given))
    found = taught.predict_boxes(strip(50), BOXES)
    assert ([each.label for each in found.predictions], len(calls)) == (ROW, 1)
    assert found.counts == {"blue": 1, "green": 1, "red": 2}
    taught.learn(samples(30))
    assert len(calls) == 2


def test_boxes_follow_the_upright_image(taught):
    (exif := Image.Exif())[0x112] = 6
    turned = encode(strip(50).transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif, quality=95)
    assert [each.label for each in taught.predict_boxes(turned, BOXES).predictions] == ROW


def test_boxes_share_their_original_until_the_last_is_deleted(taught, service, http):
    ids, file = [each.id for each in taught.learn(samples(0)).results], samples(0)[0].image
    assert (len(set(ids)), taught.sample(ids[1]).box, taught.original(ids[1])) == (
        4,
        BOXES[1],
        file,
    )
    sizes = [
        open_header(http.get(f"/samples/{ids[1]}/image?whole={it}").content).size
        for it in (False, True)
    ]
    assert sizes == [(32, 32), (128, 32)]
    assert http.get(f"/predict?id={ids[1]}").json()["label"] == "blue"
    assert (
        taught.predict_boxes(file, BOXES[1:2], explain=True).predictions[0].similar[0].similarity
        > 0.9999
    )

    def files():
        folders = service.settings.originals_dir, service.settings.cache_dir
        return [sum(it.is_file() for it in folder.glob("**/??/**/*")) for folder in folders]

    before = files()
    for id in ids:
        assert files()[0] == before[0]
        taught.delete(id)
    assert files() == [before[0] - 1, before[1] - 5]


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ((0.5, 0, 0.5, 1), "is empty"),
        ((1.1, 0, 1.2, 1), "outside the image"),
        ((10, 10, 50, 50), "as shares"),
    ],
)
def test_a_bad_box_is_named_and_spares_the_others(client, http, box, message):
    file = encode(strip(70))
    bad, good = client.learn(
        [Sample(file, "red", box=box), Sample(file, "red", box=(-0.01, 0, 0.25, 1))]
    ).results
    assert (message in bad.error, client.sample(good.id).box) == (True, BOXES[0])
    body = {"image": base64.b64encode(file).decode(), "boxes": [BOXES[0], box]}
    assert "boxes.1: The box" in http.post("/predict", json=body).json()["detail"]
    with pytest.raises(InputError, match=message):
        client.predict_boxes(file, [box])


def test_no_box_is_no_error(http):
    body = {"image": base64.b64encode(picture("red")).decode(), "boxes": []}
    assert http.post("/predict", json=body).json() == {"predictions": [], "counts": {}}


def test_a_box_can_be_a_test_unless_it_is_trained_on(taught):
    assert [each.status for each in taught.add_tests([samples(0)[0], samples(90)[0]]).results] == [
        "rejected",
        "accepted",
    ]
    taught.clear_tests()
