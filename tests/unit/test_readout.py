from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from torch.nn import functional as F

from dualnet_fast.readout import Calibration, ReadOut, calibrate
from dualnet_fast.table import Row, Table, row_weight

WIDTH = 6
FEATURES = F.normalize(torch.randn(40, WIDTH, generator=torch.Generator().manual_seed(0)))


def batch_ridge(features, labels, classes, weights, penalty):
    targets = np.array([[label == each for each in classes] for label in labels], dtype=float)
    ridge = Ridge(alpha=penalty, fit_intercept=False)
    ridge.fit(features.double().numpy(), targets, sample_weight=weights)
    return torch.from_numpy(ridge.coef_).reshape(len(classes), -1).T


def weights_of(labels):
    counts = Counter(labels)
    return np.array([row_weight(counts[label]) for label in labels])


@given(
    st.lists(
        st.dictionaries(st.integers(0, 39), st.sampled_from(["a", "a", "b", "c", None])),
        max_size=15,
    )
)
def test_streaming_equals_the_batch_solution(batches):
    table, truth = Table(WIDTH), {}
    for batch in [*batches, {0: "b"}]:
        table.update({str(id): label and Row(label, FEATURES[id]) for id, label in batch.items()})
        truth = {id: label for id, label in (truth | batch).items() if label}
    labels = list(truth.values())
    readout = ReadOut.solve(table.moments(), Calibration(penalty=0.3))

    weights = weights_of(labels)
    classes = sorted(set(labels))
    expected = batch_ridge(FEATURES[list(truth)], labels, classes, weights, 0.3 * weights.mean())
    assert readout.classes == classes
    torch.testing.assert_close(readout.coefficients, expected, atol=1e-9, rtol=0)


def test_row_weights_balance_the_classes():
    assert all(0.95 < size * row_weight(size) < 1.05 for size in range(1, 5000))


def table_of(features, labels):
    table = Table(features.shape[1])
    table.update({str(id): Row(*row) for id, row in enumerate(zip(labels, features, strict=True))})
    return table


def test_leave_one_out_equals_refitting():
    labels = ["a"] * 30 + ["b"] * 10
    readout = ReadOut.solve(table_of(FEATURES, labels).moments(), Calibration(penalty=0.3))
    scores, weights = readout.leave_one_out(FEATURES, labels).scores, weights_of(labels)
    for row in range(40):
        rest = [other for other in range(40) if other != row]
        refitted = batch_ridge(
            FEATURES[rest], [labels[i] for i in rest], "ab", weights[rest], 0.3 * weights.mean()
        )
        torch.testing.assert_close(scores[row], FEATURES[row].double() @ refitted)


def cluster(axis, count):
    return F.normalize(torch.eye(32)[axis] + 0.05 * torch.randn(count, 32))


@pytest.mark.parametrize("classes", [1, 3])
def test_unlike_images_are_unknown(classes):
    features = torch.cat([cluster(axis, 200) for axis in range(classes)])
    labels = [str(axis) for axis in range(classes) for _ in range(200)]
    readout = calibrate(table_of(features, labels).moments(), features, labels)
    assert readout.unknown(cluster(0, 200)).float().mean() < 0.05
    assert readout.unknown(cluster(9, 200)).all()


def test_one_class_is_no_reason_for_confidence():
    features, labels = cluster(0, 50), ["only"] * 50
    readout = calibrate(table_of(features, labels).moments(), features, labels)
    assert readout.calibration.temperature == Calibration().temperature


def test_one_sample_founds_a_class_beside_a_common_one():
    features = cluster(0, 1001)
    table = table_of(features, ["common"] * 1000 + ["rare"])
    readout = ReadOut.solve(table.moments(), Calibration())
    best = readout.logits(features).argmax(1)
    assert best[-1] == 1
    assert best[:-1].float().mean() < 0.02
