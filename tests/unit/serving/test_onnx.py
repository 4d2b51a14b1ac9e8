"""Exports. test_steering.py exports a live service's read-out."""

import numpy as np
import onnxruntime
import pytest
from onnx import ValueInfoProto, helper
from PIL import Image

from dualnet import load_model
from dualnet.errors import ConflictError, InputError
from dualnet.schemas.messages import Labeled, Query
from dualnet.serving import onnx
from dualnet.serving.onnx_resizing import resize_first
from dualnet_cli.export_check import check_export
from tests.support import load_pictures, picture
from tests.unit.support import colours, make, settle

PAPER = {"preset": "paper", "task_aware": True}


def export(classifier, folder, small=False):
    onnx.write(classifier.model, folder / "model.onnx", small)
    return onnxruntime.InferenceSession(folder / "model.onnx")


def test_a_label_in_two_heads_gets_the_services_probability(tmp_path):
    classifier = make(**PAPER)
    classifier.record(colours("red", 20, "first") + colours("blue", 20, "first"))
    classifier.record([*colours("green", 20, "second"), Labeled("red-50", "red", "second")])
    settle(classifier)
    pixels = load_pictures(["red-99", "green-99", "blue-99"])
    served = classifier.predict(pixels, [Query()] * len(pixels))

    session = export(classifier, tmp_path)
    labels, probabilities = session.run(["label", "probabilities"], {"image": pixels.numpy()})
    assert list(labels) == [each.label for each in served]
    expected = [[ranked.probability for ranked in each.top] for each in served]
    assert -np.sort(-probabilities) == pytest.approx(np.array(expected), abs=1e-3)


def test_a_small_export_answers_and_embeds_almost_as_the_service_does(tmp_path):
    classifier = make(width=32)
    classifier.record(colours("red", 20) + colours("blue", 20))
    classifier.refit()
    pixels = load_pictures(["red-99", "green-99", "blue-99"])
    served = classifier.predict(pixels, [Query()] * len(pixels))

    session = export(classifier, tmp_path, small=True)
    probabilities, novelty, labels, embeddings = session.run(None, {"image": pixels.numpy()})
    assert list(labels) == [each.label for each in served]
    assert probabilities.max(axis=1) == pytest.approx([it.confidence for it in served], abs=0.02)
    assert novelty == pytest.approx([each.novelty for each in served], rel=0.05)
    assert (embeddings * classifier.model.encoder.embed(pixels).numpy()).sum(axis=1).min() > 0.999
    weights = sum(each.nbytes for each in classifier.model.encoder.network.parameters())
    assert (tmp_path / "model.onnx").stat().st_size < weights / 3


def test_with_no_class_there_is_nothing_to_export(tmp_path):
    with pytest.raises(ConflictError, match="no classes yet"):
        export(make(**PAPER), tmp_path)


def test_images_of_any_size_are_resized_as_the_service_does():
    graph = helper.make_graph([], "resize", [ValueInfoProto()], [ValueInfoProto(name="resized")])
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", onnx.OPSET)], ir_version=9
    )
    resize_first(model, {"resized": (32, 32)})
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for size in [(8, 8), (32, 32), (20, 50), (101, 77), (32, 90)]:
        pixels = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
        [[resized]] = session.run(None, {"image": pixels[None]})
        apart = abs(resized - np.asarray(Image.fromarray(pixels).resize((32, 32))))
        assert (apart.max() <= 1, apart.mean() < 0.002) == (True, True)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    classifier = make()
    classifier.record(colours("red", 20) + colours("blue", 20))
    classifier.refit()
    onnx.write(classifier.model, file := tmp_path_factory.mktemp("export") / "model.onnx")
    return classifier, file


def test_the_check_refuses_a_file_that_answers_otherwise(exported):
    (classifier, file), images = exported, [picture("red", 99), picture("blue", 99)]
    check_export(file, classifier.model, images, small=False)
    other = make()
    other.record(
        [each._replace(label="blue") for each in colours("red", 20)] + colours("green", 20)
    )
    with pytest.raises(ConflictError, match=r"'red' at \d+% in place of 'blue'"):
        check_export(file, other.model, images, small=False)


def test_what_a_file_cannot_answer_is_explained(exported, tmp_path):
    model, image = load_model(exported[1]), picture("red")
    assert (model.predict([]), len(model.embed([]))) == ([], 0)
    assert [each.label for each in model.predict(image, top_k=9).top] == ["red", "blue"]
    for options in ({"task": "a"}, {"explain": True}):
        with pytest.raises(InputError, match="safetensors"):
            model.predict(image, **options)
    (other := tmp_path / "other.onnx").write_bytes(exported[1].read_bytes()[:-999])
    with pytest.raises(InputError, match="damaged"):
        load_model(other)
    other.write_bytes(exported[1].read_bytes().replace(b"decoding", b"anything"))
    with pytest.raises(InputError, match="how its images are decoded"):
        load_model(other)


def test_a_model_too_large_for_a_file_is_refused_with_the_remedy(exported, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx, "MOST_BYTES", 10_000)
    with pytest.raises(ConflictError, match=r"holds under 2\. Add --small"):
        export(exported[0], tmp_path)
