from unittest.mock import Mock

import pytest
import torch

from dualnet.schemas.messages import EvaluationSet, Labeled, Query
from dualnet.serving.encoder import Encoder
from dualnet_fast.classifier import embedder_for
from dualnet_fast.index.candidate import Candidate
from dualnet_fast.promotion.evaluator import Evaluator
from dualnet_fast.promotion.trial import clearly_lower
from tests.support import tiny
from tests.unit.support import (
    DIGITS,
    LEARNS,
    PIXELS,
    SCORES,
    digits,
    hold_trial,
    load_digit_pixels,
    make,
    settle,
    work,
)


def digit_accuracy(classifier):
    predictions = classifier.predict(PIXELS[-300:], [Query()] * 300)
    labels = map(str, DIGITS.target[-300:])
    return sum(each.label == label for each, label in zip(predictions, labels, strict=True)) / 300


def test_a_better_candidate_is_promoted_with_the_labels_that_came_meanwhile():
    classifier = make(load_digit_pixels, **LEARNS)
    classifier.record(digits(range(600)))
    work(classifier)
    first, before = classifier.model, digit_accuracy(classifier)
    for number in range(600, 900):
        classifier.record(digits([number]))
        work(classifier)
        if classifier.promotions:
            break
    served = classifier.model
    assert served.version.split("-")[1] != first.version.split("-")[1]
    assert served.read_out.table.rows.keys() == {str(id) for id in range(number + 1)}
    assert digit_accuracy(classifier) > before


@pytest.mark.parametrize("is_contrary", [False, True])
def test_a_winner_that_is_clearly_worse_on_the_users_test_set_is_not_promoted(is_contrary, caplog):
    """A contrary test set has the first version's mistakes for its labels."""
    caplog.set_level("INFO")
    answers = {}
    evaluator = Evaluator(
        lambda: EvaluationSet(1, answers), embedder_for(tiny(), load_digit_pixels)
    )
    classifier = make(load_digit_pixels, evaluator=evaluator, **LEARNS)
    classifier.record(digits(range(600)))
    work(classifier)
    tests = digits(range(1200, 1700))
    for test, given in zip(
        tests, classifier.predict(PIXELS[1200:1700], [Query()] * 500), strict=True
    ):
        answers[test.id] = given.label if is_contrary else test.label, None
    while "won on whole tables" not in caplog.text:
        assert work(classifier)
    assert classifier.promotions == int(not is_contrary)
    assert ("of the test set wrong" in caplog.text) == is_contrary


def ruin(learner):
    for network in (learner.network, learner.average):
        network.backbone.stem[1].bias.data.fill_(-100)


def test_a_ruined_candidate_is_not_promoted(caplog):
    caplog.set_level("INFO")
    classifier = make(load_digit_pixels, promotion_interval=1, promotion_share=1)
    classifier.record(digits(range(300)))
    work(classifier)
    before = digit_accuracy(classifier)
    ruin(classifier.learner)
    for _ in range(30):
        work(classifier)
    assert "did not win" in caplog.text
    assert classifier.promotions == 0
    assert digit_accuracy(classifier) == before


def test_the_untrained_network_wins_back_from_a_worse_version():
    classifier = make(load_digit_pixels, promotion_interval=1, promotion_share=1)
    untrained = classifier.model.version
    ruin(classifier.learner)
    worse = Encoder(classifier.learner.average.copy(), 2, classifier.model.encoder.untrained)
    classifier.index.promote(Candidate(worse, classifier.index.embedder), SCORES, read=0)
    classifier.record(digits(range(300)))
    while classifier.model.encoder is worse:
        assert work(classifier)
    assert classifier.model.version == untrained.replace("v1", "v3")


def test_too_few_rows_hold_no_trial(caplog):
    caplog.set_level("INFO")
    classifier = make(load_digit_pixels, **LEARNS | {"promotion_interval": 1})
    classifier.record(digits(range(12)))
    settle(classifier)
    assert classifier.learner.steps
    assert "Candidate" not in caplog.text


