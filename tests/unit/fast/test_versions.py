"""The history of versions, pins and rollbacks."""

import copy
import itertools

import pytest
import torch

from dualnet.errors import ConflictError, NotFoundError
from dualnet.files.checkpoints import Checkpoints
from dualnet.schemas import Labeled, News, Query
from dualnet_fast.promotion.archive import Archive
from tests.support import load_pictures
from tests.unit.support import LEARNS, PIXELS, colours, digits, load_digit_pixels, make, settle


def answers(classifier):
    return classifier.predict(PIXELS[-20:], [Query(10)] * 20)


def roll_back(classifier, name):
    for _ in classifier.promoted.roll_back(name):
        pass


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The state after a promotion, and the last answers of the version before."""
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("versions")
    classifier = make(load_digit_pixels, folder=folder, **LEARNS)
    classifier.record(digits(range(600)))
    for _ in range(2000):
        before = answers(classifier) if classifier.serving.in_trial else None
        classifier.work()
        if classifier.serving.promotions:
            return folder, classifier.state(), before
    pytest.fail("No candidate was promoted.")


@pytest.fixture
def classifier(trained):
    restored = make(load_digit_pixels, folder=trained[0], **LEARNS)
    restored.restore(copy.deepcopy(trained[1]))
    return restored


def test_a_promotion_is_listed_with_its_time_and_scores(classifier):
    second, first = classifier.versions().versions
    assert (second.current, first.current, first.kept, first.scores) == (True, False, True, None)
    assert second.promoted_at > first.promoted_at
    assert second.scores.loss < second.scores.previous_loss
    assert second.scores.samples == len(classifier.serving.ledger.held_out())


def test_an_earlier_version_is_pinned_as_it_last_was(classifier, trained):
    classifier.record([Labeled("1796", "new")])
    classifier.pin("v1")
    assert answers(classifier) == trained[2]
    with pytest.raises(NotFoundError, match="'v9'"):
        classifier.pin("v9")
    assert classifier.versions().pinned.startswith("v1-")


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_pin_holds_through_labels_training_a_retry_and_a_restart(tmp_path, preset):
    def ask(classifier):
        return classifier.predict(load_pictures(["green-99"]), [Query()])[0]

    classifier, restored = make(preset=preset), make(preset=preset)
    classifier.record(colours("red", 20) + colours("blue", 20))
    settle(classifier)
    fixed = ask(classifier)
    classifier.pin("current")
    classifier.hear(News(colours("green", 60), [each.id for each in colours("red", 20)]), 1)
    settle(classifier)
    classifier.pin("current")
    Checkpoints(tmp_path).save(classifier.state())
    restored.restore(Checkpoints(tmp_path).load())
    assert ask(classifier) == ask(restored) == fixed
    restored.pinned = None
    assert [each.label for each in ask(restored).top] == ["green", "blue"]


def test_a_rollback_brings_old_weights_with_todays_labels_and_can_be_undone(classifier):
    second, first = (each.name for each in classifier.versions().versions)
    weights = classifier.serving.version.network.learned()
    classifier.hear(News([Labeled("1796", "new"), Labeled("1", "new")], removed=["0"]), 1)
    classes = classifier.serving.classes

    roll_back(classifier, "v1")
    rows = classifier.serving.version.table.rows
    assert (rows["1"].label, rows["1796"].label, "0" in rows) == ("new", "new", False)
    assert (answers(classifier)[0].model_version, classifier.serving.classes) == (first, classes)
    assert classifier.versions().versions[0].rolled_back_at
    stem = (
        each.backbone.stem[0].weight
        for each in [classifier.learner.network, classifier.serving.untrained]
    )
    torch.testing.assert_close(*stem)

    roll_back(classifier, second)
    assert classifier.versions().current == second
    torch.testing.assert_close(classifier.serving.version.network.learned(), weights)


def test_the_first_and_the_latest_versions_are_kept(tmp_path):
    names = [f"v{number}-abc" for number in range(1, 7)]
    history = Archive(names[0], tmp_path, kept=2)
    for left, new in itertools.pairwise(names):
        history.add(new, None)
        history.keep(left, {"name": left})
        history.prune(current=new)
    assert [history.is_kept(name) for name in names] == [True, False, False, True, True, False]
    assert history.load("v4-abc") == {"name": "v4-abc"}
    with pytest.raises(ConflictError, match="v2-abc is no longer kept"):
        history.load("v2-abc")


def test_a_version_that_was_rolled_back_to_outlasts_newer_ones(tmp_path):
    (tmp_path / ".DS_Store").touch()
    history = Archive("v1-a", tmp_path, kept=2)
    for left, new in itertools.pairwise(["v1-a", "v2-a", "v3-a", "v4-a", "v2-a", "v5-a"]):
        if new > history.versions[-1].name:
            history.add(new, None)
        history.keep(left, {})
        history.prune(current=new)
    assert [history.is_kept(f"v{number}-a") for number in (2, 3, 4)] == [True, False, True]
