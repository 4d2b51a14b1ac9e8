"""What a served model promises: its answers hold still, and its revision names them."""

import pytest

from dualnet.errors import NotFoundError
from dualnet.schemas.messages import Changes, Labeled, Query
from dualnet_fast.index import fitting
from tests.support import load_pictures
from tests.unit.support import colours, make, settle, work


def ask(model, colour, task=None):
    features = model.encoder.embed(load_pictures([f"{colour}-999"]))
    return model.answer(features, [Query(task=task)])[0]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_no_change_reaches_a_model_that_was_published(preset):
    classifier = make(preset=preset)
    classifier.record(colours("red", 20) + colours("blue", 20))
    settle(classifier)
    model, answer = classifier.model, ask(classifier.model, "green")
    classifier.apply(Changes(colours("green", 40), ["red-0"]), 1)
    settle(classifier)
    assert ask(model, "green") == answer
    assert ask(classifier.model, "green").label == "green"


def test_the_revision_changes_with_all_that_decides_answers_and_with_nothing_else():
    classifier, revisions = make(), []
    for change in [
        lambda: classifier.record(colours("red", 20) + colours("blue", 20)),
        classifier.refit,
        lambda: classifier.record([Labeled("red-0", "blue")]),
        lambda: classifier.record([Labeled("red-0", "blue", "a task")]),
        lambda: classifier.apply(Changes(removed=["red-0"]), 1),
    ]:
        change()
        revisions.append(classifier.model.revision)
    assert len(set(revisions)) == len(revisions)
    classifier.apply(Changes(colours("blue", 20), ["nobody"]), 2)
    work(classifier)
    assert ask(classifier.model, "red").revision == revisions[-1]
    assert make(unknown_share=0.1).model.revision != make().model.revision


def test_limits_are_due_until_they_are_fitted():
    classifier = make()
    for count in (4, 100):
        classifier.record(colours("red", count))
        assert fitting.is_due(classifier.index.published)
        classifier.refit()
        assert not fitting.is_due(classifier.index.published)
    assert ask(classifier.model, "blue").unknown


def test_labels_that_come_during_a_fit_still_call_for_one():
    classifier = make()
    classifier.record(colours("red", 20))
    snapshot = classifier.index.published
    classifier.record(colours("blue", 20))
    classifier.index.calibrate(snapshot, snapshot.current.read_out.calibration)
    assert classifier.index.published.unfitted == {"blue": 20}


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_renamed_class_is_never_taken_for_another(preset):
    def writer(job):
        outcome = job()
        answers.append(ask(classifier.model, "red").label)
        return outcome

    classifier, answers = make(preset=preset, writer=writer), []
    classifier.record(
        [
            each
            for pair in zip(*(colours(it, 60) for it in ("red", "blue")), strict=True)
            for each in pair
        ]
    )
    settle(classifier)
    answers.clear()
    renamed = [each._replace(label="warm", renamed=True) for each in colours("red", 60)]
    for event, part in enumerate([renamed[:40], renamed[40:]], 1):
        classifier.apply(Changes(part, renames=[("red", "warm")]), event)
        work(classifier)
    settle(classifier)
    assert set(answers) <= {"red", "warm"}
    assert answers[-1] == "warm"


def test_renames_that_the_samples_already_reflect_are_not_made_again():
    classifier = make(preset="paper")
    red = [each._replace(label="old a") for each in colours("red", 40)]
    blue = [each._replace(label="a") for each in colours("blue", 40)]
    classifier.apply(Changes([each for pair in zip(red, blue, strict=True) for each in pair]), 1)
    settle(classifier)
    renamed, before = [each._replace(renamed=True) for each in red + blue], classifier.model
    classifier.apply(Changes(renamed, renames=[("a", "old a"), ("b", "a")]), 3)
    settle(classifier)
    assert classifier.model.classes == ["old a", "a"]
    assert ask(classifier.model, "blue") == ask(before, "blue")


def test_a_head_that_is_served_on_other_features_is_another_revision():
    classifier = make(preset="paper")
    classifier.record(colours("red", 10))
    settle(classifier)
    next(classifier.learner.average.backbone.parameters()).data += 0.1  # As a slow snapshot does.
    resumed = make(preset="paper")
    resumed.restore(classifier.state())
    assert resumed.model.revision != classifier.model.revision


@pytest.fixture
def two_tasks():
    classifier = make()
    classifier.record(colours("red", 40, "tiles") + colours("blue", 40, "tyres"))
    classifier.refit()
    return classifier


def test_unknown_is_judged_among_the_tasks_classes(two_tasks):
    cases = [("red", "tyres"), ("blue", "tyres"), ("red", "tiles"), ("red", None)]
    assert [ask(two_tasks.model, *each).unknown for each in cases] == [True, False, False, False]
    two_tasks.record([Labeled(f"red-{seed}", "blue", "tyres") for seed in range(100, 140)])
    assert not ask(two_tasks.model, "red", "tyres").unknown


def test_a_task_with_too_few_labels_for_a_limit_still_tells_other_classes_apart():
    classifier = make()
    classifier.record(colours("red", 30, "tiles") + colours("blue", 4, "tyres"))
    classifier.refit()
    tile, tyre = (ask(classifier.model, each, "tyres") for each in ("red", "blue"))
    assert (tile.unknown, tyre.unknown) == (True, ask(classifier.model, "blue").unknown)


def test_quality_is_narrowed_to_a_task(two_tasks):
    two_tasks.record(colours("red", 45, "tiles") + colours("blue", 43, "tyres"))
    whole, tyres = two_tasks.quality(), two_tasks.quality("tyres")
    assert (whole.count, whole.inputs) == (8, 8)
    assert (tyres.confusion, tyres.inputs) == ({"blue": {"blue": 3}}, 3)
    with pytest.raises(NotFoundError, match="'tires'"):
        two_tasks.quality("tires")