def test_five_labels_a_class_are_enough_to_promote(good_weights):
    classifier = make(load_digit_pixels)
    five_each = [at for digit in range(10) for at in (DIGITS.target == digit).nonzero()[0][:5]]
    classifier.record(digits(five_each))
    before = digit_accuracy(classifier)
    classifier.learner.average.load_learned(good_weights)
    hold_trial(classifier)
    assert classifier.promotions == 1
    assert digit_accuracy(classifier) > before + 0.1


@pytest.mark.parametrize("came_first", [False, True])
def test_a_run_of_later_labels_cannot_win_against_the_earlier_ones(good_weights, came_first):
    """The served weights tell two kinds apart that the candidate, which knows digits, does not."""
    pixels = torch.cat([PIXELS[:1000], 255 - PIXELS[1000:1100]])
    classifier = make(lambda ids: pixels[[int(id) for id in ids]])
    features = classifier.model.encoder.embed(pixels[1000:])
    sides = (features - features.mean(dim=0)).svd().U[:, 0] > 0
    kinds = [Labeled(str(1000 + at), f"kind {side}") for at, side in enumerate(sides.tolist())]
    for samples in [kinds, digits(range(500))][:: 1 if came_first else -1]:
        classifier.record(samples)
    classifier.learner.average.load_learned(good_weights)
    hold_trial(classifier)
    assert classifier.promotions == int(not came_first)


def test_training_restarts_from_the_served_weights_when_candidates_keep_losing():
    classifier = make(load_digit_pixels, promotion_patience=3)
    learner, served = classifier.learner, classifier.model.encoder.network
    classifier.record(digits(range(200)))
    work(classifier)
    ruin(learner)
    restarts = []
    for _ in range(3):
        hold_trial(classifier)
        restarts.append(learner.restarts)
    assert restarts == [0, 0, 1]
    for network in (learner.network, learner.average):
        torch.testing.assert_close(network.feature_weights(), served.feature_weights())


def test_two_classes_of_five_labels_hold_a_trial(caplog):
    caplog.set_level("INFO")
    classifier = make(load_digit_pixels)
    classifier.record(digits([0, 10, 20, 30, 36, 1, 11, 21, 42, 47]))
    hold_trial(classifier)
    assert "over 8 samples" in caplog.text


def test_training_goes_on_after_an_outage_during_a_trial():
    load = Mock(side_effect=load_digit_pixels)
    classifier = make(load)
    classifier.record(digits(range(200)))
    load.side_effect = ConnectionError
    with pytest.raises(ConnectionError):
        hold_trial(classifier)
    load.side_effect = load_digit_pixels
    work(classifier)
    assert classifier.learner.steps == 1


def test_a_small_class_beside_a_large_one_renews_the_calibration():
    classifier = make(load_digit_pixels)
    zeros, ones = ((DIGITS.target == digit).nonzero()[0] for digit in (0, 1))
    calibrations = []
    for numbers in (zeros[:150], zeros[150:155], ones[:5]):
        classifier.record(digits(numbers))
        classifier.refit()
        calibrations.append(classifier.model.read_out.calibration)
    assert calibrations[0] == calibrations[1] != calibrations[2]


def test_held_out_labels_never_reach_training():
    def train(reorder):
        classifier = make(load_digit_pixels, promotion_interval=10**6, repeat_distance=0)
        classifier.record(digits(range(100)))
        held_out = classifier.model.labels.held_out
        classifier.record(list(map(Labeled, held_out, reorder(held_out.values()))))
        work(classifier)
        return classifier.learner.network.learned()

    torch.testing.assert_close(train(reversed), train(iter))


def test_a_gain_must_stand_out_from_its_noise():
    noise = torch.tensor([1.0, -1]).repeat(50)
    assert clearly_lower(torch.zeros(100), 0.2 + noise)
    assert not clearly_lower(torch.zeros(100), 0.1 + noise)
    assert not clearly_lower(torch.zeros(12), 0.5 + noise[:12])
