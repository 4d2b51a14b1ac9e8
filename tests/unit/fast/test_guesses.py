"""Guesses, from a made-up teacher that sees each digit's class through some noise."""

import onnxruntime
import pytest
import torch
from torch.nn import functional as F

from dualnet.schemas.messages import Changes, Labeled, Query, Seen
from dualnet.serving import onnx
from dualnet.tags import joined
from dualnet.training.taught import is_spared
from dualnet_fast.index import versions
from dualnet_fast.monitoring.suspects import rank_suspects
from tests.unit.support import DIGITS, PIXELS, digits, finish, hold_trial, load_digit_pixels, make

STORED, TESTED = range(500), range(1400, 1700)


def first(count, classes=range(10)):
    return [at for digit in classes for at in (DIGITS.target == digit).nonzero()[0][:count]]


def teacher_of(numbers, noise=0.1):
    truth = F.one_hot(torch.tensor(DIGITS.target[numbers]), 32)
    features = F.normalize(truth + noise * torch.randn(truth.shape))
    return {Seen(at, str(at)): each for at, each in zip(numbers, features, strict=True)}


def taught(labeled, seen, **changes):
    classifier = make(load_digit_pixels, seen=lambda: seen, clock=lambda: 0, **changes)
    classifier.record(digits(labeled))
    guess(classifier)
    return classifier


def guess(classifier):
    classifier.refit()
    while classifier.guesser.work(busy=False):
        pass


def ask(classifier, numbers=TESTED):
    return classifier.predict(PIXELS[list(numbers)], [Query()] * len(numbers))


def accuracy(classifier, names={}):  # noqa: B006
    truths = (names.get(str(it), str(it)) for it in DIGITS.target[TESTED])
    return sum(it.label == truth for it, truth in zip(ask(classifier), truths, strict=True)) / 300


def test_guesses_raise_accuracy_but_are_no_labels_and_make_nothing_known():
    plain, guided = (taught(first(5), seen) for seen in ({}, teacher_of(STORED)))
    assert accuracy(guided) > accuracy(plain) + 0.1
    assert guided.model.revision != plain.model.revision
    assert guided.model.labels.classes() == plain.model.labels.classes()
    assert [each.novelty for each in ask(guided)] == [each.novelty for each in ask(plain)]
    report = guided.guesser.report
    assert (report.count, report.followed) == (450, True)
    assert report.gain > 0.05


def test_a_teacher_that_knows_nothing_is_not_followed():
    plain, misled = (taught(first(10), seen) for seen in ({}, teacher_of(STORED, noise=100)))
    assert misled.guesser.report.count
    assert not misled.guesser.report.followed
    assert ask(misled) == ask(plain)
    assert misled.guesser.report.weak_teacher
    assert rank_suspects(misled.model, misled.guesser.opinion) == rank_suspects(plain.model)


def test_the_teacher_finds_wrong_labels_with_no_unlabelled_image():
    classifier, wrong = taught(first(8), teacher_of(first(8))), first(1)
    classifier.record([Labeled(str(at), str((DIGITS.target[at] + 1) % 10)) for at in wrong])
    guess(classifier)
    plain, taught_too = (
        {int(each.id) for each in rank_suspects(classifier.model, opinion)[:10]}
        for opinion in (None, classifier.guesser.opinion)
    )
    assert plain != taught_too == set(wrong)


def test_foreign_images_get_no_guess():
    seen = teacher_of(first(5)) | {
        Seen(at, str(at)): F.normalize(F.pad(torch.rand(16), (16, 0)), dim=0)
        for at in range(200, 300)
    }
    for sample in seen:
        seen[sample][15] += sample.arrival < 200  # All digits have something in common.
    assert taught(first(5), seen).guesser.report.count == 0


def test_one_label_a_class_is_enough():
    plain, guided = (taught(first(1), seen) for seen in ({}, teacher_of(STORED)))
    assert accuracy(guided) > accuracy(plain) + 0.2


def test_a_new_class_wins_on_its_first_image_though_the_pool_holds_it_under_wrong_guesses():
    seen = teacher_of(STORED)
    late, nines = taught(first(5, range(9)), seen), first(5, [9])
    late.record(digits(nines[:1]))
    assert ask(late, nines[:1])[0].label == "9"
    late.record(digits(nines[1:]))
    guess(late)
    assert accuracy(late) == pytest.approx(accuracy(taught(first(5), seen)), abs=0.01)


