"""What random checks support, on answers whose confidences are true."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from dualnet.schemas import Guesses
from dualnet.schemas.messages import Labeled
from dualnet_fast.monitoring import estimate
from dualnet_fast.monitoring.audits import Audits, Checked, limit
from tests.unit.support import DIGITS, digits, load_digit_pixels, make


def checks(count, seed=0, name="", worse=0):
    """The doubts are spread as the cube of a uniform number, times a half."""
    chance = np.random.default_rng(seed)
    doubts = chance.random(count) ** 3 / 2
    misses = chance.random(count) < doubts + worse
    return [
        Checked(f"{name}{at}", "a", f"{name}{at}", ("ab"[miss], 1 - doubt), None, "v1", 100)
        for at, (doubt, miss) in enumerate(zip(doubts.tolist(), misses.tolist(), strict=True))
    ]


@pytest.mark.parametrize("error", [0.02, 0.05])
def test_the_true_error_is_within_the_target_in_nine_draws_of_ten(error):
    limits = [limit(checks(1000, seed), error, careful=False).sureness for seed in range(100)]
    true_errors = [(1 - each) / 4 for each in limits if each]
    assert len(true_errors) > 70
    assert sum(each > error for each in true_errors) <= 10
    assert np.median(true_errors) > error / 2


def test_it_says_how_many_more_checks_it_needs():
    right = [each._replace(quick=("a", 0.999)) for each in checks(114)]
    assert [limit(right[:count], 0.02, False).needed for count in (0, 100, 114)] == [114, 14, 0]
    assert limit(right, 0.02, careful=True).sureness is None


def test_failing_audits_end_the_earlier_ones_and_sound_ones_do_not():
    (audits := Audits()).add(checks(600), 0.02)
    assert (audits.alarm_at, bool(limit(audits.checked, 0.02, False).sureness)) == (None, True)
    audits.add(checks(100, 1, "dark", worse=0.15), 0.02)
    assert (audits.alarm_at.startswith("dark"), limit(audits.checked, 0.02, False).sureness) == (
        True,
        None,
    )


def test_harder_images_end_the_earlier_audits_before_any_fails():
    (audits := Audits()).add(checks(600), 0.02)
    audits.add([it._replace(quick=("a", it.quick[1] - 0.1)) for it in checks(40, 1, "dark")], 0.02)
    assert 30 <= len(audits.checked) <= 50


def test_the_small_shift_of_a_new_calibration_is_no_alarm():
    sureness = [0.9999] * 27 + [0.9726] * 13
    steady = [it._replace(quick=("a", sure)) for it, sure in zip(checks(40), sureness, strict=True)]
    (audits := Audits()).add(steady, 0.1)
    assert (len(audits.checked), audits.alarm_at) == (40, None)


def test_near_duplicates_count_once_and_corrections_count():
    (audits := Audits()).add([each._replace(original="burst") for each in checks(5)], None)
    audits.correct([Labeled("0", "c")])
    assert [each.label for each in audits.checked] == ["c"]


def test_the_estimate_is_of_new_images_though_the_labels_are_the_hardest():
    classifier = make(load_digit_pixels)
    classifier.record(digits(range(50)))
    features = classifier.model.encoder.embed(load_digit_pixels(range(len(DIGITS.target))))
    for _ in range(4):
        classifier.refit()
        sureness = classifier.model.score(features[:1200]).logits.softmax(dim=1).amax(dim=1)
        hardest = [
            it
            for it in sureness.argsort().tolist()
            if str(it) not in classifier.model.labels.entries
        ]
        classifier.record(digits(hardest[:40]))
    classifier.refit()
    model = classifier.model
    truth = (
        model.score(features[1200:]).logits.argmax(dim=1).numpy() == DIGITS.target[1200:]
    ).mean()
    found = estimate.estimate(
        model, estimate.on_labels(model, Guesses()), [], features[1200::4], 1000
    )
    assert classifier.quality().accuracy < found.low < truth < found.high < found.low + 0.3


@pytest.mark.parametrize(("labels_doubt", "errors"), [(0.05, 0.15), (0.1, 0.1), (0.3, 0.0667)])
def test_confidence_is_believed_less_the_more_new_images_differ_from_the_labels(
    labels_doubt, errors
):
    logits = torch.tensor([0.9, 0.1]).log().expand(100, 2)
    model = SimpleNamespace(
        labels=SimpleNamespace(entries={}), score=lambda inputs: SimpleNamespace(logits=inputs)
    )
    right = 1 - labels_doubt
    found = estimate.estimate(model, estimate.LeftOut(right, right, right, 200), [], logits, 1000)
    assert 1 - found.accuracy == pytest.approx(errors, abs=0.001)
    assert found.low < min(0.9, found.accuracy) <= max(0.9, found.accuracy) < found.high
