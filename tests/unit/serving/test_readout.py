import itertools
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from torch.nn import functional as F

from dualnet.schemas.messages import Labeled
from dualnet.serving.calibration import calibrate
from dualnet.serving.near_duplicates import merge_near_duplicates, originals_of
from dualnet.serving.readout import Calibration, ReadOut
from dualnet.serving.row import Row
from dualnet.serving.table import Table, class_weight

WIDTH = 6
FEATURES = F.normalize(torch.randn(40, WIDTH, generator=torch.Generator().manual_seed(0)))


def batch_ridge(rows, weights, penalty):
    classes = sorted({row.label for row in rows})
    targets = np.array([[row.label == each for each in classes] for row in rows], dtype=float)
    features = torch.stack([row.feature for row in rows]).double().numpy()
    ridge = Ridge(alpha=penalty, fit_intercept=False).fit(features, targets, sample_weight=weights)
    return torch.from_numpy(ridge.coef_).reshape(len(classes), -1).T


def weights_of(rows):
    masses = Counter()
    for row in rows:
        masses[row.label] += row.mass
    return np.array([row.mass * class_weight(masses[row.label]) for row in rows])


def table_of(rows):
    return Table(len(rows[0].feature)).changed({str(id): row for id, row in enumerate(rows)})


CHANGES = st.none() | st.tuples(st.sampled_from("aabc"), st.booleans())


@given(st.lists(st.dictionaries(st.integers(0, 39), CHANGES), max_size=15))
def test_streaming_equals_the_batch_solution(batches):
    table, truth = Table(WIDTH), {}
    for batch in [*batches, {0: ("b", False)}]:
        changes = {str(id): to and Row(to[0], FEATURES[id], to[1]) for id, to in batch.items()}
        table = table.changed(changes)
        truth |= changes
    rows = [row for row in truth.values() if row]
    readout = ReadOut.solve(table.summary(), Calibration(penalty=0.3))

    weights = weights_of(rows)
    assert readout.classes == sorted({row.label for row in rows})
    expected = batch_ridge(rows, weights, 0.3 * weights.mean())
    torch.testing.assert_close(readout.coefficients, expected, atol=1e-9, rtol=0)


def test_weights_balance_the_classes():
    assert all(0.95 < size * class_weight(size) < 1.05 for size in range(1, 5000))


@pytest.mark.parametrize("used", [32, 20])
@pytest.mark.parametrize("copies", [1, 3])
def test_leave_one_out_equals_refitting_without_the_row_and_its_twins(copies, used):
    rows = list(map(Row, "a" * 30 + "b" * 10, cluster(0, 40, spread=1))) * copies
    table, weights = table_of(rows), weights_of(rows)
    merged = merge_near_duplicates(table.summary(), table.select(table.rows))
    calibration = Calibration(penalty=0.3, ignored=32 - used)
    evidence = ReadOut.solve(table.summary(), calibration).leave_one_out(*merged)
    for out, row in enumerate(rows):
        kept = [each is not row for each in rows]
        rest = list(itertools.compress(rows, kept))
        cut = [Row(each.label, each.feature[:used]) for each in rest]
        refitted = batch_ridge(cut, weights[kept], 0.3 * weights.mean())
        expected = row.feature[:used].double() @ refitted
        torch.testing.assert_close(evidence.ridge[out], expected, atol=1e-6, rtol=0)
        gaps = [min(row.feature.dist(r.feature) for r in rest if r.label == c) for c in "ab"]
        torch.testing.assert_close(evidence.distances[out], torch.stack(gaps))


def cluster(axis, count, spread=0.05):
    return F.normalize(torch.eye(32)[axis] + spread * torch.randn(count, 32))


def bursts(features, frames):
    repeated = features.repeat_interleave(frames, dim=0)
    return F.normalize(repeated + 0.005 * torch.randn_like(repeated))


def calibrated(classes, count, spread=0.05, frames=1):
    clusters = (
        (str(axis), bursts(cluster(axis, count, spread), frames)) for axis in range(classes)
    )
    table = table_of([Row(label, each) for label, features in clusters for each in features])
    fit = calibrate(table.summary(), table.select(table.rows), unknown_share=0.02)
    return ReadOut.solve(table.summary(), fit.calibration)