def test_a_class_that_the_teacher_has_yet_to_see_is_not_crowded_out():
    nines = [at for at in TESTED if DIGITS.target[at] == 9]
    seen = teacher_of([at for at in STORED if at not in first(10, [9])])
    plain, guided = (taught(first(10), each) for each in ({}, seen))
    hits = [sum(each.label == "9" for each in ask(it, nines)) for it in (plain, guided)]
    assert guided.guesser.report.followed
    assert hits[1] >= 0.75 * hits[0] > 0


def test_a_correction_holds_on_its_image_against_all_guesses():
    classifier, [zero] = taught(first(5), teacher_of(STORED)), first(1, [0])
    classifier.record([Labeled(str(zero), "7")])
    assert ask(classifier, [zero])[0].label == "7"
    guess(classifier)
    assert classifier.guesser.report.followed
    assert ask(classifier, [zero])[0].label == "7"


def test_guesses_follow_a_rename_at_once_and_go_with_their_images():
    classifier = taught(first(5), seen := teacher_of(STORED))
    before = accuracy(classifier)
    renamed = [Labeled(str(at), "zero", renamed=True) for at in first(5, [0])]
    classifier.apply(Changes(renamed, renames=[("0", "zero")]), event=1)
    assert accuracy(classifier, {"0": "zero"}) == before
    seen.clear()
    guess(classifier)
    assert classifier.model.read_out.guidance is None


def test_a_checkpoint_gives_the_same_answers_and_revision():
    classifier = taught(first(5), seen := teacher_of(STORED))
    again = make(load_digit_pixels, seen=lambda: seen)
    again.restore(classifier.state())
    assert ask(again) == ask(classifier)
    guess(again)
    assert again.model.revision == classifier.model.revision


def test_the_exported_graph_has_the_guesses(tmp_path):
    classifier = taught(first(5), teacher_of(STORED))
    onnx.write(classifier.model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    [probabilities] = session.run(["probabilities"], {"image": PIXELS[TESTED].numpy()})
    expected = [each.confidence for each in ask(classifier)]
    assert probabilities.max(axis=1) == pytest.approx(expected, abs=0.01)


def test_a_winner_comes_with_its_guesses_and_a_rollback_has_its_own(good_weights, tmp_path, caplog):
    caplog.set_level("INFO")
    classifier = taught(first(3), teacher_of(STORED), folder=tmp_path)
    before = ask(classifier), accuracy(classifier)
    classifier.learner.average.load_learned(good_weights)
    hold_trial(classifier)
    assert classifier.promotions == 1
    spared = sum(is_spared(str(at)) for at in STORED if at not in first(3))
    assert f"over {20 + spared} samples" in caplog.text
    assert classifier.versions().versions[0].scores.samples == 20
    assert classifier.model.read_out.guidance
    assert accuracy(classifier) > before[1]
    finish(versions.roll_back(classifier.index, "v1"))
    assert [each.label for each in ask(classifier)] == [each.label for each in before[0]]


def tagged(seen, count=60):
    """Nearly every digit has a set of tags of its own."""
    classifier = make(load_digit_pixels, seen=lambda: seen, clock=lambda: 0, multi_label=True)
    classifier.record([Labeled(str(at), joined(tags_of(at))) for at in range(count)])
    guess(classifier)
    return classifier


def tags_of(at):
    return {f"bit {bit}" for bit in range(4) if DIGITS.target[at] >> bit & 1}


def test_guesses_raise_the_share_of_right_lists_of_tags():
    def right(classifier):
        found = ({tag.label for tag in each.tags} for each in ask(classifier))
        return sum(tags == tags_of(at) for tags, at in zip(found, TESTED, strict=True)) / 300

    plain, guided = tagged({}), tagged(teacher_of(STORED))
    assert right(guided) > right(plain) + 0.05
    assert guided.guesser.report.followed
    assert not guided.guesser.report.weak_teacher


def test_a_teacher_that_knows_nothing_of_the_tags_is_not_followed():
    report = tagged(teacher_of(STORED, noise=100), count=100).guesser.report
    assert (report.followed, report.weak_teacher) == (False, True)
