"""The export of a trained head. test_steering.py exports a live service's read-out."""

import numpy as np
import onnxruntime
import pytest

from dualnet.errors import ConflictError
from dualnet.schemas import Labeled, Query
from dualnet.serving import onnx
from tests.support import load_pictures
from tests.unit.support import colours, make, settle

PAPER = {"preset": "paper", "task_aware": True}


def export(classifier, folder):
    onnx.write(classifier.model, folder / "model.onnx")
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


def test_with_no_class_there_is_nothing_to_export(tmp_path):
    with pytest.raises(ConflictError, match="no classes yet"):
        export(make(**PAPER), tmp_path)