@pytest.mark.parametrize(("count", "frames"), [(5, 1), (200, 1), (10, 2), (10, 30)])
@pytest.mark.parametrize("classes", [1, 3])
def test_unlike_images_are_unknown(classes, count, frames):
    readout = calibrated(classes, count, frames=frames)
    assert (readout.score(cluster(0, 500))[1] > 1).float().mean() < 0.1
    assert (readout.score(cluster(9, 500))[1] > 1).all()


def test_a_limit_from_few_rows_is_not_too_strict_for_many():
    stale = calibrated(classes=3, count=5).calibration
    many = calibrated(classes=3, count=100)
    classes = zip(many.classes, many.members, strict=True)
    table = table_of([Row(label, each) for label, features in classes for each in features])
    _, novelty = ReadOut.solve(table.summary(), stale).score(cluster(0, 500))
    assert (novelty > 1).float().mean() < 0.1


@pytest.mark.parametrize(("scenes", "oldest_twin"), [(10, "90"), (3, None)])
def test_a_burst_has_twins_and_one_of_a_few_cameras_has_none(scenes, oldest_twin):
    features = {str(id): each for id, each in enumerate(bursts(cluster(0, scenes), 10))}
    *old, last = features
    table = table_of([Row("a", features[id]) for id in old])
    assert originals_of(table, [Labeled(last, "a")], features).get(last) == oldest_twin


def test_confidence_matches_accuracy_where_classes_overlap():
    logits, _ = calibrated(classes=3, count=300, spread=0.7).score(cluster(0, 3000, spread=0.7))
    confidences, best = logits.softmax(dim=1).max(dim=1)
    accuracy = (best == 0).double().mean().item()
    assert 0.6 < accuracy < 0.85
    assert confidences.mean().item() == pytest.approx(accuracy, abs=0.04)


def test_one_class_is_no_reason_for_confidence():
    assert calibrated(1, 50).calibration.temperature == Calibration().temperature


def test_one_sample_founds_a_class_beside_a_common_one():
    features = cluster(0, 1001)
    table = table_of(list(map(Row, ["common"] * 1000 + ["rare"], features)))
    best = ReadOut.solve(table.summary(), Calibration()).score(features)[0].argmax(1)
    assert best[-1] == 1
    assert best[:-1].float().mean() < 0.02


def with_colours(classes, count, by_colour):
    """Rows whose last 16 columns vary widely in a few directions, as colours do."""
    targets = torch.arange(classes).repeat(count)
    kinds = 0.15 * torch.randn(len(targets), 48) + (not by_colour) * 0.5 * torch.eye(48)[targets]
    colours = 0.5 * torch.randn(len(targets), 16) + by_colour * 3 * torch.eye(16)[targets]
    return F.normalize(torch.cat([kinds, colours], dim=1)), targets


@pytest.mark.parametrize("by_colour", [False, True])
def test_few_labels_heed_colour_only_if_their_classes_differ_by_it(by_colour):
    features, targets = with_colours(classes=6, count=5, by_colour=by_colour)
    table = table_of(list(map(Row, map(str, targets.tolist()), features)))
    fit = calibrate(table.summary(), table.select(table.rows), 0.02, early_width=16)
    readout = ReadOut.solve(table.summary(), fit.calibration)

    features, targets = with_colours(classes=6, count=200, by_colour=by_colour)
    assert fit.calibration.ignored == (0 if by_colour else 16)
    assert (readout.score(features)[0].argmax(dim=1) == targets).float().mean() > 0.75


def test_ignored_columns_still_give_away_an_image_of_another_kind():
    table = table_of([Row(str(axis), each) for axis in range(3) for each in cluster(axis, 20)])
    whole, part = (ReadOut.solve(table.summary(), Calibration(ignored=it)) for it in (0, 8))
    stranger = cluster(31, 5)
    assert part.evidence(stranger).leverage.equal(whole.evidence(stranger).leverage)
