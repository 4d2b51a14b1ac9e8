"""The scorecard and the drift flag."""

from dataclasses import replace

import pytest

from dualnet.schemas.messages import Changes, Labeled, Query
from dualnet.serving.encoder import Encoder
from dualnet_fast.monitoring.accuracy import PER_CLASS, Scorecard
from dualnet_fast.monitoring.sampler import DriftSampler
from tests.support import load_pictures
from tests.unit.support import colours, make, work


def test_a_label_is_scored_before_it_is_learned():
    classifier = make()
    classifier.apply(Changes(colours("red", 3) + colours("blue", 4)), 1)
    quality = classifier.quality()
    # Nothing could be said of the first red, and the first blue could only be called red.
    assert quality.confusion == {"blue": {"red": 1, "blue": 3}, "red": {"red": 2}}
    assert quality.per_class["blue"].model_dump() == {"recall": 0.75, "count": 4}
    assert (quality.accuracy, quality.count) == (5 / 6, 6)
    classifier.apply(Changes(colours("blue", 4)), 2)
    assert classifier.quality() == quality


def test_a_new_class_that_comes_at_once_is_scored_as_it_grows():
    classifier = make()
    classifier.record(colours("red", 20))
    varied = [Labeled(each.id, "other") for each in colours("blue", 1) + colours("yellow", 30)]
    classifier.apply(Changes(varied), 1)
    assert classifier.quality().confusion["other"]["other"] >= 28


def test_scores_follow_corrections_merges_and_deletions():
    card = Scorecard()
    for id, label, predicted in ["1aa", "2ab", "3bb", "4cb"]:
        card.score(Labeled(id, label), predicted)
    card.correct(Labeled("2", "b"))
    assert card.accuracy == 3 / 4
    card.rename("b", "c")
    for id in "23":
        card.correct(Labeled(id, "c"))
    card.forget(["1"])
    assert (card.confusion(), card.accuracy) == ({"c": {"c": 3}}, 1)
    assert [each.accuracy for each in card.history()] == [0.5]


def test_a_flood_of_one_class_leaves_the_others_in_the_window():
    card, restored = Scorecard(), Scorecard()
    card.score(Labeled("rare", "rare"), "common")
    for number in range(3 * PER_CLASS):
        card.score(Labeled(str(number), "common"), "common" if number >= PER_CLASS else "rare")
    restored.restore(card.state())
    assert restored.confusion() == {"common": {"common": PER_CLASS}, "rare": {"common": 1}}
    assert restored.history() == card.history()


@pytest.fixture
def classifier():
    taught = make()
    taught.record(colours("red", 60) + colours("blue", 60))
    work(taught)
    return taught


def show(classifier, colour, count):
    ids = [f"{colour}-{seed}" for seed in range(1000, 1000 + count)]
    features = classifier.model.encoder.embed(load_pictures(ids))
    for pair in zip(classifier.model.answer(features, [Query()] * count), features, strict=True):
        classifier.index.monitor.drift.see(*pair)
    return classifier.quality()


def test_the_flag_needs_more_than_a_few_strangers_and_falls_again(classifier):
    assert not show(classifier, "red", 100).drift
    assert not show(classifier, "green", 5).drift
    drifted = show(classifier, "green", 30)
    assert (drifted.drift, drifted.inputs) == (True, 100)
    assert drifted.unknown_share == pytest.approx(0.35, abs=0.05)
    assert not show(classifier, "blue", 100).drift


def test_drift_shows_in_unlabelled_samples_and_labels_for_them_end_it(classifier):
    stream = {place: f"green-{1000 + place}" for place in range(40)}
    drift = classifier.index.monitor.drift
    sampler = DriftSampler(classifier.index.current, drift, lambda newest: stream, load_pictures)
    for _ in stream:
        sampler.step()
    assert (classifier.quality().drift, classifier.quality().inputs) == (True, len(stream))
    classifier.record(colours("green", 60))
    work(classifier)
    sampler.step()
    assert not classifier.quality().drift


def test_a_new_version_judges_the_inputs_for_itself(classifier):
    model = classifier.model
    other = replace(model, encoder=Encoder(model.encoder.network, 2, model.encoder.untrained))
    sampler = DriftSampler(
        lambda: other, classifier.index.monitor.drift, lambda _: {}, load_pictures
    )
    assert show(classifier, "green", 40).drift
    sampler.step()
    assert classifier.quality().inputs == 0
