"""The history of versions, pins and rollbacks."""

import copy
import itertools
import shutil
from functools import partial
from types import SimpleNamespace

import pytest
import torch

from dualnet.errors import ConflictError, NotFoundError
from dualnet.files.checkpoints import Checkpoints
from dualnet.schemas.messages import Changes, Labeled, Query
from dualnet_fast.index import versions
from dualnet_fast.index.archive import Archive
from dualnet_fast.index.candidate import Candidate
from tests.support import load_pictures
from tests.unit.support import (
    LEARNS,
    PIXELS,
    SCORES,
    colours,
    digits,
    finish,
    hold_trial,
    load_digit_pixels,
    make,
    settle,
    work,
)


def answers(classifier):
    return classifier.predict(PIXELS[-20:], [Query(10)] * 20)


def roll_back(classifier, name):
    finish(versions.roll_back(classifier.index, name))
    classifier.trainer.follow()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The state after a promotion, and the last answers of the version before."""
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("versions")
    classifier = make(load_digit_pixels, folder=folder, **LEARNS)
    classifier.record(digits(range(600)))
    for _ in range(2000):
        before = answers(classifier) if classifier.trainer.in_trial else None
        work(classifier)
        if classifier.promotions:
            return folder, classifier.state(), before
    pytest.fail("No candidate was promoted.")


@pytest.fixture
def classifier(trained, tmp_path):
    restored = make(
        load_digit_pixels, folder=shutil.copytree(trained[0], tmp_path / "versions"), **LEARNS
    )
    restored.restore(copy.deepcopy(trained[1]))
    return restored


def test_a_promotion_is_listed_with_its_time_and_scores(classifier):
    second, first = classifier.versions().versions
    assert (second.current, first.current, first.kept, first.scores) == (True, False, True, None)
    assert second.promoted_at > first.promoted_at
    assert second.scores.loss < second.scores.previous_loss
    assert second.scores.samples == len(classifier.model.labels.held_out)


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
    classifier.apply(Changes(colours("green", 60), [each.id for each in colours("red", 20)]), 1)
    settle(classifier)
    classifier.pin("current")
    Checkpoints(tmp_path).save(classifier.state())
    restored.restore(Checkpoints(tmp_path).load())
    assert ask(classifier) == ask(restored) == fixed
    restored.index.pin(None)
    assert [each.label for each in ask(restored).top] == ["green", "blue"]


def test_a_rollback_brings_old_weights_with_todays_labels_and_can_be_undone(classifier):
    second, first = (each.name for each in classifier.versions().versions)
    weights = classifier.model.encoder.network.learned()
    classifier.apply(Changes([Labeled("1796", "new"), Labeled("1", "new")], removed=["0"]), 1)
    classes = classifier.index.published.classes

    roll_back(classifier, "v1")
    rows = classifier.model.read_out.table.rows
    assert (rows["1"].label, rows["1796"].label, "0" in rows) == ("new", "new", False)
    assert (answers(classifier)[0].model_version, classifier.index.published.classes) == (
        first,
        classes,
    )
    assert classifier.versions().versions[0].rolled_back_at
    stem = (
        each.backbone.stem[0].weight
        for each in [classifier.learner.network, classifier.model.encoder.untrained]
    )
    torch.testing.assert_close(*stem)

    roll_back(classifier, second)
    assert classifier.versions().current == second
    torch.testing.assert_close(classifier.model.encoder.network.learned(), weights)


def test_a_promotion_and_a_rollback_outlast_a_crash_before_the_next_checkpoint(
    classifier, tmp_path
):
    def restarted():
        fresh = make(load_digit_pixels, folder=tmp_path / "versions", **LEARNS)
        fresh.restore(before_promotion.state())
        finish(versions.resume(fresh.index))
        return fresh

    before_promotion = make(load_digit_pixels, **LEARNS)
    before_promotion.record(digits(range(100)))
    assert restarted().versions() == classifier.versions()
    assert len(restarted().model.read_out.table.rows) == 100
    roll_back(classifier, "v1")
    assert restarted().versions() == classifier.versions()


def test_a_version_that_cannot_be_saved_is_not_served(tmp_path, good_weights, caplog):
    (tmp_path / "versions").touch()
    classifier = make(load_digit_pixels, folder=tmp_path / "versions")
    classifier.record(digits(range(100)))
    classifier.learner.average.load_learned(good_weights)
    hold_trial(classifier)
    assert "is not promoted. Cannot write" in caplog.text
    assert [each.name for each in classifier.versions().versions] == [classifier.model.version]


def test_a_winner_from_before_a_rollback_is_turned_away(classifier):
    winner, read = (
        Candidate.of(classifier.model, classifier.index.embedder),
        classifier.trainer.read,
    )
    roll_back(classifier, "v1")
    assert not classifier.index.promote(winner, SCORES, read)
    assert classifier.model.version.startswith("v1-")


def name(number):
    return f"v{number}-0123abcd"


def archive_after(folder, numbers):
    """A number that has not come before is a promotion, and any other a rollback."""
    archive = Archive(name(1), folder, kept=2)
    models = [SimpleNamespace(version=name(it), state=partial(dict, number=it)) for it in numbers]
    for (left, new), number in zip(itertools.pairwise(models), numbers[1:], strict=True):
        archive.switch(left, new, SCORES if number > archive.last_number else None)
    return archive


def test_the_first_and_the_latest_versions_are_kept(tmp_path):
    archive = archive_after(tmp_path, range(1, 7))
    assert [number for number in range(1, 7) if archive.is_kept(name(number))] == [1, 4, 5, 6]
    assert archive.load(name(4)) == {"number": 4}
    with pytest.raises(ConflictError, match=f"{name(2)} is no longer kept"):
        archive.load(name(2))


def test_a_version_that_was_rolled_back_to_outlasts_newer_ones(tmp_path):
    (tmp_path / ".DS_Store").touch()
    archive = archive_after(tmp_path, [1, 2, 3, 4, 2, 5])
    assert [archive.is_kept(name(number)) for number in (2, 3, 4)] == [True, False, True]


def test_versions_are_found_without_their_list(tmp_path):
    archive_after(tmp_path, [1, 2, 3])
    (tmp_path / "versions.json").write_bytes(bytes(100))
    found = Archive(name(1), tmp_path, kept=2)
    assert ([each.name for each in found.versions], found.last_number) == (
        [name(1), name(2), name(3)],
        3,
    )
