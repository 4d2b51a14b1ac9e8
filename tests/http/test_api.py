import base64
import gc
import itertools

import httpx
import numpy as np
import pytest

from dualnet import Sample
from tests.service.support import b64
from tests.support import encode, eventually, picture, pictures, png

SEEDS = itertools.count(1000)
IMAGE = picture("grey", 999)
FIELDS = {"label", "confidence", "unknown", "novelty", "top", "pending"}
FIELDS |= {"model_version", "revision"}


def fresh(colour="yellow"):
    return picture(colour, next(SEEDS))


def statuses(reply):
    assert reply.status_code == 202, reply.text
    return [result["status"] for result in reply.json()["results"]]


def test_the_three_ways_to_stream_agree(http):
    image = fresh()
    first = http.post("/stream", content=image, params={"label": "yellow"})
    [result] = first.json()["results"]
    assert first.json() == {"accepted": 1, "results": [{"id": result["id"], "status": "accepted"}]}
    wrapped = "data:image/png;base64," + base64.encodebytes(image).decode().rstrip("=\n")
    for reply in (
        http.post("/stream", files={"image": image}, data={"label": " yellow "}),
        http.post("/stream", json={"samples": [{"image": wrapped, "label": "yellow"}]}),
        http.post("/stream?label=&id=&task=", content=image),
    ):
        assert reply.json() == {"accepted": 0, "results": [result | {"status": "duplicate"}]}


@pytest.mark.parametrize("kind", ["application/json", "image/gif", "multipart/form-data"])
def test_a_wrong_content_type_or_a_byte_order_mark_does_not_matter(http, kind):
    image = fresh()
    marked = b'\xef\xbb\xbf\r\n{"samples": [{"image": "%b"}]}' % base64.b64encode(image)
    for body, status in {image: "accepted", marked: "duplicate"}.items():
        reply = http.post("/stream", content=body, headers={"content-type": kind})
        assert statuses(reply) == [status]


def test_labels_that_differ_only_by_case_get_a_warning(client):
    labels = ["Straße", "Straße", "STRASSE"]
    results = client.learn([Sample(fresh("grey"), label) for label in labels]).results
    warning = "'STRASSE' and 'Straße' differ only by case, and are separate classes."
    assert results[-1].warning == warning
    eventually(lambda: warning in client.status().warnings)


def test_a_form_pairs_images_with_their_fields(http):
    files = [("image", fresh()), ("image", fresh())]
    reply = http.post("/stream", files=files, data={"label": "yellow", "id": ["f1", "f2"]})
    assert [result["id"] for result in reply.json()["results"]] == ["f1", "f2"]


def test_a_bad_sample_does_not_fail_its_neighbours(http):
    samples = [
        {"image": b64(fresh()), "id": "taken"},
        {"image": "!", "id": "bad"},
        {"image": b64(fresh()), "id": "taken"},
        "text",
        {"image": b64(fresh())},
    ]
    reply = http.post("/stream", json={"samples": samples})
    assert statuses(reply) == ["accepted", "rejected", "rejected", "rejected", "accepted"]
    assert reply.json()["results"][1]["id"] == "bad"
    assert "another image" in reply.json()["results"][2]["error"]


def test_labels_are_text_and_a_relabel_moves_the_sample(http, client):
    labels = [7, "7", "007", "nan", "none", "$tensor", "[bold]猫"]
    samples = [{"image": b64(fresh("grey")), "label": label} for label in labels]
    http.post("/stream", json={"samples": samples})
    http.post("/stream", json={"samples": [samples[3] | {"label": "007"}]})
    client.wait()
    classes = client.status().classes
    assert [classes.get(str(label)) for label in labels[1:]] == [2, 2, None, 1, 1, 1]


def test_the_ways_to_predict_agree_and_teach_nothing(http, client):
    client.learn(pictures("red", 20) + pictures("blue", 20))
    image = fresh("red")
    http.post("/stream?id=stored/1", content=image)
    client.wait()
    before = client.status().stream
    replies = [
        http.post("/predict?top_k=2", content=image).json(),
        http.post("/predict?top_k=2", files={"image": image}).json(),
        http.post("/predict?top_k=2", json={"image": b64(image)}).json(),
        http.post("/predict?top_k=2", json={"images": [b64(image)]}).json()["predictions"][0],
        http.request("GET", "/predict?top_k=2", content=image).json(),
        http.get("/predict?top_k=2&id=stored/1").json(),
    ]
    for reply in replies:
        assert reply.keys() == FIELDS
        assert reply["top"][0] == {"label": "red", "probability": reply["confidence"]}
        assert (reply["label"], len(reply["top"])) == ("red", 2)
    assert client.status().stream == before


def test_an_image_like_no_known_class_is_unknown(client):
    client.learn(pictures("red", 20) + pictures("blue", 20))
    client.wait()
    stripes = encode(np.tile(np.array([[0, 255]], np.uint8), (32, 16)))
    assert client.predict(stripes).unknown
    assert client.predict(picture("red")).novelty < client.predict(stripes).novelty


def test_predict_can_store_the_image(http):
    image = fresh()
    id = http.post("/predict?store=true", content=image).json()["id"]
    results = http.post("/stream", content=image).json()["results"]
    assert results == [{"id": id, "status": "duplicate"}]


def test_a_task_narrows_the_answer(http, client):
    http.post("/stream?label=yellow&task=fruit", content=fresh())
    client.wait()
    top = http.post("/predict?task=fruit", content=fresh("blue")).json()["top"]
    assert top == [{"label": "yellow", "probability": 1}]
    assert "'frut'" in http.post("/predict?task=frut", content=IMAGE).json()["detail"]
    client.learn([fresh() for _ in range(30)], "yellow", task="just sent")
    assert client.predict(IMAGE, task="just sent").label == "yellow"
    client.wait()
    http.post("/stream?label=yellow", content=fresh())
    assert http.post("/predict?task=frut", content=IMAGE).status_code == 404


