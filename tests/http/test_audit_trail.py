"""What an engineer can find out about a part, long after it was inspected."""

import base64
import io

import httpx
import numpy as np
import pytest
from PIL import Image

import dualnet
from dualnet import Client, Sample
from dualnet.errors import ServiceError
from tests.http.support import service_here
from tests.parts import AT, good_parts, part
from tests.service.support import dualnet as command


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    settings = {"good_classes": "good", "slow_learning": False, "promotion_interval": 10**6}
    settings |= {"max_frames": 2, "max_predictions": 4}
    with service_here(tmp_path_factory.mktemp("audit"), **settings) as running:
        with Client(running.url) as client:
            client.learn(good_parts(12))
            client.wait()
        yield running


def test_a_numbered_part_outlasts_the_frames_and_the_list(client):
    image = part(50, "rust")
    given = client.predict(image, store=True, id="SN/7", name="a.jpg", metadata={"shift": 2})
    client.predict(image, store=True, id="SN/7")  # A retry.
    assert (given.id, given.label, given.defect.heatmap) == ("SN/7", "defect", None)
    assert [each.id for each in client.history.list(verdict="fail", name="a.jpg")] == ["SN/7"]
    assert list(client.history.list(label="good", id="SN/7")) == []
    client.predict([part(seed) for seed in range(60, 66)], store=True)

    [kept] = client.history.list(id="SN/7", heatmap=True)
    assert (kept.verdict, kept.score, kept.box) == ("fail", given.defect.score, given.defect.box)
    assert (client.original("SN/7"), client.sample("SN/7").metadata) == (image, {"shift": 2})
    heat = np.array(Image.open(io.BytesIO(base64.b64decode(kept.heatmap))))
    assert heat[round(AT[1] * len(heat)), round(AT[0] * len(heat))] > 128 > heat[200, 50]


def test_a_number_that_is_taken_is_refused(client, http):
    client.predict([Sample(part(70), id="taken")], store=True)
    with pytest.raises(ServiceError, match="belongs to another image"):
        client.predict(part(71), store=True, id="taken")
    assert "only with store=true" in http.post("/predict?id=new", content=part(71)).text
    form = {"files": {"image": ("b.jpg", part(71))}, "data": {"id": "from a form"}}
    assert http.post("/predict?store=true", **form).json()["id"] == "from a form"
    assert client.sample("from a form").name == "b.jpg"


def test_the_answer_for_a_stored_part_is_recorded(client, http):
    client.learn(part(80, "paint"), id="stored")
    answer = http.get("/predict?id=stored&store=true").json()
    assert [each.score for each in client.history.list(id="stored")] == [answer["defect"]["score"]]
    assert http.get("/predict?id=absent&store=true").status_code == httpx.codes.NOT_FOUND


def test_the_model_of_a_pin_can_be_had_after_a_reset(client, tmp_path):
    client.pin()
    given = client.predict(part(90, "rust"))
    client.unpin()
    client.learn(good_parts(2, start=20))
    client.reset()
    client.wait()
    file = tmp_path / "then.safetensors"
    command("export", "model", file, "--revision", given.revision, DUALNET_URL=client.url)
    then = dualnet.load_model(file).predict(part(90, "rust"))
    assert then.revision == given.revision != client.status().revision
    assert then.defect.score == pytest.approx(given.defect.score, rel=0.03)
    with pytest.raises(ServiceError, match="never pinned"):
        client.download_model(io.BytesIO(), "..")


def test_an_odd_good_photo_is_named_until_it_is_confirmed(client):
    client.learn(part(95, "paint"), "good", id="odd", name="odd.jpg")
    client.wait()
    assert (client.inspection().odd, "odd.jpg is unlike" in str(client.status().warnings)) == (
        ["odd"],
        True,
    )
    assert client.predict(part(96, "rust")).defect.verdict == "fail"
    client.label("odd", "good")
    assert "odd.jpg" not in str(client.status().warnings)


@pytest.mark.parametrize(("flaw", "status"), [(None, 0), ("rust", 1)])
def test_the_least_accuracy_is_that_of_the_verdicts(client, tmp_path, flaw, status):
    for label, image in {"good": part(0, flaw), "crack": part(1, "rust")}.items():
        (tmp_path / label).mkdir()
        (tmp_path / label / "a.jpg").write_bytes(image)
    done = command("evaluate", tmp_path, "--min-accuracy", "0.9", DUALNET_URL=client.url)
    assert done.returncode == status