def sample(**fields):
    return {"json": {"samples": [{"image": b64(IMAGE)} | fields]}}


JSON = {"content-type": "application/json"}
MULTIPART = {"content-type": "multipart/form-data; boundary=x"}
BAD_BODIES = {
    "nothing": ({}, 422, "empty"),
    "nothing as JSON": ({"headers": JSON}, 422, "empty"),
    "text": ({"content": b"hello"}, 422, "not an image"),
    "half an image": ({"content": IMAGE[:900]}, 422, "cut short"),
    "broken JSON": ({"content": b'{"image', "headers": JSON}, 422, "Invalid JSON"),
    "JSON that is not UTF-8": ({"content": b'{"\xff": 1}'}, 422, "Invalid JSON"),
    "a JSON list": ({"json": [1]}, 422, "object"),
    "a wrong JSON field": ({"json": {"picture": "x"}}, 422, "picture: Unknown field"),
    "a wrong file field": ({"files": {"photo": IMAGE}}, 422, "'photo'"),
    "a wrong form field": ({"files": {"image": IMAGE}, "data": {"lable": "a"}}, 422, "'lable'"),
    "a wrong parameter": ({"content": IMAGE, "params": {"lable": "a"}}, 422, "lable: Unknown"),
    "a name for a file": ({"files": {"image": (None, "a.png")}}, 422, "must be a file"),
    "an empty file": ({"files": {"image": b""}}, 422, "empty"),
    "broken multipart": ({"content": b"hello", "headers": MULTIPART}, 422, "multipart"),
    "a decompression bomb": ({"content": png(30_000, 30_000, bytes(10**7))}, 422, "Shrink it"),
    "a JSON bomb": ({"content": b"[" + b"0," * 400_000 + b"0]"}, 413, "50 images"),
    "a nested one": ({"content": b"[%b0]" % ((b"[" * 99 + b"]" * 99 + b",") * 99)}, 413, "50 im"),
    "deep JSON": ({"content": b"[" * 1000}, 422, "Invalid JSON"),
    "too many files": ({"files": [("image", b"")] * 51}, 413, "is 50"),
    "too many bytes": ({"content": bytes(1_000_001)}, 413, "1000000 bytes"),
}
BAD_REQUESTS = {
    f"{name} to {path}": (path, *case)
    for name, case in BAD_BODIES.items()
    for path in ("/stream", "/predict", "/embed")
} | {
    "no samples": ("/stream", {"json": {"samples": []}}, 422, "at least 1"),
    "too many samples": ("/stream", {"json": {"samples": [{}] * 51}}, 413, "50 images"),
    "no image": ("/stream", {"json": {"samples": [{"label": "a"}]}}, 422, "image: Field required"),
    "bad base64": ("/stream", sample(image="not base64!"), 422, "base64"),
    "a URL": ("/stream", sample(image="http://127.0.0.1:9/a.png"), 422, "fetches no URL"),
    "a long id": ("/stream", sample(id="a" * 201), 422, "id: Must have 1 to 200"),
    "base64 of text": ("/stream", sample(image=b64(b"hello")), 422, "not an image"),
    "a wrong sample field": ("/stream", sample(lable="a"), 422, "lable: Unknown field"),
    "a list as label": ("/stream", sample(label=["a"]), 422, "label: Must be text"),
    "a blank label": ("/stream", sample(label=" "), 422, "label: Must have 1 to"),
    "a control character": ("/stream", sample(id="a\0"), 422, "id: Must not hold control"),
    "spare labels": (
        "/stream",
        {"files": {"image": IMAGE}, "data": {"label": ["a", "b"]}},
        422,
        "2 of 'label'",
    ),
    "no image to predict": ("/predict", {"json": {}}, 422, '"image" or "images"'),
    "bad base64 to predict": ("/predict", {"json": {"image": "é"}}, 422, "base64"),
    "one bad of two": ("/predict", {"json": {"images": [b64(IMAGE), "AAAA"]}}, 422, "images.1"),
    "top_k of 0": ("/predict?top_k=0", {"content": IMAGE}, 422, "top_k"),
    "no such route": ("/learn", {}, 404, "Not Found"),
}


@pytest.mark.parametrize("name", BAD_REQUESTS)
def test_bad_input_is_explained_and_stores_nothing(http, client, name):
    path, arguments, status, cause = BAD_REQUESTS[name]
    before = client.status().stream
    reply = http.post(path, **arguments)
    assert (reply.status_code, reply.headers["content-type"]) == (
        status,
        "application/problem+json",
    )
    assert cause in reply.json()["detail"]
    after = client.status().stream
    assert (after.labeled, after.unlabeled) == (before.labeled, before.unlabeled)


def test_an_unknown_id_is_named(http):
    reply = http.get("/predict?id=nobody")
    assert reply.status_code == 404
    assert "'nobody'" in reply.json()["detail"]


def test_health_and_docs(http):
    assert [http.get(path).status_code for path in ("/healthz", "/readyz", "/docs")] == [200] * 3
    stream = http.get("/openapi.json").json()["paths"]["/stream"]["post"]
    assert len(stream["requestBody"]["content"]) == 3


def test_the_client_lets_go_of_what_it_has_sent(client):
    def uploads():
        return sum(isinstance(each, httpx.Request) for each in gc.get_objects())

    gc.collect()
    before = uploads()
    gc.disable()
    try:
        client.learn([Sample(fresh())])
        assert uploads() == before
    finally:
        gc.enable()
